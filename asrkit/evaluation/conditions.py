"""A system's results by condition, as the tables, the curves and the CSV all take them.

A condition has a name in `noise`, which is None for clean speech. A room or a channel to which no
noise was added has a name and no `snr`.
"""

from typing import Any

Summary = dict[str, Any]  # from `Tally.summary`, with the system's name and labels added

SCOPES = ("condition", "noise", "noisy", "all")
_COUNTS = ("words", "errors", "substitutions", "deletions", "insertions", "utterances", "undecoded")


def noise_names(systems: list[Summary]) -> list[str]:
    """The noises that were added at some SNR, each with any room and channel."""
    return sorted({x["noise"] for s in systems for x in s["conditions"] if x["snr"] is not None})


def without_noise(system: Summary) -> list[Summary]:
    """The results of clean speech, and of rooms and channels alone."""
    return [result for result in system["conditions"] if result["snr"] is None]


def at_snrs(system: Summary, noise: str) -> dict[Any, Summary]:
    """One noise's results by SNR. Under None is that of the same room and channel with no noise."""
    results = {x["snr"]: x for x in system["conditions"] if x["noise"] == noise}
    quiet, parts = {x["noise"] or "": x for x in without_noise(system)}, noise.split("+")
    others = ("+".join(parts[:i] + parts[i + 1 :]) for i in range(len(parts)))
    name = next((name for name in others if name in quiet), None)
    return results if name is None else {None: quiet[name]} | results


def interval_of(result: Summary, measure: str) -> list[float] | None:
    """The 95 % interval of "wer" or of "accuracy"."""
    if not result.get("interval"):
        return None
    return sorted(x if measure == "wer" else 100 - x for x in result["interval"])


def records(system: Summary) -> list[Summary]:
    """Flat records. Their `scope` is "condition", "noise" over its SNRs, "noisy" or "all"."""
    noises = noise_names([system])
    scopes = {
        "condition": system["conditions"],
        "noise": [result for result in system["noises"] if result["noise"] in noises],
        "noisy": [system["noisy"]] if system["noisy"] else [],
        "all": [system],
    }
    return [_record(system, scope, x) for scope, results in scopes.items() for x in results]


def _record(system: Summary, scope: str, result: Summary) -> Summary:
    comparison = result["comparison"] or {}
    low, high = result["interval"] or (None, None)
    least, most = comparison.get("interval") or (None, None)
    return {
        "system": system["system"],
        "scope": scope,
        **{name: result.get(name) for name in ("noise", "snr", "wer")},
        **{"wer_low": low, "wer_high": high, "accuracy": result["accuracy"]},
        **{name: result[name] for name in _COUNTS},
        "compared_with": system["compared_with"],
        "difference": comparison.get("difference"),
        **{"difference_low": least, "difference_high": most, "p_value": comparison.get("p_value")},
        **{name: system[name] for name in ("unit", "synthetic", "oracle")},
        "overlap": bool(system["overlap"]),
    }

"""Scores as plain-text tables."""

import io
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from asrkit.evaluation.conditions import Summary as Summary
from asrkit.evaluation.conditions import at_snrs, interval_of, noise_names, without_noise

_RATE_NAMES = {"word": "WER", "character": "CER", "phone": "PER"}


class TextTable(NamedTuple):
    """Cells, of which those in the first `text_columns` are text and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1


def render(header: list[str], rows: list[list[str]], text_columns: int = 1) -> str:
    """A table whose first columns are text and whose others are numbers. It never wraps."""
    table = Table(box=box.MARKDOWN, show_edge=True)
    for i, name in enumerate(header):
        table.add_column(Text(name), justify="left" if i < text_columns else "right")
    for row in rows:
        table.add_row(*map(Text, row))
    output = io.StringIO()
    # In a notebook, rich would otherwise display the table and write nothing.
    Console(file=output, width=10_000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line for line in output.getvalue().splitlines() if line.strip())


def markdown(tables: list[TextTable]) -> str:
    """Tables under their titles."""
    parts = (part for x in tables for part in (x.title, render(x.header, x.rows, x.text_columns)))
    return "\n\n".join(filter(None, parts))


def measure_name(systems: list[Summary], measure: str) -> str:
    """Such as ``word error rate``. `measure` is "wer" or "accuracy"."""
    return f"{_units(systems)} {'error rate' if measure == 'wer' else 'accuracy'}"


def _units(systems: list[Summary]) -> str:
    return " and ".join(dict.fromkeys(summary["unit"] for summary in systems))


def score_tables(systems: list[Summary], measure: str) -> list[TextTable]:
    """Each system's totals, its results in noises, rooms and channels, and any comparisons."""
    rate = measure_name(systems, measure).capitalize()
    has_conditions = any(summary["noises"] for summary in systems)
    tables = {"All conditions together" if has_conditions else "": _totals(systems, measure)}
    if noise_names(systems):
        tables[f"{rate}, %, by noise and SNR"] = _grid(systems, measure)
    if any(result["noise"] for summary in systems for result in without_noise(summary)):
        tables[f"{rate}, %, by room and channel, with no added noise"] = _rooms(systems, measure)
    if compared := [summary for summary in systems if summary["compared_with"]]:
        title = f"{rate} minus that of {system_name(systems[0])}, in points (paired bootstrap)"
        tables[title] = _comparisons(compared, measure)
    if rejecting := [summary for summary in systems if summary["rejection"]]:
        tables["Commands, and other sounds"] = _rejections(rejecting)
    return [table._replace(title=title) for title, table in tables.items()]


def _rejections(systems: list[Summary]) -> TextTable:
    header = ["system", "commands", "false rejects", "%", "others", "false accepts", "%"]
    rows = [
        [system_name(summary)]
        + [_rate(counts, key) if key.endswith("rate") else str(counts[key]) for key in counts]
        for summary in systems
        for counts in [summary["rejection"]]
    ]
    return TextTable("", header, rows)


def system_name(summary: Summary) -> str:
    """A system's name, with the labels that its results must never be shown without."""
    labels = [label for label in ("synthetic", "oracle") if summary[label]]
    if summary["overlap"]:
        labels.append("overlaps its training data")
    return str(summary["system"]) + (f" ({', '.join(labels)})" if labels else "")


def _totals(systems: list[Summary], measure: str) -> TextTable:
    units, other = _units(systems), "accuracy" if measure == "wer" else "wer"
    headings = {"wer": f"{_RATE_NAMES.get(units, 'error')} %", "accuracy": "accuracy %"}
    header = ["system", headings[measure], "95 % interval", headings[other]]
    header += [f"{units}s", "sub", "del", "ins", "utterances", "undecoded"]
    counts = ("words", "substitutions", "deletions", "insertions", "utterances", "undecoded")
    rows = [
        [system_name(s), _rate(s, measure, 2), _interval(s, measure), _rate(s, other, 2)]
        + [str(s[count]) for count in counts]
        for s in systems
    ]
    return TextTable("", header, rows)


def _comparisons(systems: list[Summary], measure: str) -> TextTable:
    rows = []
    for summary in systems:
        parts = [(result["noise"] or "clean", result) for result in without_noise(summary)]
        if summary["noisy"]:
            parts.append(("noisy", summary["noisy"]))
        for speech, result in [("all", summary), *(parts if len(parts) > 1 else [])]:
            rows.append([system_name(summary), speech, *_compared(result["comparison"], measure)])
    header = ["system", "speech", "difference", "95 % interval", "p", "verdict"]
    return TextTable("", header, rows, 2)


def _compared(comparison: Summary, measure: str) -> list[str]:
    sign, difference = 1 if measure == "wer" else -1, comparison["difference"]
    shown = "-" if difference is None else f"{sign * difference + 0.0:+.2f}"
    if not comparison["interval"]:
        return [shown, "-", "-", "too few utterances"]
    low, high = comparison["interval"]
    verdict = "better" if high < 0 else "worse" if low > 0 else "no clear difference"
    interval = " to ".join(f"{x + 0.0:+.2f}" for x in sorted([sign * low, sign * high]))
    return [shown, interval, f"{comparison['p_value']:.3f}", verdict]


def _grid(systems: list[Summary], measure: str) -> TextTable:
    lines = []  # a system's name, a noise, its results by SNR, and their mean
    for summary in systems:
        name, means = system_name(summary), {x["noise"]: x for x in summary["noises"]}
        own = {noise: at_snrs(summary, noise) for noise in noise_names([summary])}
        lines += [(name, noise, results, means[noise]) for noise, results in own.items()]
        if len(own) > 1:
            lines.append((name, "all noises", _pooled_by_snr(list(own.values())), summary["noisy"]))
        elif not own:
            lines.append((name, "", at_snrs(summary, ""), {}))
    snrs = sorted({snr for _, _, results, _ in lines for snr in results}, key=_snr_order)
    rows = [
        [
            name,
            noise,
            *(_rate(x, measure) for x in (*map(results.get, snrs), mean)),
            _interval(mean, measure),
        ]
        for name, noise, results, mean in lines
    ]
    in_rooms = any(results[None].get("noise") for _, _, results, _ in lines if None in results)
    quiet = "no noise" if in_rooms else "clean"
    header = ["system", "noise", *(quiet if snr is None else _snr_heading(snr) for snr in snrs)]
    return TextTable("", [*header, "mean in noise", "95 % interval"], rows, 2)


def _rooms(systems: list[Summary], measure: str) -> TextTable:
    rows = [
        [system_name(summary), x["noise"] or "clean", _rate(x, measure), _interval(x, measure)]
        for summary in systems
        for x in without_noise(summary)
    ]
    return TextTable("", ["system", "condition", "%", "95 % interval"], rows, 2)


def _snr_order(snr: float | str | None) -> tuple[int, float | str]:
    """Speech with no noise comes first, and ranges last."""
    if snr is None:
        return 0, 0
    return (2, snr) if isinstance(snr, str) else (1, -snr)


def _snr_heading(snr: float | str) -> str:
    return f"{snr if isinstance(snr, str) else format(snr, 'g')} dB"


def _pooled_by_snr(noises: list[dict[object, Summary]]) -> dict[object, Summary]:
    snrs = {snr for results in noises for snr in results}
    return {snr: _pooled([results[snr] for results in noises if snr in results]) for snr in snrs}


def _pooled(results: list[Summary]) -> Summary:
    errors, words = (sum(result[count] for result in results) for count in ("errors", "words"))
    return {"wer": 100 * errors / words, "accuracy": 100 - 100 * errors / words} if words else {}


def _rate(result: Summary | None, measure: str, places: int = 1) -> str:
    value = (result or {}).get(measure)
    return "-" if value is None else f"{value:.{places}f}"


def _interval(result: Summary, measure: str) -> str:
    interval = interval_of(result, measure)
    return "{:.1f} to {:.1f}".format(*interval) if interval else "-"

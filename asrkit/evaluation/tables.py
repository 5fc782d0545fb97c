"""Scores as plain-text tables."""

import io
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Summary = dict[str, Any]  # from `Tally.summary`, with the system's name and labels added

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
    Console(file=output, width=10_000, color_system=None).print(table)
    return "\n".join(line for line in output.getvalue().splitlines() if line.strip())


def score_report(systems: list[Summary], measure: str) -> str:
    """`score_tables` as text."""
    tables = score_tables(systems, measure)
    parts = (part for x in tables for part in (x.title, render(x.header, x.rows, x.text_columns)))
    return "\n\n".join(filter(None, parts))


def score_tables(systems: list[Summary], measure: str) -> list[TextTable]:
    """Each system's totals, the noise-by-SNR table if noise was added, and any comparisons.

    `measure` is "wer" or "accuracy".
    """
    units = " and ".join(dict.fromkeys(summary["unit"] for summary in systems))
    rate = f"{units.capitalize()} {'error rate' if measure == 'wer' else 'accuracy'}"
    noisy = any(summary["noises"] for summary in systems)
    tables = {"All conditions together" if noisy else "": _totals(systems, units)}
    if noisy:
        tables[f"{rate}, %, by noise and SNR"] = _grid(systems, measure)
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
    labels += ["overlaps its training data"] * bool(summary["overlap"])
    return str(summary["system"]) + (f" ({', '.join(labels)})" if labels else "")


def _totals(systems: list[Summary], units: str) -> TextTable:
    header = ["system", f"{_RATE_NAMES.get(units, 'error')} %", "95 % interval", "accuracy %"]
    header += [f"{units}s", "sub", "del", "ins", "utterances", "undecoded"]
    counts = ("words", "substitutions", "deletions", "insertions", "utterances", "undecoded")
    rows = [
        [system_name(s), _rate(s, "wer", 2), _interval(s, "wer"), _rate(s, "accuracy", 2)]
        + [str(s[count]) for count in counts]
        for s in systems
    ]
    return TextTable("", header, rows)


def _comparisons(systems: list[Summary], measure: str) -> TextTable:
    rows = []
    for summary in systems:
        parts = [("all", summary)]
        if summary["noisy"] and (first := summary["conditions"][0])["noise"] is None:
            parts += [("clean", first), ("noisy", summary["noisy"])]
        for speech, result in parts:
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
    conditions = [c for summary in systems for c in summary["conditions"]]
    found = {c["snr"] for c in conditions if c["noise"]}
    snrs = sorted(found, key=_snr_order)
    clean = [(None, None)] if any(c["noise"] is None for c in conditions) else []
    rows = []
    for summary in systems:
        cells = {(c["noise"], c["snr"]): c for c in summary["conditions"]}
        means = summary["noises"] or [{"noise": ""}]
        if len(means) > 1:
            means = [*means, summary["noisy"] | {"noise": "all noises"}]
            for snr in snrs:
                cells["all noises", snr] = _pooled(
                    [c for c in summary["conditions"] if c["noise"] and c["snr"] == snr]
                )
        for mean in means:
            keys = [*clean, *((mean["noise"], snr) for snr in snrs)]
            rates = [_rate(result, measure) for result in (*map(cells.get, keys), mean)]
            rows.append([system_name(summary), mean["noise"], *rates, _interval(mean, measure)])
    header = ["system", "noise", *["clean"] * len(clean)]
    header += map(_snr_heading, snrs)
    return TextTable("", [*header, "mean in noise", "95 % interval"], rows, 2)


def _snr_order(snr: float | str | None) -> tuple[int, float | str]:
    """A room or channel with no noise comes first, and ranges last."""
    if snr is None:
        return 0, 0
    return (2, snr) if isinstance(snr, str) else (1, -snr)


def _snr_heading(snr: float | str | None) -> str:
    if snr is None:
        return "no noise"
    return f"{snr if isinstance(snr, str) else format(snr, 'g')} dB"


def _pooled(results: list[Summary]) -> Summary:
    errors, words = (sum(result[count] for result in results) for count in ("errors", "words"))
    return {"wer": 100 * errors / words, "accuracy": 100 - 100 * errors / words} if words else {}


def _rate(result: Summary | None, measure: str, places: int = 1) -> str:
    value = (result or {}).get(measure)
    return "-" if value is None else f"{value:.{places}f}"


def _interval(result: Summary, measure: str) -> str:
    if not result.get("interval"):
        return "-"
    low, high = sorted(x if measure == "wer" else 100 - x for x in result["interval"])
    return f"{low:.1f} to {high:.1f}"

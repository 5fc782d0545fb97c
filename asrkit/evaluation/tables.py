"""Scores as plain-text tables."""

import io
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Summary = dict[str, Any]  # from `Tally.summary`, with "unit", "synthetic" and "oracle" added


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


def score_report(systems: dict[str, Summary], measure: str) -> str:
    """Totals for each system, and the noise-by-SNR table if any noise was added.

    `measure` is "wer" or "accuracy".
    """
    units = " and ".join(dict.fromkeys(summary["unit"] for summary in systems.values()))
    title = f"{units.capitalize()} {'error rate' if measure == 'wer' else 'accuracy'}, %"
    labelled = {_labelled(name, summary): summary for name, summary in systems.items()}
    parts = [_totals(labelled, units)]
    if any(summary["noises"] for summary in systems.values()):
        parts = ["All conditions together", *parts]
        parts += [f"{title}, by noise and SNR", _grid(labelled, measure)]
    return "\n\n".join(parts)


def _labelled(name: str, summary: Summary) -> str:
    labels = [label for label in ("synthetic", "oracle") if summary[label]]
    return f"{name} ({', '.join(labels)})" if labels else name


def _totals(systems: dict[str, Summary], units: str) -> str:
    header = ["system", "WER %" if units == "word" else "error %", "95 % interval", "accuracy %"]
    header += [f"{units}s", "sub", "del", "ins", "utterances", "undecoded"]
    counts = ("words", "substitutions", "deletions", "insertions", "utterances", "undecoded")
    rows = [
        [name, _rate(s, "wer", 2), _interval(s, "wer"), _rate(s, "accuracy", 2)]
        + [str(s[count]) for count in counts]
        for name, s in systems.items()
    ]
    return render(header, rows)


def _grid(systems: dict[str, Summary], measure: str) -> str:
    conditions = [c for summary in systems.values() for c in summary["conditions"]]
    found = {c["snr"] for c in conditions if c["noise"]}
    snrs = sorted(found, key=lambda snr: (1, snr) if isinstance(snr, str) else (0, -snr))
    clean = [(None, None)] if any(c["noise"] is None for c in conditions) else []
    rows = []
    for name, summary in systems.items():
        cells = {(c["noise"], c["snr"]): c for c in summary["conditions"]}
        means = summary["noises"] or [{"noise": ""}]
        if len(means) > 1:
            means = [*means, summary["noisy"] | {"noise": "all noises"}]
            for snr in snrs:
                cells["all noises", snr] = _pooled(
                    [c for c in summary["conditions"] if c["snr"] == snr]
                )
        for mean in means:
            keys = [*clean, *((mean["noise"], snr) for snr in snrs)]
            rates = [_rate(result, measure) for result in (*map(cells.get, keys), mean)]
            rows.append([name, mean["noise"], *rates, _interval(mean, measure)])
    header = ["system", "noise", *["clean"] * len(clean)]
    header += [f"{snr if isinstance(snr, str) else format(snr, 'g')} dB" for snr in snrs]
    return render([*header, "mean in noise", "95 % interval"], rows, text_columns=2)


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

"""Utterances in other tools' text formats. A table's rows have a label, a start and an end."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from asrkit.arrays import Array
from asrkit.scratch import DiskDict
from asrkit.utterance import Utterance


def rows_of(table: Array | None) -> list[dict[str, Any]]:
    """A table's rows by field name, to six decimals. A field that is NaN is left out."""
    if table is None:
        return []
    names = table.dtype.names or ()
    return [known(dict(zip(names, row, strict=True))) for row in table.tolist()]


def known(values: dict[str, Any]) -> dict[str, Any]:
    """The values that are text or finite, with floats to six decimals."""
    return {
        name: round(value, 6) if isinstance(value, float) else value
        for name, value in values.items()
        if not isinstance(value, float) or math.isfinite(value)
    }


def text_line(utterance_id: str, words: Iterable[str]) -> str:
    """``ID WORD ...``, as in Kaldi's `text`."""
    return " ".join([utterance_id, *words]) + "\n"


def trn_line(utterance_id: str, words: Iterable[str]) -> str:
    """``WORD ... (ID)``, for sclite. What it would read as syntax is written as in a URL."""

    def escaped(text: str, syntax: str) -> str:
        return re.sub(syntax, lambda found: f"%{ord(found[0]):02X}", text)

    tokens = [escaped(word, r"[%{};\\]|^@$|^\*|\*$") for word in words]
    return " ".join([*tokens, f"({escaped(utterance_id, '[%()]')})"]) + "\n"


def ctm_lines(utterances: Iterable[Utterance], table: str) -> Iterator[str]:
    """``ID CHANNEL START DURATION LABEL [CONFIDENCE]`` in seconds, by id and start, for sclite."""
    by_id = DiskDict[list[str]]()
    for utterance in utterances:
        by_id.add(utterance.id, list(_ctm_rows(utterance, table)))
    for lines in by_id.values():
        yield from lines


def _ctm_rows(utterance: Utterance, table: str) -> Iterator[str]:
    rows = rows_of(utterance.streams.get(table))
    for doubt in rows_of(utterance.streams.get("aligned_doubts")):
        if doubt["label"] == "untranscribed":  # doubtful words are told by their scores
            rows.append(doubt | {"label": "<unk>", "confidence": 0.0})
    for row in sorted(rows, key=lambda row: row["start"]):
        times = f"{row['start']:.3f}", f"{row['end'] - row['start']:.3f}"
        confidence = [f"{row['confidence']:.3f}"] if "confidence" in row else []
        yield text_line(utterance.id, ["1", *times, row["label"], *confidence])


def nbest_lines(utterance: Utterance) -> Iterator[str]:
    """``ID RANK SCORE WORD ...`` for each sentence, best first."""
    for rank, row in enumerate(utterance.streams.get("nbest", ()), 1):
        yield text_line(utterance.id, [str(rank), f"{row['score']:.3f}", *row["text"].split()])


def measure_lines(utterance: Utterance) -> Iterator[str]:
    """``ID NAME VALUE`` for each number that is known of the utterance."""
    for name, value in utterance.measures.items():
        if not math.isnan(value):
            yield f"{utterance.id} {name} {value:.6g}\n"


def textgrid(seconds: float, tiers: dict[str, Array]) -> str:
    """A Praat TextGrid in the long text format, with an interval tier for each table."""
    tables = {name: rows_of(table) for name, table in tiers.items()}
    # The last frame is padded, so a word may end a little after the audio.
    end = max([round(seconds, 6), *(rows[-1]["end"] for rows in tables.values() if rows)])
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += ["xmin = 0", f"xmax = {end:f}", "tiers? <exists>", f"size = {len(tables)}", "item []:"]
    for number, (name, rows) in enumerate(tables.items(), 1):
        intervals = list(_without_gaps(rows, end))
        tier = ['class = "IntervalTier"', f"name = {_quoted(name)}", "xmin = 0", f"xmax = {end:f}"]
        tier.append(f"intervals: size = {len(intervals)}")
        for i, (start, stop, label) in enumerate(intervals, 1):
            fields = f"xmin = {start:f}", f"xmax = {stop:f}", f"text = {_quoted(label)}"
            tier += [f"intervals [{i}]:", *(f"    {field}" for field in fields)]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in tier)]
    return "\n".join(lines) + "\n"


def _without_gaps(rows: list[dict[str, Any]], end: float) -> Iterator[tuple[float, float, str]]:
    """Praat wants intervals from 0 to the end, so pauses get an empty label."""
    reached = 0.0
    for row in rows:
        if row["start"] > reached:
            yield reached, row["start"], ""
        if row["end"] > (start := max(reached, row["start"])):
            yield start, row["end"], row["label"]
        reached = max(start, row["end"])
    if end > reached:
        yield reached, end, ""


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'

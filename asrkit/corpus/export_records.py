"""Utterances as CSV and JSON, for spreadsheets and programs."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any

from asrkit.corpus.export import known, rows_of
from asrkit.utterance import Utterance

Record = dict[str, Any]

UTTERANCE_FIELDS = ("id", "source", "speaker", "noise", "snr", "seconds", "text", "skipped")
# Where a formula could start. Some locales' spreadsheets split at semicolons, whatever the quotes.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@＝＋－＠])")


def utterance_record(utterance: Utterance) -> Record:
    """Metadata, measures, and the hypothesis with its confidence. The unknown is absent."""
    record = {name: value for name in UTTERANCE_FIELDS if (value := getattr(utterance, name)) != ""}
    if utterance.has_text:
        record["text"] = utterance.text
    if "words" in utterance.streams:
        words = rows_of(utterance.streams["words"])
        record["hypothesis"] = " ".join(word["label"] for word in words)
        confidences = [word["confidence"] for word in words if "confidence" in word]
        if confidences and "confidence" not in utterance.measures:  # as in version 1's archives
            record["confidence"] = fmean(confidences)
    return known(utterance.measures | record)


def segment_records(utterance: Utterance, table: str) -> list[Record]:
    """A record for each word, phone or state."""
    return [{"id": utterance.id} | row for row in rows_of(utterance.streams.get(table))]


def csv_lines(fields: Iterable[str], records: Iterable[Record]) -> Iterator[str]:
    """A header and rows. Text that a spreadsheet would run as a formula gains an apostrophe."""
    header = list(dict.fromkeys(fields))
    yield _csv_line(header)
    for record in records:
        yield _csv_line(record.get(name) for name in header)


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(_FORMULA.sub("'", x) if isinstance(x, str) else x for x in cells)
    return line.getvalue()


def json_lines(utterances: Iterable[Utterance]) -> Iterator[str]:
    """A JSON list with a line for each utterance: its record and its streams, which are tables."""
    yield "["
    for i, utterance in enumerate(utterances):
        tables = {name: rows_of(table) for name, table in sorted(utterance.streams.items())}
        yield ",\n" if i else "\n"
        yield json.dumps(utterance_record(utterance) | tables, ensure_ascii=False)
    yield "\n]\n"

"""A recording's own transcript files: plain text, and TIMIT, HTK, Audacity or Festival labels."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from asrkit.errors import AsrkitError
from asrkit.text import PAUSE_LABELS, as_id, numbered_lines, read_text

SUFFIXES = (".wrd", ".phn", ".lab", ".txt")  # the first that has the level wanted is the transcript
_HTK_TICKS = 10**7  # in a second
_LONGEST_USUAL_PHONE = 0.15  # seconds; the usual word is longer
_END_TOLERANCE = 0.5  # seconds that labels may run past the recording
_TIMED = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?)\s+([0-9]{1,15}(?:\.[0-9]+)?)\s+(\S.*)")
_TIMIT_SENTENCE = re.compile(r"^\s*0\s+([0-9]{4,15})\s")


class LabelFile(NamedTuple):
    """A file of labels, or a recording's part of a master label file."""

    path: Path
    section: str | None = None

    @property
    def kind(self) -> str:
        """One of SUFFIXES."""
        return self.path.suffix.lower() if self.section is None else ".lab"

    def read(self) -> str:
        """Its text."""
        return read_text(self.path) if self.section is None else self.section


class Span(NamedTuple):
    """A label and its times in seconds."""

    label: str
    start: float
    end: float


class Reading(NamedTuple):
    """How a corpus's label files are to be taken."""

    phones: bool = False  # whether its transcripts are the phones, rather than the words
    timed_phones: bool = False  # whether timed labels in .lab and .txt files are phones
    levels: tuple[str, ...] = ()  # which of "word" and "phone" have times

    def level(self, file: LabelFile, timed: bool) -> str:
        """What a file's labels are."""
        if file.kind in (".phn", ".wrd"):
            return "phone" if file.kind == ".phn" else "word"
        return "phone" if (self.timed_phones if timed else self.phones) else "word"


def survey(files: Iterable[LabelFile], phones: bool | None) -> Reading:
    """Unless told, take short labels for phones, and phones for the text if there are no words."""
    kinds: dict[tuple[str, bool], LabelFile] = {}
    lengths = []
    for file in files:
        try:
            spans = _spans(file, file.read(), 1)
        except AsrkitError:
            continue  # reported in its turn
        kinds[file.kind, spans is not None] = file
        spoken = [x.end - x.start for x in spans or () if x.label.lower() not in PAUSE_LABELS]
        if spoken and file.kind in (".lab", ".txt"):
            lengths.append(median(spoken))
    short = bool(lengths) and median(lengths) < _LONGEST_USUAL_PHONE
    reading = Reading(bool(phones), short if phones is None else phones)
    if phones is None:
        held = {reading.level(file, timed) for (_, timed), file in kinds.items()}
        reading = reading._replace(phones=held == {"phone"})
    levels = {reading.level(file, True) for (_, timed), file in kinds.items() if timed}
    return reading._replace(levels=tuple(sorted(levels)))


def read_labels(
    files: tuple[LabelFile, ...], reading: Reading, rate: int, seconds: float
) -> tuple[str | None, dict[str, list[Span]]]:
    """A recording's transcript, and its timed labels by level. `rate`, in Hz, is the file's own."""
    texts: dict[str, str] = {}
    times: dict[str, list[Span]] = {}
    for file in files:
        text = file.read()
        spans = _spans(file, text, rate)
        level = reading.level(file, spans is not None)
        if spans is not None:
            _check_times(file, spans, seconds)
            if level == "word":
                spans = [span for span in spans if span.label.lower() not in PAUSE_LABELS]
            text = " ".join(span.label for span in times.setdefault(level, spans))
        elif (extent := _TIMIT_SENTENCE.match(text)) and (
            files[0].kind in (".wrd", ".phn") or abs(int(extent[1]) / rate - seconds) < 0.1
        ):
            text = text[extent.end() :]
        if level not in texts or spans is not None:
            texts[level] = " ".join(unicodedata.normalize("NFC", text).split())
    return texts.get("phone" if reading.phones else "word"), times


def _spans(file: LabelFile, text: str, rate: int) -> list[Span] | None:
    """The timed labels in a file; None if it is plain text."""
    numbered = enumerate(text.partition("\n///")[0].split("\n"), 1)  # HTK's alternatives follow ///
    lines = {number: line.strip() for number, line in numbered if line.strip()}
    if file.kind == ".lab" and "#" in lines.values():
        lines = _from_festival(lines)
    matches = {number: _TIMED.fullmatch(line) for number, line in lines.items()}
    rows = [match.groups() for match in matches.values() if match]
    in_seconds = any("." in start + end for start, end, _ in rows)
    if file.kind in (".lab", ".txt"):
        # Spoken digits, such as "1 2 3", look like a timed label too.
        in_ticks = file.kind == ".lab" and any(len(end) > 3 for _, end, _ in rows)
        if not (in_ticks or (in_seconds and (len(rows) > 1 or "\t" in text))):
            return None
    if len(rows) < len(lines):
        number = next(number for number, match in matches.items() if not match)
        raise AsrkitError(
            f"{file.path}, line {number}: {lines[number]!r} is not START END LABEL. Mend it."
        )
    unit = 1 if in_seconds else _HTK_TICKS if file.kind == ".lab" else rate
    return [
        # After an HTK label come its score and the labels of higher levels.
        Span(rest if in_seconds else rest.split()[0], float(start) / unit, float(end) / unit)
        for start, end, rest in rows
    ]


def _from_festival(lines: dict[int, str]) -> dict[int, str]:
    """Below a header that ends in ``#``, lines of END COLOUR LABEL become START END LABEL."""
    first = next(number for number, line in lines.items() if line == "#")
    converted, start = {}, "0"
    for number in (number for number in lines if number > first):
        end, *rest = lines[number].split()
        converted[number], start = " ".join([start, end, *rest[1:]]), end
    return converted


def _check_times(file: LabelFile, spans: list[Span], seconds: float) -> None:
    for before, span in zip([None, *spans], spans, strict=False):
        if span.end < span.start or (before and span.start < before.start):
            raise AsrkitError(f"{file.path}: the times run backwards at {span.label}. Mend them.")
    last = max((span.end for span in spans), default=seconds)
    if last > seconds + _END_TOLERANCE or last < min(seconds / 100, 0.05):
        raise AsrkitError(
            f"the labels in {file.path} end at {last:.4g} s, and the recording at {seconds:.2f} s. "
            "Give samples in .phn and .wrd, units of 100 ns in .lab, or seconds with a point."
        )


def read_master_labels(path: Path) -> dict[str, LabelFile]:
    """An HTK master label file's sections, by their names without wildcard folders or suffix."""
    sections: dict[str, LabelFile] = {}
    name, body = None, list[str]()
    for number, line in numbered_lines(path):
        if name is not None and line != ".":
            body.append(line)
        elif name is not None:
            sections[name], name, body = LabelFile(path, "\n".join(body)), None, []
        elif line != "#!MLF!#":
            if not (match := re.fullmatch(r'"(?:\*?/)?([^*?"]+)\.\w+"', line.replace("\\", "/"))):
                raise AsrkitError(
                    f'{path}, line {number}: expected a name such as "*/one.lab". Mend the file.'
                )
            if (name := as_id(match[1])) in sections:
                raise AsrkitError(f"{path}, line {number}: {name} appears twice. Keep one.")
    if name is not None:
        raise AsrkitError(f"{path} is cut short: no full stop ends {name}. Copy it again.")
    return sections

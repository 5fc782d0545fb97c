"""A recording's own transcript files: plain text, and TIMIT, HTK, Audacity or Festival labels."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from asrkit.corpus import htk
from asrkit.errors import AsrkitError
from asrkit.text import PAUSE_LABELS, read_text, unescaped

SUFFIXES = (".wrd", ".phn", ".lab", ".txt")  # the first that has the level wanted is the transcript
_HTK_TICKS = 10**7  # in a second
_LONGEST_USUAL_PHONE = 0.15  # seconds; the usual word is longer
_END_TOLERANCE = 0.5  # seconds that labels may run past the recording
_TIME = r"([0-9]{1,15}(?:[.,][0-9]+)?(?:[eE][-+][0-9]{1,2})?)"
_TIMED = re.compile(rf"{_TIME}\s+{_TIME}(?:\s+(\S.*))?")  # Audacity's labels may be empty
_STARTED = re.compile(r"([0-9]{1,15})\s+(\S.*)")
_AS_CSV = re.compile(r'(?:"?[0-9]+\.[0-9]+(?:"\s|"?[,;])){2}')
_SHORTEST_IN_TICKS = 10**5  # a frame; smaller numbers at the start of lines are spoken ones
_TIMIT_SENTENCE = re.compile(r"^\s*0\s+([0-9]{4,15})\s")


class LabelFile(NamedTuple):
    """A file of labels, or a recording's part of a master label file."""

    path: Path
    section: str | None = None
    encoding: str = "utf-8"

    @property
    def kind(self) -> str:
        """One of SUFFIXES."""
        return self.path.suffix.lower() if self.section is None else ".lab"

    def read(self) -> str:
        """Its text. Of HTK's alternatives, which /// parts, that is the first."""
        text = read_text(self.path, self.encoding) if self.section is None else self.section
        return re.split(r"(?m)^[ \t]*///[ \t]*$", text, maxsplit=1)[0]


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
    kinds: dict[tuple[str, bool, str], LabelFile] = {}
    lengths = []
    for file in files:
        try:
            tiers = _tiers(file, file.read(), 1, math.inf)
        except AsrkitError:
            continue  # reported in its turn
        kinds |= {(file.kind, bool(tiers), level): file for level in tiers or [""]}
        spans = tiers.get("", [])
        spoken = [x.end - x.start for x in spans if x.label.lower() not in PAUSE_LABELS]
        if spoken and file.kind in (".lab", ".txt"):
            lengths.append(median(spoken))
    short = bool(lengths) and median(lengths) < _LONGEST_USUAL_PHONE
    reading = Reading(bool(phones), short if phones is None else phones)
    if phones is None:
        held = {x or reading.level(file, timed) for (_, timed, x), file in kinds.items()}
        reading = reading._replace(phones=held == {"phone"})
    levels = {x or reading.level(file, True) for (_, timed, x), file in kinds.items() if timed}
    return reading._replace(levels=tuple(sorted(levels)))


def read_labels(
    files: tuple[LabelFile, ...], reading: Reading, rate: int, seconds: float
) -> tuple[str | None, dict[str, list[Span]]]:
    """A recording's transcript, and its timed labels by level. `rate`, in Hz, is the file's own."""
    texts: dict[str, str] = {}
    times: dict[str, list[Span]] = {}
    for file in files:
        text = file.read()
        tiers = _tiers(file, text, rate, seconds)
        for named, spans in tiers.items():
            level = named or reading.level(file, True)
            _check_times(file, spans, seconds)
            if level == "word":
                spans = [span for span in spans if span.label.lower() not in PAUSE_LABELS]
            texts[level] = " ".join(span.label for span in times.setdefault(level, spans))
        if not tiers:
            if (extent := _TIMIT_SENTENCE.match(text)) and (
                files[0].kind in (".wrd", ".phn") or abs(int(extent[1]) / rate - seconds) < 0.1
            ):
                text = text[extent.end() :]
            elif file.kind == ".lab":
                text = _untimed(file, text, reading.phones)
            texts.setdefault(reading.level(file, False), text)
    found = texts.get("phone" if reading.phones else "word")
    return found and " ".join(unicodedata.normalize("NFC", found).split()), times


@contextmanager
def _escapes_of(file: LabelFile) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise AsrkitError(
            f"the octal escapes in {file.path} are not {file.encoding.upper()}. Name their "
            "encoding, such as --encoding latin-1."
        ) from error


def _untimed(file: LabelFile, text: str, phones: bool) -> str:
    """A .lab file is often a plain sentence, but a master label file has a label on each line."""
    with _escapes_of(file):
        rows = [htk.names_of(line, file.encoding) for line in text.split("\n") if line.strip()]
        widths = {len(row) for row in rows}
        if file.section is not None and widths == {1, 2} and len(rows[0]) == 2:
            return " ".join(name for row in rows for name in (row[:1] if phones else row[1:]))
        has_number = re.search(r"\S[ \t]+[0-9]+(?!\S)", text)  # a whole one is spoken, not a score
        if widths == {1} and not has_number and (file.section is not None or len(rows) > 1):
            return " ".join(row[0] for row in rows)
        return unescaped(text, file.encoding)


def _tiers(file: LabelFile, text: str, rate: int, seconds: float) -> dict[str, list[Span]]:
    """A file's timed labels by level, which is "" if it has one; nothing if it is plain text."""
    lines = {
        number: line.strip()
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not re.match(r"\\\s+-?[0-9]", line)  # Audacity's frequencies
    }
    if file.kind == ".lab" and "#" in lines.values():
        lines = _from_festival(lines)
    if lines and _AS_CSV.match(next(iter(lines.values()))):
        raise AsrkitError(
            f"{file.path} looks like timed labels saved as CSV. Separate START, END and LABEL with "
            "tabs, and leave out the quotes."
        )
    matches = {number: _TIMED.fullmatch(line) for number, line in lines.items()}
    rows = [match.groups("") for match in matches.values() if match]
    marks = ".eE," if "\t" in text else ".eE"  # Audacity may write its locale's decimal comma
    in_seconds = any(mark in start + end for start, end, _ in rows for mark in marks)
    if not in_seconds:
        matches = {
            n: x if x and x[3] and "," not in x[1] + x[2] else None for n, x in matches.items()
        }
        rows = [match.groups("") for match in matches.values() if match]
        if file.kind == ".lab" and len(rows) < len(lines) and (ticks := _from_starts(file, lines)):
            return _htk_tiers(file, ticks, seconds)
    if file.kind in (".lab", ".txt"):
        # Spoken digits, such as "1 2 3", look like a timed label too.
        in_ticks = file.kind == ".lab" and any(len(end) > 3 for _, end, _ in rows)
        if not (in_ticks or (in_seconds and (len(rows) > 1 or "\t" in text))):
            return {}
    if len(rows) < len(lines):
        number = next(number for number, match in matches.items() if not match)
        raise AsrkitError(
            f"{file.path}, line {number}: {lines[number]!r} is not START END LABEL. Fix it."
        )
    timed = [(float(a.replace(",", ".")), float(b.replace(",", ".")), x) for a, b, x in rows]
    if in_seconds:
        return {"": [Span(label, start, end) for start, end, label in timed if label]}
    if file.kind == ".lab":
        return _htk_tiers(file, timed, seconds)
    return {"": [Span(rest.split()[0], start / rate, end / rate) for start, end, rest in timed]}


def _from_starts(file: LabelFile, lines: dict[int, str]) -> list[tuple[float, float, str]]:
    """HTK's rows if some give no end, which is then the next start; none if that is not so."""
    rows = [match.groups() for line in lines.values() if (match := _STARTED.fullmatch(line))]
    starts = [float(start) for start, _ in rows]
    is_timed = len(rows) > 1 and max(starts) >= _SHORTEST_IN_TICKS
    if len(rows) < len(lines) or not (is_timed or (file.section is not None and starts == [0])):
        return []
    ticks = []
    for start, end, (_, rest) in zip(starts, [*starts[1:], math.inf], rows, strict=True):
        if ended := _STARTED.fullmatch(rest):
            end, rest = float(ended[1]), ended[2]
        elif rest.isdecimal() and float(rest) >= _SHORTEST_IN_TICKS:
            return []  # an end, and no label
        ticks.append((start, end, rest))
    return ticks


def _htk_tiers(
    file: LabelFile, rows: list[tuple[float, float, str]], seconds: float
) -> dict[str, list[Span]]:
    """Of several levels, the highest has the words and the next the phones."""
    with _escapes_of(file):
        names = [htk.names_of(rest, file.encoding) for _, _, rest in rows]
    levels: list[list[Span]] = [[] for _ in max(names, key=len)]
    for (first, last, _), labels in zip(rows, names, strict=True):
        start = first / _HTK_TICKS
        end = last / _HTK_TICKS if last < math.inf else max(start, seconds)
        in_pause = False
        for i, spans in enumerate(levels):
            if i < len(labels):
                spans.append(Span(labels[i], start, end))
            elif spans and not in_pause:  # a label lasts until the next of its level
                spans[-1] = spans[-1]._replace(end=end)
            in_pause = bool(spans) and spans[-1].label.lower() in PAUSE_LABELS
    return {"": levels[0]} if len(levels) == 1 else {"phone": levels[-2], "word": levels[-1]}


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
            raise AsrkitError(
                f"{file.path}: the times run backwards at {span.label}. Correct them."
            )
    last = max((span.end for span in spans), default=seconds)
    if last > seconds + _END_TOLERANCE or last < min(seconds / 100, 0.05):
        raise AsrkitError(
            f"the labels in {file.path} end at {last:.4g} s, and the recording at {seconds:.2f} s. "
            "Give samples in .phn and .wrd, units of 100 ns in .lab, or seconds with a point."
        )

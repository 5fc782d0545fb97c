"""Listing the utterances of a CSV or TSV file, as spreadsheets and Common Voice write them."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from asrkit.corpus.audio import SUFFIXES as AUDIO_SUFFIXES
from asrkit.corpus.entry import Entry, find_listed
from asrkit.corpus.folders import path_id
from asrkit.errors import AsrkitError
from asrkit.scratch import DiskDict
from asrkit.text import as_id, read_lines, word_key

SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
# The headings of each column, best first, without case, spaces or punctuation.
HEADINGS = {
    "audio": "audio audiopath audiofile audiofilepath audiofilename wav wavpath wavfile "
    "wavfilename path filepath file filename recording clip",
    "video": "video videopath videofile videofilepath videofilename",
    "text": "text transcript transcription sentence words wrd label",
    "speaker": "speaker speakerid speakername spk spkid clientid talker",
    "id": "id utteranceid uttid utt key",
    "start": "start starttime begin offset",
    "end": "end endtime stop",
    "duration": "duration",
}
_TIMES = ("start", "end", "duration")
_UNITS = ("", "s", "sec", "secs", "seconds", "ms")
_CLOCK = re.compile(
    r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,12}(?:\.\d*)?|\.\d+)(?:[eE]([-+]?\d\d?))?"
)
_MAX_TITLE_LINES = 100
_MAX_HEADER = 100_000  # characters; the csv module refuses a cell not much longer


def table_entries(path: Path, recordings: Path | None, named: dict[str, str]) -> Iterator[Entry]:
    """An utterance for each row below the headings. `named` gives some columns' headings."""
    table = _Table(path, named)
    file_id, taken = _namer((row for _, row in table.rows()), path.parent), DiskDict[None]()
    for number, row in table.rows():
        where, name = f"{path}, line {number}", file_id(row)
        start, end, duration = (table.seconds(row, column, where) for column in _TIMES)
        if end is None and start is not None and duration is not None:
            end = start + duration
        if end is not None and end <= (start or 0):
            raise AsrkitError(f"{where}: it does not end after it starts. Correct the times.")
        if name and (start, end) != (None, None):
            name += f"-{round(1000 * (start or 0)):08}"
        if not (key := as_id(row.get("id", "")) or name):
            raise AsrkitError(f"{where}: no recording is named. Add it, or remove the row.")
        if not taken.add(key, None):
            raise AsrkitError(
                f"{where}: id {key} appears twice. Keep one row, or give each its own in a "
                "column headed id."
            )
        text = " ".join(row["text"].split()) if "text" in row else None
        entry = Entry(key, None, text, as_id(row.get("speaker", "")), start or 0.0, end)
        try:
            files = [
                find_listed(row[x], path, recordings) for x in ("audio", "video") if row.get(x)
            ]
            if not files:
                raise AsrkitError(f"{where} gives no file. Add its path.")
            entry = entry._replace(path=files[0])
            if files[-1] != files[0]:
                entry = entry._replace(video=files[1], video_start=entry.start)
        except AsrkitError as error:
            entry = entry._replace(problem=str(error))
        yield entry


def _namer(rows: Iterable[dict[str, str]], folder: Path) -> Callable[[dict[str, str]], str]:
    """Names a row by its path below the table's folder, or below that which those outside share."""
    home = os.path.join(folder.resolve(), "")  # noqa: PTH118

    def place(row: dict[str, str]) -> str:
        value = (row.get("audio") or row.get("video", "")).replace("\\", "/")
        return value and os.path.normpath(os.path.join(home, value))  # noqa: PTH118

    shared = ""
    for path in filter(None, map(place, rows)):
        if not (path.startswith(home) or (shared and path.startswith(shared))):
            parent = os.path.dirname(path)  # noqa: PTH120
            shared = os.path.commonpath([shared or parent, parent]).removesuffix("/") + "/"

    def name(row: dict[str, str]) -> str:
        path = place(row)
        return path and path_id(Path(path.removeprefix(home if path.startswith(home) else shared)))

    return name


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", word_key.__wrapped__(heading))  # cells would flood its cache


class _Table:
    """The first line that has a heading for the recordings tells the delimiter and the columns."""

    def __init__(self, path: Path, named: dict[str, str]) -> None:
        # A file is read anew for each pass over it, but a pipe can be read only once.
        self._path, self._held = path, None if path.is_file() else list(read_lines(path))
        for top, line in enumerate(islice(self._lines(0), _MAX_TITLE_LINES)):
            for delimiter in sorted("\t;,|", key=line.count, reverse=True):
                self._top, self._delimiter = top, delimiter
                self._headings = list(map(_plain, self._split(line)))
                found = {name: self._column(name, named.get(name)) for name in HEADINGS}
                self._columns = {name: i for name, i in found.items() if i is not None}
                if self._columns.keys() & {"audio", "video"} and not self._is_title():
                    self._check_headings(named)
                    return
        raise AsrkitError(
            f"{path} has no column headed {named.get('audio', 'path, audio, file or video')}. Add "
            "a row of headings such as `path,text,speaker`, or pass --column audio=HEADING."
        )

    def _lines(self, start: int) -> Iterator[str]:
        lines = read_lines(self._path) if self._held is None else self._held
        return (line.removesuffix("\n") for line in islice(lines, start, None))

    def _split(self, line: str) -> list[str]:
        return next(
            csv.reader([line[:_MAX_HEADER]], delimiter=self._delimiter, skipinitialspace=True)
        )

    def _column(self, name: str, heading: str | None) -> int | None:
        wanted = [_plain(heading)] if heading else HEADINGS[name].split()
        if name in _TIMES and not heading:
            wanted = [stem + unit for stem in wanted for unit in _UNITS]
        return next((self._headings.index(x) for x in wanted if x in self._headings), None)

    def _is_title(self) -> bool:
        """A line such as "Recordings" or "Audio, March" above the real headings."""
        if len(self._columns) > 1:
            return False
        below = (x for x in self._lines(self._top + 1) if x.strip(f' "{self._delimiter}'))
        following = next(below, "").lower()
        return not any(suffix in following for suffix in AUDIO_SUFFIXES)

    def _check_headings(self, named: dict[str, str]) -> None:
        where = f"{self._path}, line {self._top + 1}"
        for name in named.keys() - self._columns.keys():
            raise AsrkitError(f"{where}: no column is headed {named[name]}. Correct --column.")
        for i in self._columns.values():
            if self._headings.count(self._headings[i]) > 1:
                raise AsrkitError(
                    f"{where}: two columns are headed {self._headings[i]}. Rename one."
                )

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row that is not empty, with its line number, as the cells of the known columns."""
        width = len(self._headings)
        for number, raw in self._records():
            cells = [cell.strip() for cell in raw]
            if any(cells[width:]):
                raise AsrkitError(
                    f"{self._path}, line {number}: more cells than headings. Put quotes around a "
                    f"cell that holds {self._delimiter!r}."
                )
            pairs = zip(map(_plain, cells), self._headings, strict=False)
            if any(cells) and not (len(cells) == width and all(x == y for x, y in pairs)):
                cells += [""] * width
                yield number, {name: cells[i] for name, i in self._columns.items()}

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        body, first, mark = self._lines(self._top + 1), self._top + 2, self._delimiter
        marks = (line.count(mark) for line in self._lines(self._top + 1) if line)
        if mark in "\t|" and all(count == len(self._headings) - 1 for count in marks):
            # Common Voice quotes nothing, so a quotation mark there may well stay unclosed.
            for number, line in enumerate(body, first):
                yield number, list(map(_unquoted, line.split(mark)))
            return
        text = (line.rstrip(" ") + "\n" for line in body)
        reader = csv.reader(text, delimiter=mark, skipinitialspace=True, strict=True)
        number = first
        try:
            for cells in reader:
                yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            raise AsrkitError(
                f"{self._path}, line {number}: a quoted cell does not end where it should. "
                'Close it, and write a quotation mark inside it as "".'
            ) from error

    def seconds(self, row: dict[str, str], column: str, where: str) -> float | None:
        """A time written as seconds, M:SS or H:MM:SS; None if it is empty, -1, or of no use."""
        text = row.get(column, "")
        if text in ("", "-1", "-1.0") or (column == "duration" and not row.get("start")):
            return None
        in_ms = self._headings[self._columns[column]].endswith("ms")
        # 1,234 is a thousand times more in an English spreadsheet than in a German one.
        doubtful = (self._delimiter != ";" or in_ms) and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)
        if doubtful or not (match := _CLOCK.fullmatch(text.replace(",", "."))):
            raise AsrkitError(
                f"{where}: the {column} {text!r} is not a clear time. Write seconds with a point, "
                "such as 61.5, or 1:01.5."
            )
        hours, minutes, seconds, power = (float(part or 0) for part in match.groups())
        return 3600 * hours + 60 * minutes + seconds * 10 ** (power - 3 * in_ms)


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell

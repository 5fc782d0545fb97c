"""Listing the utterances of a CSV or TSV file, as spreadsheets and Common Voice write them."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from asrkit.corpus.audio import SUFFIXES as AUDIO_SUFFIXES
from asrkit.corpus.entry import Entry, Finder, SharedFileError
from asrkit.corpus.folders import path_id
from asrkit.corpus.headings import (
    TIMES,
    find_columns,
    is_like_an_edge,
    plain,
    unit_of,
    with_time_columns,
)
from asrkit.errors import AsrkitError
from asrkit.messages import inform
from asrkit.scratch import DiskDict
from asrkit.text import as_id, read_lines

SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_CLOCK = re.compile(
    r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,12}(?:\.\d*)?|\.\d+)(?:[eE]([-+]?\d\d?))?"
)
_MAX_TITLE_LINES = 100
_ROWS_SAMPLED = 100
_MAX_HEADER = 100_000  # characters; the csv module refuses a cell not much longer


def table_entries(
    path: Path, recordings: Path | None, named: dict[str, str], encoding: str
) -> Iterator[Entry]:
    """An utterance for each row below the headings. `named` gives some columns' headings."""
    table, find, uncut = _Table(path, named, encoding), Finder(recordings), DiskDict[int]()
    inform(f"the columns of {path} are read as {table.roles()}")
    file_id, taken = _namer((row for _, row in table.rows()), path.parent), DiskDict[None]()
    for number, row in table.rows():
        where, name = f"{path}, line {number}", file_id(row)
        start, end, duration = (table.seconds(row, column, where) for column in TIMES)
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
        recording = f"{row.get('audio')}\n{row.get('video')}"
        if name and (start, end) == (None, None) and not uncut.add(recording, number):
            raise AsrkitError(
                f"{where}: line {uncut.get(recording)} has the same recording, and neither has "
                "times. Add columns headed start and end, or name them with --column start=HEADING."
            )
        text = " ".join(row["text"].split()) if "text" in row else None
        entry = Entry(key, None, text, as_id(row.get("speaker", "")), start or 0.0, end)
        try:
            files = [find(row[x], path) for x in ("audio", "video") if row.get(x)]
            if not files:
                raise AsrkitError(f"{where} gives no file. Add its path.")
            entry = entry._replace(path=files[0])
            if files[-1] != files[0]:
                entry = entry._replace(video=files[1], video_start=entry.start)
        except SharedFileError:
            raise
        except AsrkitError as error:
            entry = entry._replace(problem=str(error))
        yield entry


def _namer(rows: Iterable[dict[str, str]], folder: Path) -> Callable[[dict[str, str]], str]:
    """Names a row by its path below the table's folder, or below that which those outside share."""
    home = os.path.join(folder.resolve(), "")  # noqa: PTH118

    def place(row: dict[str, str]) -> str:
        value = (row.get("audio") or row.get("video", "")).replace("\\", "/")
        return value and os.path.normpath(os.path.join(home, value))  # noqa: PTH118

    common = None  # the start of all the paths outside; empty if they are on several drives
    for path in filter(None, map(place, rows)):
        if not path.startswith(home):
            common = path if common is None else os.path.commonprefix([common, path])  # noqa: RUF071
    shared = os.path.join(os.path.dirname(common or ""), "")  # noqa: PTH118, PTH120

    def name(row: dict[str, str]) -> str:
        path = place(row)
        return path and path_id(Path(path.removeprefix(home if path.startswith(home) else shared)))

    return name


class _Table:
    """The first line that has a heading for the recordings tells the delimiter and the columns."""

    def __init__(self, path: Path, named: dict[str, str], encoding: str) -> None:
        self._path, self._encoding = path, encoding
        # A file is read anew for each pass over it, but a pipe can be read only once.
        self._held = None if path.is_file() else list(read_lines(path, encoding))
        for top, line in enumerate(islice(self._lines(0), _MAX_TITLE_LINES)):
            for delimiter in sorted("\t;,|", key=line.count, reverse=True):
                self._top, self._delimiter = top, delimiter
                self._titles = [title.strip() for title in self._split(line)]
                self._headings = list(map(plain, self._titles))
                self._columns = find_columns(self._titles, named)
                if not self._columns.keys() & {"audio", "video"}:
                    continue
                where = f"{path}, line {top + 1}"
                self._columns = with_time_columns(self._titles, self._columns, where)
                if not self._is_title():
                    self._check_headings(named, where)
                    self._check_unread_times(where)
                    self._units = {x: unit_of(self._titles[i]) for x, i in self._columns.items()}
                    return
        raise AsrkitError(
            f"{path} has no column headed {named.get('audio', 'path, audio, file or video')}. Add "
            "a row of headings such as `path,text,speaker`, or pass --column audio=HEADING."
        )

    def _lines(self, start: int) -> Iterator[str]:
        lines = read_lines(self._path, self._encoding) if self._held is None else self._held
        return (line.removesuffix("\n") for line in islice(lines, start, None))

    def _split(self, line: str) -> list[str]:
        return next(
            csv.reader([line[:_MAX_HEADER]], delimiter=self._delimiter, skipinitialspace=True)
        )

    def roles(self) -> str:
        """Which column is used as what, in the form that --column takes."""
        unused = () if "start" in self._columns else ("duration",)
        used = ((role, i) for role, i in self._columns.items() if role not in unused)
        return ", ".join(f"{role}={self._titles[i]}" for role, i in used)

    def _is_title(self) -> bool:
        """A line such as "Recordings" or "Audio, March" above the real headings."""
        if len(self._columns) > 1:
            return False
        below = (x for x in self._lines(self._top + 1) if x.strip(f' "{self._delimiter}'))
        following = next(below, "").lower()
        return not any(suffix in following for suffix in AUDIO_SUFFIXES)

    def _check_headings(self, named: dict[str, str], where: str) -> None:
        for name in named.keys() - self._columns.keys():
            raise AsrkitError(f"{where}: no column is headed {named[name]}. Correct --column.")
        for i in self._columns.values():
            if self._headings.count(self._headings[i]) > 1:
                raise AsrkitError(
                    f"{where}: two columns are headed {self._headings[i]}. Rename one."
                )

    def _check_unread_times(self, where: str) -> None:
        """Where a start or an end is missing, a column of numbers that is not read may be it."""
        has_start, has_end = "start" in self._columns, "end" in self._columns
        if has_start and (has_end or "duration" in self._columns):
            return
        for i, title in enumerate(self._titles):
            if i in self._columns.values() or not (has_start or has_end or is_like_an_edge(title)):
                continue
            rows = (cells for _, cells in self._cells())
            values = list(islice((cells[i] for cells in rows if cells[i]), _ROWS_SAMPLED))
            if title and values and all(re.fullmatch(r"[\d.,:eE+-]+", x) for x in values):
                roles = "end=HEADING or duration=HEADING" if has_start else "start=HEADING"
                raise AsrkitError(
                    f"{where}: the numbers under {title} may be times, but that heading is not "
                    f"clear. If they are seconds, pass --column {roles}. If they are not times, "
                    "remove them, or give the table both a start and an end column, even empty."
                )

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row that is not empty, with its line number, as the cells of the known columns."""
        for number, cells in self._cells():
            yield number, {name: cells[i] for name, i in self._columns.items()}

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self._headings)
        for number, raw in self._records():
            cells = [cell.strip() for cell in raw]
            if any(cells[width:]):
                raise AsrkitError(
                    f"{self._path}, line {number}: more cells than headings. Put quotes around a "
                    f"cell that holds {self._delimiter!r}."
                )
            pairs = zip(map(plain, cells), self._headings, strict=False)
            if any(cells) and not (len(cells) == width and all(x == y for x, y in pairs)):
                yield number, cells + [""] * width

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
        unit = self._units[column]
        # 1,234 is a thousand times more in an English spreadsheet than in a German one.
        doubtful = (self._delimiter != ";" or unit < 1) and re.fullmatch(
            r"[1-9]\d{0,2},\d{3}", text
        )
        if doubtful or not (match := _CLOCK.fullmatch(text.replace(",", "."))):
            raise AsrkitError(
                f"{where}: the {column} {text!r} is not a clear time. Write seconds with a point, "
                "such as 61.5, or 1:01.5."
            )
        hours, minutes, seconds, power = (float(part or 0) for part in match.groups())
        seconds *= 10**power
        return 3600 * hours + 60 * minutes + seconds if ":" in text else seconds / (1 / unit)


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell

"""Reading an archive of utterances, a range of rows at a time."""

import json
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self, overload

import h5py
import numpy as np

from asrkit.archive import consistency, format_1
from asrkit.archive.container import Container, open_container, reading
from asrkit.archive.files import atomic_output
from asrkit.archive.schema import COLUMNS, Schema, Stream
from asrkit.archive.trained import read_front_end
from asrkit.arrays import Array, split_at
from asrkit.errors import AsrkitError, require_type
from asrkit.messages import counted
from asrkit.text import as_id
from asrkit.utterance import Batch, Utterance

BATCH_SECONDS = 160.0  # 16,000 frames: long enough to hide Python, short enough to share out
BATCH_ROWS = 1024
_LONG_READ_ROWS = 1 << 18


class Archive:
    """An open archive of utterances, indexed by position or id. Threads may share it.

    It closes `files` when it is closed itself, or no longer referred to.
    """

    def __init__(self, container: Container, files: ExitStack | None = None) -> None:
        require_type("the file", container, Container, "Open it with `asrkit.open_archive`.")
        self.name, self.provenance = container.name, container.provenance
        self.container = container
        self._close = weakref.finalize(self, (files or ExitStack()).close)
        root = container.root
        with reading(self.name):
            self._columns = dict(root["columns"])
            self._measures = dict(root["measures"])
            self._streams = {name: dict(group) for name, group in root["streams"].items()}
            self.schema = _read_schema(container)
            consistency.check_layout(root, self.schema.streams)
            self._length = len(self._columns["id"])

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the path, and reads its own rows."""
        path = self.container.path
        if not path:
            raise AsrkitError(f"the workers cannot see {self.name}. Save it, and give its path.")
        return _reopened, (self.name, path, _stamp(path))

    def __repr__(self) -> str:
        size = counted(len(self), "utterance")
        return f"Archive({self.name!r}: {size}; {', '.join(self.schema.streams)})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Utterance]:
        return self.utterances(self.schema.streams)

    def __contains__(self, key: str) -> bool:
        require_type("the key", key, str, "Give an utterance's id.")
        return as_id(key) in self._rows_by_id

    @overload
    def __getitem__(self, key: int | str) -> Utterance: ...
    @overload
    def __getitem__(self, key: slice) -> list[Utterance]: ...
    def __getitem__(self, key: int | str | slice) -> Utterance | list[Utterance]:
        """By position, or by id. A source id gives the first copy of that recording."""
        if isinstance(key, slice):
            return [self[row] for row in range(len(self))[key]]
        if isinstance(key, str):
            row = self.row_of(as_id(key))
        else:
            require_type("the index", key, Integral, "Give a position, an id or a slice.")
            row = range(len(self))[key] if -len(self) <= key < len(self) else None
        if row is None:
            raise AsrkitError(f"{self.name} has no utterance {key}. `asrkit export` lists its ids.")
        return self.at(row, self.schema.streams)

    def close(self) -> None:
        """Let go of the file."""
        self._close()

    def save(self, path: Path | str) -> None:
        """Write a copy."""
        with atomic_output(path, self.provenance.made_from) as file, h5py.File(file, "w") as copy:
            copy.attrs.update(self.container.root.attrs)
            for name, item in self.container.root.items():
                copy.copy(item, name)

    def row_of(self, *keys: str) -> int | None:
        """The position of the first of these ids that the archive has, or else of that source."""
        rows = (self._rows_by_id.get(key, self._rows_by_source.get(key)) for key in keys)
        return next((row for row in rows if row is not None), None)

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.column("id", range(len(self))))}

    @cached_property
    def _rows_by_source(self) -> dict[str, int]:
        rows: dict[str, int] = {}
        for row, source in enumerate(self.column("source", range(len(self)))):
            if source not in self._rows_by_id:
                rows.setdefault(source, row)
        return rows

    def at(self, row: int, streams: Collection[str] = ()) -> Utterance:
        """One utterance, with only the named streams."""
        return self.read(range(row, row + 1), streams)[0]

    def rows_at(self, row: int, stream: str) -> Array:
        """One utterance's part of a stream, which may be empty. It is quicker than `at`."""
        return self.joined(stream, range(row, row + 1))[0]

    def utterances(self, streams: Collection[str] = ()) -> Iterator[Utterance]:
        """Every utterance in order, with only the named streams."""
        streams = [streams] if isinstance(streams, str) else streams
        for rows in self.batches(BATCH_SECONDS if streams else np.inf):
            yield from self.read(rows, streams)

    def require(self, *names: str) -> str:
        """The first of the named streams that the archive holds."""
        return self.schema.require(self.name, *names)

    def batches(self, seconds: float = BATCH_SECONDS) -> Iterator[range]:
        """Consecutive ranges of rows, each with at most `seconds` of speech or one utterance."""
        return (rows for rows, _ in self.timed_batches(seconds))

    def timed_batches(self, seconds: float) -> Iterator[tuple[range, float]]:
        """The same, each with its own length in seconds."""
        start = 0
        while start < len(self):
            elapsed = np.cumsum(self.column("seconds", range(start, start + BATCH_ROWS)))
            count = max(1, int(np.searchsorted(elapsed, seconds, side="right")))
            yield range(start, start + count), float(elapsed[count - 1])
            start += count

    def column(self, name: str, rows: range) -> Array:
        """Part of a metadata column."""
        if not self._close.alive:
            raise AsrkitError(f"{self.name} has been closed. Read it within its `with` block.")
        if name not in COLUMNS:
            raise AsrkitError(f"there is no column {name}. Give one of {', '.join(COLUMNS)}.")
        if (dataset := self._columns.get(name)) is None:  # one that older files lack
            return np.full(len(range(len(self))[rows.start : rows.stop]), "", object)
        with reading(self.name):
            view = dataset.asstr() if COLUMNS[name].hasobject else dataset
            return np.asarray(view[rows.start : rows.stop])

    def offsets(self, name: str, rows: range) -> Array:
        """Where each utterance starts in a stream, and the last one's end: (len(rows) + 1,)."""
        stream = self._streams[self.require(name)]
        with reading(self.name):
            offsets = np.asarray(stream["offsets"][rows.start : rows.stop + 1])
            consistency.check_offsets(name, offsets, len(stream["data"]))
        return offsets

    def joined(self, name: str, rows: range) -> tuple[Array, Array]:
        """Some utterances' parts of a stream end to end, and their offsets within that."""
        offsets = self.offsets(name, rows)
        with reading(self.name):
            data = _rows(self._streams[name]["data"], offsets[0], offsets[-1])
            if data.dtype == np.float16:  # it is stored so only to save room
                data = data.astype(np.float32)
            consistency.check_values(name, data)
            for field in data.dtype.names or ():
                if data.dtype[field].hasobject:
                    data[field] = [text.decode() for text in data[field]]
        return data, offsets - offsets[0]

    def read(self, rows: range, streams: Collection[str] = ()) -> Batch:
        """Some utterances, with only the named streams."""
        names = [name for name in COLUMNS if name != "skipped"]
        values = zip(*(self.column(name, rows).tolist() for name in names), strict=True)
        span = slice(rows.start, rows.stop)
        with reading(self.name):
            batch = [Utterance(**dict(zip(names, row, strict=True))) for row in values]
            for utterance, reason in zip(batch, self.column("skipped", rows), strict=True):
                utterance.skipped = reason
            for name, dataset in self._measures.items():
                for utterance, value in zip(batch, dataset[span].tolist(), strict=True):
                    utterance.measures[name] = value
            for name in streams:
                parts = split_at(*self.joined(name, rows))
                present = self._streams[name]["present"][span]
                for utterance, part, has_part in zip(batch, parts, present, strict=True):
                    if has_part:
                        utterance.streams[name] = part
            for utterance in batch:
                consistency.check_frames(utterance.id, utterance.streams)
        return batch


def _rows(dataset: h5py.Dataset, start: int, stop: int) -> Array:
    if dataset.dtype.hasobject or stop - start < _LONG_READ_ROWS:
        return np.asarray(dataset[start:stop])
    rows = np.empty((stop - start, *dataset.shape[1:]), dataset.dtype)  # h5py would zero it first
    dataset.read_direct(rows, np.s_[start:stop])
    return rows


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, int(status.st_mtime)


def _reopened(name: str, path: str, stamp: tuple[int, int] | None) -> Archive:
    if stamp is None or _stamp(path) != stamp:
        raise AsrkitError(
            f"the workers cannot see {name} as {path}. Put it, and for a pipe TMPDIR, on a file "
            "system that they share."
        )
    archive = open_archive(path)
    archive.name = name
    return archive


def _read_schema(container: Container) -> Schema:
    root = container.root
    streams = {name: _describe(group) for name, group in root["streams"].items()}
    if container.version == 1:
        return format_1.schema_of(root, streams)
    ordered = {name: streams[name] for name in json.loads(root.attrs["streams"])}
    keep = tuple(json.loads(root.attrs["keep"]))
    return Schema(ordered, tuple(root["measures"]), keep, bool(root.attrs["phone_labels"]))


def _describe(group: h5py.Group) -> Stream:
    data, attrs = group["data"], group.attrs
    return Stream(
        rate=float(attrs["rate"]),
        front_end=read_front_end(group),
        shape=data.shape[1:],
        dtype=data.dtype,
        start=float(attrs["start"]),
        content=attrs["content"],
        derived_from=frozenset(json.loads(attrs.get("derived_from", "[]"))),
    )


def open_archive(path: Path | str | None) -> Archive:
    """Open an archive of utterances; None means standard input. It may be used in `with`."""
    with ExitStack() as stack:
        container = stack.enter_context(open_container(path, "utterances"))
        return Archive(container, stack.pop_all())

"""Reading an archive of utterances, a range of rows at a time."""

import json
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from asrkit.archive import consistency
from asrkit.archive.container import Container, open_container, reading
from asrkit.archive.schema import COLUMNS, ROLES, Schema, Stream
from asrkit.archive.trained import read_front_end
from asrkit.arrays import Array, split_at
from asrkit.errors import AsrkitError
from asrkit.utterance import Batch, Utterance

BATCH_SECONDS = 160.0  # 16,000 frames: long enough to hide Python, short enough to share out
BATCH_ROWS = 1024
_LONG_READ_ROWS = 1 << 18


class Archive:
    """An open archive of utterances. Several threads may read it at once."""

    def __init__(self, container: Container) -> None:
        self.name, self._path = container.name, container.path
        self.provenance = container.provenance
        root = container.root
        with reading(self.name):
            self._columns = {name: root["columns"][name] for name in COLUMNS}
            self._measures = dict(root["measures"])
            self._streams = {name: dict(group) for name, group in root["streams"].items()}
            if unknown := self._streams.keys() - ROLES.keys():
                raise AsrkitError(
                    f"{self.name} has a stream, {min(unknown)}, that this asrkit does not know. "
                    "Upgrade asrkit."
                )
            self.schema = Schema(
                {name: _describe(root["streams"][name]) for name in ROLES if name in self._streams},
                tuple(self._measures),
                tuple(json.loads(root.attrs["keep"])),
            )
            consistency.check_layout(root, self.schema.streams)
            self._length = len(self._columns["id"])

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the path, and reads its own rows."""
        return _reopened, (self.name, self._path, _stamp(self._path))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Utterance]:
        return self.utterances(self.schema.streams)

    def utterances(self, streams: Collection[str] = ()) -> Iterator[Utterance]:
        """Every utterance in order, with only the named streams."""
        for rows in self.batches(BATCH_SECONDS if streams else np.inf):
            yield from self.read(rows, streams)

    def require(self, *names: str) -> str:
        """The first of the named streams that the archive holds."""
        for name in names:
            if name in self.schema.streams:
                return name
        wanted = names[-1]
        role = ROLES[wanted]
        if any(later in self.schema.streams for later in role.until) or wanted == "audio":
            remedy = f"Use an archive from earlier in the chain, or pass --keep {wanted} there."
        else:
            remedy = f"Run `asrkit {role.maker}` on it first."
        held = ", ".join(self.schema.streams) or "no streams"
        raise AsrkitError(f"{self.name} has no {' or '.join(names)}: it holds {held}. {remedy}")

    def batches(self, seconds: float = BATCH_SECONDS) -> Iterator[range]:
        """Consecutive ranges of rows, each with at most `seconds` of speech or one utterance."""
        start = 0
        while start < len(self):
            elapsed = np.cumsum(self.column("seconds", range(start, start + BATCH_ROWS)))
            count = max(1, int(np.searchsorted(elapsed, seconds, side="right")))
            yield range(start, start + count)
            start += count

    def column(self, name: str, rows: range) -> Array:
        """Part of a metadata column."""
        dataset = self._columns[name]
        with reading(self.name):
            view = dataset.asstr() if COLUMNS[name].hasobject else dataset
            return np.asarray(view[rows.start : rows.stop])

    def offsets(self, name: str, rows: range) -> Array:
        """Where each utterance starts in a stream, and the last one's end: (len(rows) + 1,)."""
        with reading(self.name):
            stream = self._streams[name]
            offsets = np.asarray(stream["offsets"][rows.start : rows.stop + 1])
            consistency.check_offsets(name, offsets, len(stream["data"]))
        return offsets

    def joined(self, name: str, rows: range) -> tuple[Array, Array]:
        """Some utterances' parts of a stream end to end, and their offsets within that."""
        offsets = self.offsets(name, rows)
        with reading(self.name):
            data = _rows(self._streams[name]["data"], offsets[0], offsets[-1])
            consistency.check_values(name, data)
            for field in data.dtype.names or ():
                if data.dtype[field].hasobject:
                    data[field] = [text.decode() for text in data[field]]
        return data, offsets - offsets[0]

    def read(
        self, rows: range, streams: Collection[str] = (), needs: Collection[str] = ()
    ) -> Batch:
        """Some utterances, with only the named streams. One that lacks any of `needs` is idle."""
        values = zip(*(self.column(name, rows).tolist() for name in COLUMNS), strict=True)
        span = slice(rows.start, rows.stop)
        with reading(self.name):
            batch = [Utterance(**dict(zip(COLUMNS, row, strict=True))) for row in values]
            for name, dataset in self._measures.items():
                for utterance, value in zip(batch, dataset[span].tolist(), strict=True):
                    utterance.measures[name] = value
            for name in {*streams, *needs}:
                parts = split_at(*self.joined(name, rows))
                present = self._streams[name]["present"][span]
                for utterance, part, has_part in zip(batch, parts, present, strict=True):
                    if has_part:
                        utterance.streams[name] = part
                    elif name in needs:
                        utterance.idle = True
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
    stack = ExitStack()
    archive = Archive(replace(stack.enter_context(open_container(path)), name=name, path=path))
    weakref.finalize(archive, stack.close)
    return archive


def _describe(group: h5py.Group) -> Stream:
    data, attrs = group["data"], group.attrs
    return Stream(
        rate=float(attrs["rate"]),
        front_end=read_front_end(group),
        shape=data.shape[1:],
        dtype=data.dtype,
        start=float(attrs["start"]),
        content=attrs["content"],
    )


@contextmanager
def open_archive(path: Path | str | None) -> Iterator[Archive]:
    """Open an archive of utterances; None means standard input."""
    with open_container(path, "utterances") as container:
        yield Archive(container)

"""Writing an archive of utterances, a batch at a time."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import IO

import h5py
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from asrkit.archive.container import Provenance, container_into
from asrkit.archive.files import atomic_output
from asrkit.archive.packing import Packed, end_to_end, pack
from asrkit.archive.reader import Archive
from asrkit.archive.schema import COLUMNS, Schema, Stream, audio_stream
from asrkit.archive.trained import write_front_end
from asrkit.arrays import Array, content_key
from asrkit.errors import AsrkitError, require_type
from asrkit.text import as_id
from asrkit.utterance import Utterance

_SIGNAL_CHUNK_BYTES = 1 << 18
_TABLE_CHUNK_ROWS = 1024


class _Appender:
    """A growing dataset. Rows wait until they fill a chunk, since each HDF5 call is slow."""

    def __init__(
        self,
        group: h5py.Group,
        name: str,
        dtype: DTypeLike,
        row_shape: tuple[int, ...] = (),
        chunk_rows: int = _TABLE_CHUNK_ROWS,
    ) -> None:
        self._dataset = group.create_dataset(
            name,
            (0, *row_shape),
            dtype,
            maxshape=(None, *row_shape),
            chunks=(chunk_rows, *row_shape),
        )
        self._dtype = dtype
        self._chunk_rows = chunk_rows
        self._waiting: list[Array] = []
        self._written = 0
        self.length = 0

    def append(self, rows: ArrayLike) -> None:
        self._waiting.append(np.asarray(rows, self._dtype))
        self.length += len(self._waiting[-1])
        if self.length - self._written >= self._chunk_rows:
            self.flush()

    def flush(self) -> None:
        if self.length > self._written:
            self._dataset.resize(self.length, axis=0)
            self._dataset[self._written :] = end_to_end(self._waiting)
        self._waiting.clear()
        self._written = self.length


class ArchiveWriter:
    """Appends utterances that were packed for its schema."""

    def __init__(self, root: h5py.File, schema: Schema) -> None:
        root.attrs.update(keep=json.dumps(schema.keep), streams=json.dumps(list(schema.streams)))
        root.attrs["phone_labels"] = schema.phone_labels
        columns, measures, streams = map(root.create_group, ("columns", "measures", "streams"))
        self._columns = {name: _Appender(columns, name, dtype) for name, dtype in COLUMNS.items()}
        self._measures = {name: _Appender(measures, name, "f8") for name in schema.measures}
        self._streams = {
            name: _create_stream(streams.create_group(name), stream)
            for name, stream in schema.streams.items()
        }

    def append(self, packed: Packed) -> None:
        """Add utterances after those already written."""
        for name, values in packed.columns.items():
            self._columns[name].append(values)
        for name, values in packed.measures.items():
            self._measures[name].append(values)
        for name, stream in packed.streams.items():
            data, offsets, present = self._streams[name]
            offsets.append(data.length + stream.ends)
            present.append(stream.present)
            data.append(stream.data)

    def flush(self) -> None:
        """Write the rows that are still waiting."""
        for group in (self._columns.values(), self._measures.values(), *self._streams.values()):
            for appender in group:
                appender.flush()


def _create_stream(group: h5py.Group, stream: Stream) -> tuple[_Appender, _Appender, _Appender]:
    group.attrs.update(rate=float(stream.rate), start=stream.start, content=stream.content)
    group.attrs["derived_from"] = json.dumps(sorted(stream.derived_from))
    write_front_end(group, stream.front_end)
    row_bytes = stream.dtype.itemsize * math.prod(stream.shape)
    chunk_rows = math.ceil(_SIGNAL_CHUNK_BYTES / row_bytes) if stream.rate else _TABLE_CHUNK_ROWS
    offsets = _Appender(group, "offsets", "i8")
    offsets.append([0])
    data = _Appender(group, "data", stream.dtype, stream.shape, chunk_rows)
    return data, offsets, _Appender(group, "present", bool)


@contextmanager
def archive_into(
    file: IO[bytes], schema: Schema, provenance: Provenance
) -> Iterator[ArchiveWriter]:
    """Write an archive of utterances into an open file."""
    with container_into(file, "utterances", provenance) as root:
        writer = ArchiveWriter(root, schema)
        yield writer
        writer.flush()


def write_archive(
    path: Path | str,
    utterances: Iterable[Utterance],
    *,
    rate: int | None = None,
    like: Archive | None = None,
) -> None:
    """Write utterances that hold audio at `rate` Hz, or the streams of the archive `like`.

    The first utterance, and `like`, say which measures there are.
    """
    if (rate is None) == (like is None):
        raise AsrkitError("the streams are not described. Give either `rate` or `like`.")
    if like is not None:
        require_type("`like`", like, Archive, "Give an archive from `asrkit.open_archive`.")
        schema, provenance = like.schema, like.provenance
    elif isinstance(rate, Integral | float) and rate > 0 and float(rate).is_integer():
        schema, provenance = Schema({"audio": audio_stream(int(rate))}), Provenance()
    else:
        raise AsrkitError(f"the rate is {rate!r}. Give a positive whole number of Hz.")
    require_type("`utterances`", utterances, Iterable, "Give a list of them.")
    rest = map(_typed, utterances)
    if (first := next(rest, None)) is None:
        raise AsrkitError(f"there are no utterances to write to {path}. Give at least one.")
    schema = replace(schema, measures=tuple(sorted({*schema.measures, *first.measures})))
    provenance, ids = provenance.then("write_archive", {}), set()
    with (
        atomic_output(path, provenance.made_from) as file,
        archive_into(file, schema, provenance) as writer,
    ):
        for given in chain([first], rest):
            if given.id in ids or not given.id or given.id != as_id(given.id):
                raise AsrkitError(
                    f"the id {given.id!r} is a duplicate, is empty or has spaces. Give another."
                )
            ids.add(given.id)
            writer.append(pack([_completed(given, schema)], schema))


def _typed(given: Utterance) -> Utterance:
    """Refuse fields of the wrong type, which would be stored as something else."""
    require_type("an utterance", given, Utterance, "Make each with `asrkit.Utterance`.")
    for name, dtype in COLUMNS.items():
        kind, remedy = (str, "Give a string.") if dtype.hasobject else (Real, "Give a number.")
        if dtype.kind != "b":
            require_type(f"the {name} of {given.id}", getattr(given, name), kind, remedy)
    for name, value in given.measures.items():
        require_type(f"the measure {name} of {given.id}", value, Real, "Give a number.")
    return given


def _completed(given: Utterance, schema: Schema) -> Utterance:
    """A checked copy, with the columns that follow from its streams."""
    utterance = replace(given, source=given.source or given.id, streams={})
    utterance.has_text |= bool(given.text)
    if unknown := given.measures.keys() - set(schema.measures):
        raise AsrkitError(
            f"{given.id} has the measure {min(unknown)}, which the first utterance lacks. Give it "
            "to that one too, as NaN if it is unknown."
        )
    for name, values in given.streams.items():
        if (stream := schema.streams.get(name)) is None:
            raise AsrkitError(
                f"{given.id} has the stream {name}, which the archive lacks. Drop it."
            )
        if stream.rate and (dtype := np.asarray(values).dtype).kind not in "biuf":
            raise AsrkitError(f"the {name} of {given.id} holds {dtype}. Give real numbers.")
        if name == "audio" and dtype in (np.int16, np.int32):  # PCM, whose full scale becomes 1
            values = values / -float(np.iinfo(dtype).min)
        rows = utterance.streams[name] = np.asarray(values, stream.dtype)
        shaped = rows.ndim == 1 + len(stream.shape) and rows.shape[1:] == stream.shape
        if not shaped or (stream.rate and not (rows.size and np.isfinite(rows).all())):
            raise AsrkitError(
                f"the {name} of {given.id} has the shape {rows.shape}, or NaN. Give finite rows "
                f"of the shape {stream.shape}."
            )
    if not (utterance.streams or given.skipped or given.seconds):
        raise AsrkitError(f"{given.id} has no streams. Give it {' or '.join(schema.streams)}.")
    if (audio := utterance.streams.get("audio")) is not None:
        utterance.seconds = len(audio) / schema.streams["audio"].rate
        utterance.recording = given.recording or content_key(audio)
    return utterance

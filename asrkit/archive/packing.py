"""A batch as it is stored. Workers pack, so that the one writer has little to do."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from asrkit.archive.schema import COLUMNS, Schema, Stream
from asrkit.arrays import Array, offsets_of
from asrkit.utterance import Batch


@dataclass(frozen=True)
class PackedStream:
    """Some utterances' parts of one stream."""

    data: Array  # end to end
    ends: Array  # (utterances,): where each part ends
    present: Array  # (utterances,)

    def __reduce__(self) -> tuple[Any, ...]:
        """numpy pickles a table row by row, and a column all at once."""
        if names := self.data.dtype.names:
            fields = [self.data[name].copy() for name in names]
            return _from_fields, (self.data.dtype, fields, self.ends, self.present)
        return PackedStream, (self.data, self.ends, self.present)


@dataclass(frozen=True)
class Packed:
    """What a schema stores of some utterances."""

    columns: dict[str, list[Any]]
    measures: dict[str, list[float]]
    streams: dict[str, PackedStream]

    def __len__(self) -> int:
        return len(self.columns["id"])


def pack(batch: Batch, schema: Schema) -> Packed:
    """Streams and measures that the schema does not list are left out."""
    return Packed(
        {name: [getattr(u, name) for u in batch] for name in COLUMNS},
        {name: [u.measures.get(name, math.nan) for u in batch] for name in schema.measures},
        {name: _pack_stream(batch, name, stream) for name, stream in schema.streams.items()},
    )


def _pack_stream(batch: Batch, name: str, stream: Stream) -> PackedStream:
    parts = [utterance.streams.get(name, ()) for utterance in batch]
    filled = [np.asarray(part, stream.dtype) for part in parts if len(part)]
    data = end_to_end(filled or [np.empty((0, *stream.shape), stream.dtype)])
    return PackedStream(data, offsets_of(parts)[1:], np.array([name in u.streams for u in batch]))


def end_to_end(parts: list[Array]) -> Array:
    """Arrays of one type, joined. A lone one, which may be a long recording, is not copied."""
    if len(parts) == 1:
        return parts[0]
    if names := parts[0].dtype.names:  # numpy joins tables far more slowly than their columns
        return _table(parts[0].dtype, [np.concatenate([x[name] for x in parts]) for name in names])
    return np.concatenate(parts, dtype=parts[0].dtype)


def _from_fields(dtype: np.dtype[Any], fields: list[Array], *rest: Array) -> PackedStream:
    return PackedStream(_table(dtype, fields), *rest)


def _table(dtype: np.dtype[Any], fields: list[Array]) -> Array:
    table = np.empty(len(fields[0]), dtype)
    for name, values in zip(dtype.names or (), fields, strict=True):
        table[name] = values
    return table

"""Array types, and helpers for sequences of unequal length that are stored end to end."""

import hashlib
from collections.abc import Iterable, Sized
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(parts: Iterable[Sized]) -> Array:
    """Where each part starts when all are joined, and the total length: shape (parts + 1,)."""
    return np.cumsum([0, *map(len, parts)], dtype=np.int64)


def split_at(joined: Array, offsets: Array) -> list[Array]:
    """Views of the parts that `offsets` delimits."""
    return [joined[start:stop] for start, stop in pairwise(offsets.tolist())]


def fingerprint(values: Array) -> str:
    """A short name for some numbers, which their last digits do not change."""
    return hashlib.blake2b(
        np.round(values * 1000).astype("<i8").tobytes(), digest_size=4
    ).hexdigest()


def content_key(values: Array) -> int:
    """A positive 63-bit number that tells these values from others, going by a sample of them."""
    digest = hashlib.sha1(values[:: 1 + len(values) // 4096].tobytes(), usedforsecurity=False)
    digest.update(str(len(values)).encode())
    return int.from_bytes(digest.digest()[:8]) >> 1 or 1


def spliced(frames: Array, offsets: Array, chosen: Array | None = None) -> Array:
    """Each (chosen) frame's neighbours side by side, repeating the ends: (frames, taps * dims)."""
    rows = (np.arange(len(frames)) if chosen is None else chosen)[:, None] + offsets
    return frames.take(rows, axis=0, mode="clip").reshape(len(rows), -1)


def five_taps(reach: int) -> Array:
    """Offsets for `spliced`: up to five frames, spread `reach` to either side."""
    return np.unique(np.round(np.linspace(-reach, reach, 5)).astype(int))


def true_runs(flags: Array) -> Array:
    """Start and stop of every run of True in a vector: shape (runs, 2)."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)

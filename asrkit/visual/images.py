"""Cutting windows out of grey frames, and finding a pattern in them."""

import numpy as np
from skimage.feature import match_template

from asrkit.arrays import Array


def windows(frames: Array, centres: Array, shape: tuple[int, int], step: float) -> Array:
    """Resample a window from each frame: float32 (frames, *shape), from (frames, rows, columns).

    `centres`, (frames, 2) or (1, 2), are rows and columns, and `step` is the distance between
    samples, all in pixels. Beyond a frame's edge, the edge is repeated.
    """
    (rows, down), (columns, across) = (
        _taps(centres[:, axis], shape[axis], step, frames.shape[axis + 1]) for axis in (0, 1)
    )
    part = frames[:, rows, columns].astype(np.float32)
    return np.asarray(down @ part @ across.transpose(0, 2, 1))


def _taps(centres: Array, samples: int, step: float, size: int) -> tuple[slice, Array]:
    """The pixels needed along an axis, and triangular weights: (centres, samples, pixels)."""
    places = np.clip(
        centres[:, None] + (np.arange(samples) - (samples - 1) / 2) * step, 0, size - 1
    )
    reach = max(step, 1.0)  # wide enough not to alias
    used = slice(max(0, int(places.min() - reach)), min(size, int(places.max() + reach) + 2))
    distance = places.astype(np.float32)[..., None] - np.arange(used.start, used.stop, dtype="f")
    weights = np.maximum(np.float32(reach) - np.abs(distance), 0)
    return used, weights / weights.sum(axis=2, keepdims=True)


def best_matches(images: Array, pattern: Array) -> tuple[Array, Array]:
    """Where a pattern fits each image best, and its normalised correlation there.

    Places are (images, 2) rows and columns from the image's centre, to a fraction of a pixel.
    """
    # One tall image is much quicker to search than a stack. Places across the seams are dropped.
    count, height, width = images.shape
    tall = np.pad(images.reshape(-1, width) - images.mean(), ((0, len(pattern) - 1), (0, 0)))
    scores = match_template(tall, pattern).reshape(count, height, -1)
    scores = np.pad(scores[:, : height - len(pattern) + 1], ((0, 0), (1, 1), (1, 1)), "reflect")
    inner = scores[:, 1:-1, 1:-1]
    every = np.arange(count)
    row, column = np.unravel_index(inner.reshape(count, -1).argmax(axis=1), inner.shape[1:])
    peak = inner[every, row, column]

    def between(before: Array, after: Array) -> Array:
        """The top of the parabola through the peak and its neighbours."""
        return np.asarray((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6))

    rows = row + between(scores[every, row, column + 1], scores[every, row + 2, column + 1])
    columns = column + between(scores[every, row + 1, column], scores[every, row + 1, column + 2])
    return np.column_stack([rows, columns]) - (np.array(inner.shape[1:]) - 1) / 2, peak

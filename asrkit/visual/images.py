"""Cutting windows out of grey frames, and finding a pattern in them.

A point is the complex number column + 1j * row, so that one product scales and turns it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asrkit.arrays import Array
from asrkit.jit import kernel


def middle(frames: Array) -> complex:
    """The point at the centre of (..., rows, columns)."""
    return complex(frames.shape[-1] - 1, frames.shape[-2] - 1) / 2


def points(shape: tuple[int, int]) -> Array:
    """Each pixel of a window as a point, measured from its centre."""
    down, across = (np.arange(size) - (size - 1) / 2 for size in shape)
    return np.asarray(across + 1j * down[:, None])


def windows(
    frames: Array, centres: Array | complex, shape: tuple[int, int], steps: Array | complex
) -> Array:
    """Resample a window from each frame: float32 (frames, *shape), from (frames, rows, columns).

    `steps` lead from a sample to the next in its row, so a complex one tilts the window. They and
    `centres` are in pixels, one for all frames or (frames,). Beyond an edge, the edge is repeated.
    """
    poses = np.empty((len(frames), 2), complex)
    poses[:, 0], poses[:, 1] = centres, steps
    samples = np.empty((len(frames), *shape), np.float32)
    _resample(np.ascontiguousarray(frames), poses, samples)
    return samples


@kernel
def _resample(frames: Array, poses: Array, samples: Array) -> None:
    """Average the pixels under a triangle that is as wide as a step, so as not to alias."""
    count, rows, columns = samples.shape
    bottom, right = frames.shape[1] - 1, frames.shape[2] - 1
    for n in range(count):
        frame, step = frames[n], poses[n, 1]
        reach = max(abs(step), 1.0)
        across = np.empty(int(2 * reach) + 2, np.float32)
        for i in range(rows):
            start = poses[n, 0] + step * complex((1 - columns) / 2, i + (1 - rows) / 2)
            for j in range(columns):
                x = min(max(start.real + j * step.real, 0.0), right)
                y = min(max(start.imag + j * step.imag, 0.0), bottom)
                left, top = max(int(x - reach + 1), 0), max(int(y - reach + 1), 0)
                width = min(int(x + reach), right) + 1 - left
                width_sum = np.float32(0)
                for k in range(width):
                    across[k] = reach - abs(left + k - x)
                    width_sum += across[k]
                total = height_sum = 0.0
                for row in range(top, min(int(y + reach), bottom) + 1):
                    line = np.float32(0)
                    for k in range(width):
                        line += across[k] * np.float32(frame[np.uint32(row), np.uint32(left + k)])
                    down = reach - abs(row - y)
                    total += down * float(line)
                    height_sum += down
                samples[n, i, j] = total / (width_sum * height_sum)


def symmetrised(images: Array) -> Array:
    """The geometric mean of grey images and their mirror images, which undoes side light."""
    return np.asarray(np.sqrt(images * images[..., ::-1]))


def smoothed(values: Array, times: Array, weights: Array, seconds: float) -> Array:
    """A weighted Gaussian average over time of (frames, ...); zero where nothing has weight."""
    near = np.exp(-(((times[:, None] - times) / seconds) ** 2) / 2) * weights
    return np.asarray(near / np.maximum(near.sum(axis=1, keepdims=True), 1e-6) @ values)


def blurred(images: Array, width: float) -> Array:
    """(..., rows, columns) under a Gaussian with that standard deviation in pixels, as float32."""

    def near(size: int) -> Array:
        weights = np.exp(-(((np.arange(size)[:, None] - np.arange(size)) / width) ** 2) / 2)
        weights[weights < 1e-6] = 0  # subnormal numbers are slow
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)

    return np.asarray(near(images.shape[-2]) @ images @ near(images.shape[-1]).T)


def correlations(images: Array, pattern: Array) -> Array:
    """A pattern's normalised correlation at each place within each image: (images, down, across).

    For so few places this is several times quicker than scikit-image's `match_template`.
    """
    images = images - images.mean(axis=(1, 2), keepdims=True)
    pattern = pattern - pattern.mean()
    down, across = (
        np.array([np.roll(np.arange(size) < part, i) for i in range(size - part + 1)], float)
        for size, part in zip(images.shape[1:], pattern.shape, strict=True)
    )
    sums, squares = (down @ x @ across.T for x in (images, images**2))
    energy = np.maximum(squares - sums**2 / pattern.size, 0) * (pattern**2).sum()
    # Each row of an image meets each row of the pattern; those that belong together are summed.
    rows = sliding_window_view(images, pattern.shape[1], axis=2).reshape(-1, pattern.shape[1])
    met = (rows @ pattern.T).reshape(len(images), -1, len(across), len(pattern))
    products = sum(met[:, i : i + len(down), :, i] for i in range(len(pattern)))
    return np.asarray(products / (np.sqrt(energy) + 1e-3))


def best_matches(images: Array, pattern: Array) -> tuple[Array, Array]:
    """Where a pattern fits each image best, and its normalised correlation there.

    Places, (images,), are points measured from the image's centre, to a fraction of a pixel.
    """
    count, inner = len(images), correlations(images, pattern)
    scores = np.pad(inner, ((0, 0), (1, 1), (1, 1)), "reflect")
    every = np.arange(count)
    row, column = np.unravel_index(inner.reshape(count, -1).argmax(axis=1), inner.shape[1:])
    peak = inner[every, row, column]

    def between(before: Array, after: Array) -> Array:
        """The top of the parabola through the peak and its neighbours."""
        return np.asarray((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6))

    rows = row + between(scores[every, row, column + 1], scores[every, row + 2, column + 1])
    columns = column + between(scores[every, row + 1, column], scores[every, row + 1, column + 2])
    return columns + 1j * rows - middle(inner), peak

"""Feature transforms that a model learns or carries: LDA of spliced frames, and deltas."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array, spliced
from asrkit.frontend.cepstrum import with_deltas

_RIDGE = 0.01  # of the mean within-class variance; neighbouring frames are nearly collinear


class Transform(NamedTuple):
    """An affine map of a frame and its neighbours, applied before the mixtures score it."""

    offsets: Array  # (taps,): the frames to splice, relative to the current one
    matrix: Array  # (taps * dims in + 1, dims out): the last row is the bias

    def __call__(self, frames: Array) -> Array:
        return np.asarray(spliced(frames, self.offsets) @ self.matrix[:-1] + self.matrix[-1])

    def then(self, affine: Array) -> Transform:
        """This followed by a map of single frames, (dims + 1, dims)."""
        matrix = self.matrix @ affine[:-1]
        matrix[-1] += affine[-1]
        return Transform(self.offsets, matrix)


def delta_transform(dims: int, order: int) -> Transform:
    """Appends deltas as `featurize` does."""
    offsets = np.arange(-2 * order, 2 * order + 1)
    taps = with_deltas(np.eye(len(offsets)), order)[2 * order].reshape(order + 1, -1).T
    matrix = np.pad(np.kron(taps, np.eye(dims)), ((0, 1), (0, 0)))
    return Transform(offsets, matrix.astype(np.float32))


@dataclass
class Scatter:
    """What LDA needs to know of labelled frames."""

    sums: Array  # (classes, dims + 1): of the frames, then of 1
    products: Array  # (dims, dims)

    @classmethod
    def of(cls, frames: Array, labels: Array, classes: int) -> Scatter:
        """From frames of shape (frames, dims) and their classes."""
        order = np.argsort(labels, kind="stable")
        seen, starts = np.unique(labels[order], return_index=True)
        sums = np.zeros((classes, frames.shape[1] + 1))
        sums[seen, :-1] = np.add.reduceat(frames[order], starts)
        sums[:, -1] = np.bincount(labels, minlength=classes)
        return cls(sums, (frames.T @ frames).astype(np.float64))

    def add(self, other: Scatter) -> Scatter:
        """Take in the other frames too, in place."""
        self.sums[:] += other.sums
        self.products[:] += other.products
        return self


def estimate_lda(
    parts: Iterable[Scatter], offsets: Array, dims: int, ridge: float = _RIDGE
) -> Transform:
    """The `dims` directions of spliced frames that best separate the classes, whitened."""
    from scipy.linalg import eigh

    scatter = reduce(Scatter.add, parts)
    sums, products = scatter.sums[scatter.sums[:, -1] > 0], scatter.products
    counts, total = sums[:, -1:], sums[:, -1].sum()
    means, mean = sums[:, :-1] / counts, sums[:, :-1].sum(axis=0) / total
    between = (means - mean).T @ ((means - mean) * counts) / total
    within = products / total - np.outer(mean, mean) - between
    within += (ridge * np.trace(within) / len(within) + 1e-6) * np.eye(len(within))
    directions = eigh(between, within)[1][:, ::-1][:, :dims]
    return Transform(offsets, np.vstack([directions, -mean @ directions]).astype(np.float32))

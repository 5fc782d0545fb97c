"""Diagonal Gaussian mixtures and their re-estimation."""

import math
from dataclasses import dataclass

import numpy as np

from asrkit.arrays import Array

_MIN_OCCUPANCY = 3.0  # frames; a Gaussian with fewer is dropped
_SPLIT_OFFSET = 0.2  # standard deviations


@dataclass(frozen=True)
class Mixtures:
    """Mixtures padded to one size: a Gaussian of weight 0 is unused."""

    weights: Array  # (mixtures, gaussians)
    means: Array  # (mixtures, gaussians, dims)
    variances: Array  # (mixtures, gaussians, dims)

    @classmethod
    def alike(cls, count: int, mean: Array, variance: Array) -> Mixtures:
        """Mixtures that all consist of the same one Gaussian."""
        return cls(np.ones((1, 1)), mean[None, None], variance[None, None]).take(
            np.zeros(count, int)
        )

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, indices: Array) -> Mixtures:
        """Copies of some of the mixtures."""
        return Mixtures(self.weights[indices], self.means[indices], self.variances[indices])

    def widened(self, gaussians: int) -> Mixtures:
        """A copy with room for at least this many Gaussians in each mixture."""
        extra = ((0, 0), (0, max(0, gaussians - self.weights.shape[1])), (0, 0))
        return Mixtures(
            np.pad(self.weights, extra[:2]),
            np.pad(self.means, extra),
            np.pad(self.variances, extra, constant_values=1),
        )

    def linear_form(self, centre: Array) -> Array:
        """Each used Gaussian's weighted log density as a row to multiply [x, x * x, 1] with.

        x is a frame minus `centre`, which keeps float32 from cancelling.
        Shape (used, 2 * dims + 1).
        """
        used = self.weights > 0
        means, precisions = self.means[used] - centre, 1 / self.variances[used]
        spread = (means**2 * precisions - np.log(precisions / (2 * math.pi))).sum(axis=1)
        constants = np.log(self.weights[used]) - spread / 2
        return np.column_stack([means * precisions, -precisions / 2, constants]).astype(np.float32)


def reestimate(
    mixtures: Mixtures, moments: Array, centre: Array, *, variance_floor: Array, smoothing: float
) -> Mixtures:
    """One EM update from each used Gaussian's summed [x, x * x, 1], x being frame minus `centre`.

    A variance is drawn towards the mixture's average by `smoothing` frames' worth and never falls
    below the floor. A mixture without data stays as it was, so nothing is ever divided by zero.
    """
    dims = len(centre)
    sums = np.zeros((*mixtures.weights.shape, 2 * dims + 1))
    sums[mixtures.weights > 0] = moments
    counts = sums[..., -1]
    heaviest = counts == counts.max(axis=1, keepdims=True)
    alive = (counts >= _MIN_OCCUPANCY) | (heaviest & (counts > 0))
    sums[~alive] = 0
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)
    occupancy = np.where(alive, counts, 1)[..., None]
    means = sums[..., :dims] / occupancy
    scatter = sums[..., dims:-1] - occupancy * means**2
    average = scatter.sum(axis=1, keepdims=True) / totals[..., None]
    variances = np.maximum(
        (scatter + smoothing * average) / (occupancy + smoothing), variance_floor
    )
    seen = alive.any(axis=1)
    return Mixtures(
        np.where(seen[:, None], counts / totals, mixtures.weights),
        np.where(seen[:, None, None], means + centre, mixtures.means),
        np.where(seen[:, None, None], variances, mixtures.variances),
    )


def split(mixtures: Mixtures, sizes: Array) -> Mixtures:
    """Halve the heaviest Gaussians until each mixture has at least its size, shape (mixtures,)."""
    grown = mixtures.widened(int(sizes.max()))
    weights, means, variances = grown.weights, grown.means, grown.variances
    rng = np.random.default_rng(0)
    while len(short := np.flatnonzero((weights > 0).sum(axis=1) < sizes)):
        parent = short, weights[short].argmax(axis=1)
        child = short, weights[short].argmin(axis=1)
        offset = _SPLIT_OFFSET * np.sqrt(variances[parent]) * rng.choice([-1, 1], means.shape[2])
        weights[parent] = weights[child] = weights[parent] / 2
        variances[child] = variances[parent]
        means[child] = means[parent] + offset
        means[parent] -= offset
    return grown

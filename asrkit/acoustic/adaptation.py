"""Speaker adaptation by fMLLR: the affine map of the features that a model likes best."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.emissions import blended_rows
from asrkit.acoustic.model import Model
from asrkit.arrays import Array
from asrkit.jit import kernel

PRIOR_FRAMES = 100.0  # of imagined speech that needs no adapting: a few words change little
PAUSE_WEIGHT = 0.1
_SWEEPS = 8
_BLOCK_FRAMES = 512


class Evidence(NamedTuple):
    """Sums over aligned frames. With z = [x - centre, 1], each row w of the map maximises

    frames * log|det| + w @ linear - w @ quadratic @ w / 2.
    """

    frames: float
    linear: Array  # (dims, dims + 1)
    quadratic: Array  # (dims, dims + 1, dims + 1)

    def plus(self, other: Evidence) -> Evidence:
        """The evidence of both."""
        return Evidence(*(a + b for a, b in zip(self, other, strict=True)))  # type: ignore[operator]


def estimate_map(model: Model, utterances: list[tuple[Array, Array, Array]]) -> Array | None:
    """One speaker's map, from each utterance's frames, those under the map so far, and states."""
    if not utterances:
        return None
    frames, current, states = map(np.concatenate, zip(*utterances, strict=True))
    weights = np.ones(len(model.state_mixture), np.float32)
    if model.silence is not None:
        weights[model.states_of([model.silence])] = PAUSE_WEIGHT
    return solve(model, gather(model, frames, current, states, weights[states]))


def gather(model: Model, frames: Array, current: Array, states: Array, weights: Array) -> Evidence:
    """The evidence of weighted `frames`, (frames, dims). `current` shares out the Gaussians."""
    dims, mixtures = frames.shape[1], model.state_mixture[states]
    order = np.argsort(mixtures, kind="stable")
    rows = blended_rows(model.scorer, current[order], mixtures[order]) * weights[order, None]
    centred = frames[order] - model.scorer.centre
    return _sums(centred, rows[:, :dims], -2 * rows[:, dims:-1], weights.sum())


def solve(model: Model, evidence: Evidence) -> Array:
    """The best map as (dims + 1, dims), its last row being the bias."""
    total, centre = evidence.plus(_prior(model)), model.scorer.centre
    rows = _solve(total.frames, total.linear, np.linalg.inv(total.quadratic))
    rows[:, -1] += centre - rows[:, :-1] @ centre
    return np.ascontiguousarray(rows.T, np.float32)


def adapted(frames: Array, affine: Array | None) -> Array:
    """Frames under a map, if there is one."""
    return frames if affine is None else frames @ affine[:-1] + affine[-1]


@lru_cache(maxsize=2)
def _prior(model: Model) -> Evidence:
    """The evidence of frames drawn from the model itself, for which no change is best."""
    rows, dims = model.scorer.rows, len(model.scorer.centre)
    weights = model.mixtures.weights[model.mixtures.weights > 0, None]
    precisions = -2 * rows[:, dims:-1]
    weighted = precisions * (PRIOR_FRAMES * weights / weights.sum()).astype(np.float32)
    means = rows[:, :dims] / precisions
    evidence = _sums(means, means * weighted, weighted, PRIOR_FRAMES)
    evidence.quadratic[:, range(dims), range(dims)] += weighted.T @ (1 / precisions)
    return evidence


def _sums(centred: Array, pulls: Array, precisions: Array, frames: float) -> Evidence:
    dims = centred.shape[1]
    extended = np.vstack([centred.T, np.ones(len(centred), np.float32)])
    upper = np.zeros(((dims + 1) * (dims + 2) // 2, dims))
    for start in range(0, len(centred), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        upper += _pair_products(extended[:, block].copy()) @ precisions[block]
    quadratic = np.empty((dims, dims + 1, dims + 1))
    i, j = np.triu_indices(dims + 1)
    quadratic[:, i, j] = quadratic[:, j, i] = upper.T
    return Evidence(float(frames), (extended @ pulls).T.astype(float, order="C"), quadratic)


@kernel
def _pair_products(rows: Array) -> Array:
    """Each row times itself and each later one."""
    products = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]), np.float32)
    pair = 0
    for i in range(len(rows)):
        for j in range(i, len(rows)):
            first, second, product = rows[i], rows[j], products[pair]
            for t in range(len(product)):
                product[t] = first[t] * second[t]
            pair += 1
    return products


@kernel
def _solve(count: float, linear: Array, inverses: Array) -> Array:
    """Gales's row-by-row ascent from the identity, keeping the inverse of the square part."""
    dims = len(linear)
    rows, inverse = np.zeros((dims, dims + 1)), np.zeros((dims, dims))
    for i in range(dims):
        rows[i, i] = inverse[i, i] = 1
    along, free = np.empty(dims + 1), np.empty(dims + 1)
    cofactors, change = np.zeros(dims + 1), np.empty(dims)
    for step in range(_SWEEPS * dims):
        i = step % dims
        for j in range(dims):
            cofactors[j], change[j] = inverse[j, i], 0
        a = b = 0.0
        for j in range(dims + 1):
            first = second = 0.0
            for k in range(dims + 1):
                first += inverses[i, j, k] * cofactors[k]
                second += inverses[i, j, k] * linear[i, k]
            along[j], free[j] = first, second
            a += cofactors[j] * first
            b += cofactors[j] * second
        # The root that keeps the determinant's sign.
        length = (np.sqrt(b * b + 4 * a * count) - b) / (2 * a)
        for j in range(dims + 1):
            moved = length * along[j] + free[j] - rows[i, j]
            rows[i, j] += moved
            for k in range(dims if j < dims else 0):
                change[k] += moved * inverse[j, k]
        for j in range(dims):
            share = cofactors[j] / (1 + change[i])
            for k in range(dims):
                inverse[j, k] -= share * change[k]
    return rows

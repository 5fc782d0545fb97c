"""Likelihoods of frames under Gaussian mixtures, and the statistics that train them.

A Gaussian's score is the product of a row of weights with [x, x * x, 1]. Frames run along the lanes
of a vector, so the log-sum-exp after it is as quick whatever the size of a mixture.
"""

from typing import NamedTuple

import numpy as np

from asrkit.acoustic.mixtures import Mixtures
from asrkit.arrays import Array
from asrkit.jit import inlined, kernel
from asrkit.simd import (
    LANES,
    Vector,
    exponent,
    filled,
    load,
    maximum,
    power_of_two,
    store,
    truncated,
)

_TILE = 2 * LANES  # frames that are scored together
_BLOCK_FRAMES = 384  # a multiple of that
_LN2 = np.log(2)


class Scorer(NamedTuple):
    """Mixtures packed for the kernels."""

    rows: Array  # (gaussians, 2 * dims + 1), from Mixtures.linear_form
    offsets: Array  # (mixtures + 1,): each mixture's first row
    centre: Array  # (dims,)


def pack(mixtures: Mixtures) -> Scorer:
    """Prepare mixtures for scoring."""
    used = mixtures.weights > 0
    centre = mixtures.means[used].mean(axis=0).astype(np.float32)
    offsets = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
    return Scorer(mixtures.linear_form(centre), offsets, centre)


@kernel
def log_likelihoods(scorer: Scorer, frames: Array, wanted: Array) -> Array:
    """log p(frame | mixture), (frames, wanted), for float32 `frames` of shape (frames, dims)."""
    result = np.empty((len(frames), len(wanted)), np.float32)
    offsets, count = scorer.offsets, 0
    gaussians = np.empty(len(wanted) * (offsets[1:] - offsets[:-1]).max(), np.int64)
    for mixture in wanted:
        for gaussian in range(offsets[mixture], offsets[mixture + 1]):
            gaussians[count] = gaussian
            count += 1
    scores = _table(count, _TILE)
    likelihoods = _table(len(wanted), _TILE)
    for start in range(0, len(frames), _TILE):
        tile = frames[start : start + _TILE]
        _score(scorer.rows, gaussians[:count], _terms(tile, scorer.centre), 0, scores)
        last = 0
        for column, mixture in enumerate(wanted):
            first, last = last, last + offsets[mixture + 1] - offsets[mixture]
            for t in range(0, _TILE, LANES):
                store(likelihoods, column, t, _log_sum_exp(scores, first, last, t))
        for t in range(len(tile)):
            for column in range(len(wanted)):
                result[start + t, column] = likelihoods[column, t]
    return result


@kernel
def accumulate(scorer: Scorer, frames: Array, order: Array, counts: Array) -> tuple[Array, float]:
    """Each Gaussian's posterior-weighted sum of [x, x * x, 1], and the total log-likelihood.

    `order` lists frame indices mixture by mixture, `counts[m]` of them for mixture m.
    """
    moments = np.zeros(scorer.rows.shape, np.float64)
    log_likelihood = 0.0
    taken = 0
    chosen = np.empty((_BLOCK_FRAMES, frames.shape[1]), np.float32)
    for mixture in range(len(counts)):
        first, last = scorer.offsets[mixture], scorer.offsets[mixture + 1]
        for done in range(0, counts[mixture], _BLOCK_FRAMES):
            count = min(_BLOCK_FRAMES, counts[mixture] - done)
            for t in range(count):
                frame, target = frames[order[taken + t]], chosen[t]
                for i in range(len(frame)):
                    target[i] = frame[i]
            taken += count
            terms = _terms(chosen[:count], scorer.centre)
            shares, likelihood = _posteriors(scorer.rows[first:last], terms, count)
            log_likelihood += likelihood
            sums = np.empty((last - first, len(terms)), np.float32)
            np.dot(shares, terms.T, sums)
            for gaussian in range(last - first):
                for i in range(len(terms)):
                    moments[first + gaussian, i] += sums[gaussian, i]
    return moments, log_likelihood


@kernel
def blended_rows(scorer: Scorer, frames: Array, mixtures: Array) -> Array:
    """For each frame, its mixture's rows weighted by their posteriors: (frames, 2 * dims + 1)."""
    blended = np.zeros((len(frames), scorer.rows.shape[1]), np.float32)
    start = 0
    for stop in range(1, len(frames) + 1):
        if stop == len(frames) or mixtures[stop] != mixtures[start]:
            rows = scorer.rows[
                scorer.offsets[mixtures[start]] : scorer.offsets[mixtures[start] + 1]
            ]
            shares, _ = _posteriors(rows, _terms(frames[start:stop], scorer.centre), stop - start)
            for t in range(start, stop):
                for gaussian in range(len(rows)):
                    share = shares[gaussian, t - start]
                    for i in range(rows.shape[1]):
                        blended[t, i] += share * rows[gaussian, i]
            start = stop
    return blended


@kernel
def _posteriors(rows: Array, terms: Array, count: int) -> tuple[Array, float]:
    """Each Gaussian's share of each column of `terms`, and the first `count`'s log-likelihood."""
    shares, likelihoods = _table(len(rows), terms.shape[1]), _table(1, terms.shape[1])
    gaussians = np.arange(len(rows))
    for t in range(0, terms.shape[1], _TILE):
        _score(rows, gaussians, terms, t, shares)
    for t in range(0, terms.shape[1], LANES):
        likelihood = _log_sum_exp(shares, 0, len(rows), t)
        store(likelihoods, 0, t, likelihood)
        for gaussian in range(len(rows)):
            store(shares, gaussian, t, _exp(load(shares, gaussian, t) - likelihood))
    log_likelihood = 0.0
    for t in range(count):
        log_likelihood += likelihoods[0, t]
    return shares, log_likelihood


@kernel
def _table(rows: int, columns: int) -> Array:
    """Empty float32 rows of whole vectors, none of which straddles two cache lines."""
    room = np.empty(rows * columns + LANES, np.float32)
    start = -(np.int64(room.ctypes.data) // 4) % LANES
    return room[start : start + rows * columns].reshape(rows, columns)


@kernel
def _terms(frames: Array, centre: Array) -> Array:
    """[x, x * x, 1] for x = frame - centre: (2 * dims + 1, frames), and zeros to fill a tile."""
    count, dims = frames.shape
    terms = _table(2 * dims + 1, count + -count % _TILE)
    for i in range(dims):
        for t in range(count):
            terms[i, t] = frames[t, i] - centre[i]
        for t in range(count, terms.shape[1]):
            terms[i, t] = 0
        for t in range(0, terms.shape[1], LANES):
            store(terms, dims + i, t, load(terms, i, t) * load(terms, i, t))
    for t in range(terms.shape[1]):
        terms[2 * dims, t] = 1 if t < count else 0
    return terms


@kernel
def _score(rows: Array, gaussians: Array, terms: Array, start: int, scores: Array) -> None:
    """`scores = rows[gaussians] @ terms`, for the tile of columns at `start`.

    Four Gaussians at a time make eight independent sums, which keeps the processor busy.
    """
    last, middle = len(gaussians) - 1, start + LANES
    for first in range(0, len(gaussians), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a, b = np.uint64(gaussians[first]), np.uint64(gaussians[second])
        c, d = np.uint64(gaussians[third]), np.uint64(gaussians[fourth])
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = filled(0)
        for i in range(np.uint64(len(terms))):
            early, late = load(terms, i, start), load(terms, i, middle)
            a0, a1 = a0 + rows[a, i] * early, a1 + rows[a, i] * late
            b0, b1 = b0 + rows[b, i] * early, b1 + rows[b, i] * late
            c0, c1 = c0 + rows[c, i] * early, c1 + rows[c, i] * late
            d0, d1 = d0 + rows[d, i] * early, d1 + rows[d, i] * late
        for row, early, late in (
            (first, a0, a1),
            (second, b0, b1),
            (third, c0, c1),
            (fourth, d0, d1),
        ):
            store(scores, row, start, early)
            store(scores, row, middle, late)


@inlined
def _log_sum_exp(scores: Array, first: int, last: int, start: int) -> Vector:
    """Over the rows from `first` to `last`, for the vector of columns at `start`."""
    best = load(scores, first, start)
    if last == first + 1:
        return best
    for row in range(first + 1, last):
        best = maximum(best, load(scores, row, start))
    total = filled(0)
    for row in range(first, last):
        total = total + _exp(load(scores, row, start) - best)
    return best + _log(total)


# Plain arithmetic on a float's exponent and mantissa; both are good to 1e-5.


@inlined
def _exp(x: Vector) -> Vector:
    """exp(x) for x <= 0, held above 1e-18 so that no slow subnormal numbers arise."""
    x = maximum(x, -40)
    twos = truncated(x * (1 / _LN2) - 0.5)
    r = x - twos * _LN2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    return series * power_of_two(twos)


@inlined
def _log(x: Vector) -> Vector:
    """log(x) for x > 0."""
    twos = exponent(x)
    mantissa = x * power_of_two(0 - twos)
    z = (mantissa - 1) / (mantissa + 1)
    w = z * z
    return twos * _LN2 + z * (2 + w * (2 / 3 + w * (2 / 5 + w * (2 / 7 + w * (2 / 9)))))

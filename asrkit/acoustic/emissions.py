"""Likelihoods of frames under Gaussian mixtures, and the statistics that train them.

All Gaussians are scored by one float32 matrix product. Frames run along the last axis, so that
the log-sum-exp after it vectorises whatever the size of a mixture.
"""

from typing import NamedTuple

import numpy as np

from asrkit.acoustic.mixtures import Mixtures
from asrkit.arrays import Array
from asrkit.jit import kernel

_BLOCK_FRAMES = 384
_BLOCK_GAUSSIANS = 192  # with the above, a block of scores fits the processor's cache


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
    offsets, width = scorer.offsets, scorer.rows.shape[1]
    room = _BLOCK_GAUSSIANS
    for mixture in wanted:
        room = max(room, offsets[mixture + 1] - offsets[mixture])
    rows = np.empty((room, width), np.float32)
    for start in range(0, len(frames), _BLOCK_FRAMES):
        terms = _terms(frames[start : start + _BLOCK_FRAMES], scorer.centre)
        count = terms.shape[1]
        scores = np.empty((room, count), np.float32)
        likelihood, total = np.empty(count, np.float32), np.empty(count, np.float32)
        done = 0
        while done < len(wanted):
            stop, filled = done, 0
            while stop < len(wanted):
                first, last = offsets[wanted[stop]], offsets[wanted[stop] + 1]
                if filled + last - first > room:
                    break
                for gaussian in range(first, last):
                    row, target = scorer.rows[gaussian], rows[filled]
                    for i in range(width):
                        target[i] = row[i]
                    filled += 1
                stop += 1
            np.dot(rows[:filled], terms, scores[:filled])
            filled = 0
            for column in range(done, stop):
                size = offsets[wanted[column] + 1] - offsets[wanted[column]]
                _log_sum_exp(scores[filled : filled + size], likelihood, total)
                filled += size
                for t in range(count):
                    result[start + t, column] = likelihood[t]
            done = stop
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
            shares, likelihood = _posteriors(scorer.rows[first:last], terms)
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
    blended = np.empty((len(frames), scorer.rows.shape[1]), np.float32)
    start = 0
    for stop in range(1, len(frames) + 1):
        if stop == len(frames) or mixtures[stop] != mixtures[start]:
            rows = scorer.rows[
                scorer.offsets[mixtures[start]] : scorer.offsets[mixtures[start] + 1]
            ]
            shares, _ = _posteriors(rows, _terms(frames[start:stop], scorer.centre))
            np.dot(shares.T, rows, blended[start:stop])
            start = stop
    return blended


@kernel
def _posteriors(rows: Array, terms: Array) -> tuple[Array, float]:
    """Each Gaussian's share of each frame, (gaussians, frames), and the total log-likelihood."""
    count = terms.shape[1]
    shares = np.empty((len(rows), count), np.float32)
    np.dot(rows, terms, shares)
    likelihood, total = np.empty(count, np.float32), np.empty(count, np.float32)
    _log_sum_exp(shares, likelihood, total)
    log_likelihood = 0.0
    for t in range(count):
        log_likelihood += likelihood[t]
    for gaussian in range(len(rows)):
        for t in range(count):
            shares[gaussian, t] /= total[t]
    return shares, log_likelihood


@kernel
def _terms(frames: Array, centre: Array) -> Array:
    """[x, x * x, 1] for x = frame - centre: (2 * dims + 1, frames)."""
    count, dims = frames.shape
    terms = np.empty((2 * dims + 1, count), np.float32)
    for i in range(dims):
        linear, square = terms[i], terms[dims + i]
        for t in range(count):
            linear[t] = frames[t, i] - centre[i]
        for t in range(count):
            square[t] = linear[t] * linear[t]
    for t in range(count):
        terms[2 * dims, t] = 1
    return terms


@kernel
def _log_sum_exp(scores: Array, result: Array, total: Array) -> None:
    """Reduce (gaussians, frames) into `result`. Afterwards scores / total are the posteriors."""
    for t in range(len(result)):
        result[t] = scores[0, t]
        total[t] = 0
    # Four rows at a time, since a loop over so few frames costs as much to start as to run.
    last = len(scores) - 1
    for first in range(0, last, 4):
        a, b = scores[first + 1], scores[min(first + 2, last)]
        c, d = scores[min(first + 3, last)], scores[min(first + 4, last)]
        for t in range(len(result)):
            result[t] = max(result[t], max(a[t], b[t]), max(c[t], d[t]))
    for gaussian in range(len(scores)):
        row = scores[gaussian]
        for t in range(len(result)):
            row[t] = _exp(row[t] - result[t])
            total[t] += row[t]
    for t in range(len(result)):
        result[t] += _log(total[t])


# numba calls the C library for exp and log one number at a time. These versions are plain
# arithmetic on a float's exponent and mantissa, so they vectorise; both are good to 1e-5.
_F = np.float32
_LN2 = _F(np.log(2))


@kernel
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, held above 1e-18 so that no slow subnormal numbers arise."""
    x = max(x, _F(-40))
    twos = np.int32(x / _LN2 - _F(0.5))
    r = x - _F(twos) * _LN2
    series = _F(1) + r * (
        _F(1) + r * (_F(1 / 2) + r * (_F(1 / 6) + r * (_F(1 / 24) + r / _F(120))))
    )
    return _F(series * np.int32((twos + 127) << 23).view(np.float32))


@kernel
def _log(x: np.float32) -> np.float32:
    """log(x) for x > 0."""
    bits = _F(x).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    z = (mantissa - _F(1)) / (mantissa + _F(1))
    w = z * z
    series = _F(2) + w * (_F(2 / 3) + w * (_F(2 / 5) + w * (_F(2 / 7) + w * _F(2 / 9))))
    return _F(_F(np.int32((bits >> 23) - 127)) * _LN2 + z * series)

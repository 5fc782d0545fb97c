"""Covariance-based reconstruction of the cells that noise dominates.

Spectra are log-mel and masks run from 0 to 1, both of shape (frames, bands). Cells with a mask
of 0.5 or more are kept as they are, and no cell ends above what was observed.
"""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asrkit.arrays import Array
from asrkit.frontend.prior import Prior, speech_level

RELIABLE = 0.5
_TABLE_REACH, _TABLE_STEPS = 32, 512  # standard deviations either way; entries in each
_SWEEP_BLOCK = 32_768  # frames in one step; more would fall out of the processor's cache
_SOLVE_BLOCK = 512
_OVERSHOOT = 1.8  # successive over-relaxation: the same fixed point in a third of the sweeps


def joint_bound(
    logmels: list[Array], masks: list[Array], prior: Prior, *, span: int, sweeps: int
) -> list[Array]:
    """Estimate all unreliable cells together, each knowing that the others are bounded too.

    A sweep sets each cell in turn to the mean of its Gaussian given all cells within `span`
    frames, truncated at the observation. The utterances are laid end to end, so that one step
    updates a band in thousands of frames.
    """
    # Around each utterance lie `span` frames that are unknown and unbounded, so that its edges
    # are not drawn to the mean, and `span` fixed ones that part it from the next. Every start
    # is a multiple of the stride, so that an utterance's result does not depend on the others.
    stride, bands = span + 1, len(prior.mean)
    slots = [stride * math.ceil((len(logmel) + 3 * span) / stride) for logmel in logmels]
    starts = np.cumsum([2 * stride, *slots])
    values = np.zeros((bands, starts[-1]), np.float32)
    unknown = np.zeros(values.shape, bool)
    bounds = np.full(values.shape, _TABLE_REACH, np.float32)
    centres = [(prior.mean + speech_level(logmel)).astype(np.float32) for logmel in logmels]
    for logmel, mask, centre, start in zip(logmels, masks, centres, starts, strict=False):
        stop = start + len(logmel)
        values[:, start:stop] = bounds[:, start:stop] = (logmel - centre).T
        unknown[:, start - span : stop + span] = True
        unknown[:, start:stop] = mask.T < RELIABLE

    _sweep(values, bounds, unknown, prior.precision(span), sweeps)
    return [
        _merged(logmel, mask, values[:, start : start + len(logmel)].T + centre)
        for logmel, mask, centre, start in zip(logmels, masks, centres, starts, strict=False)
    ]


def _sweep(values: Array, bounds: Array, unknown: Array, precision: Array, sweeps: int) -> None:
    """Update `values`, (bands, frames), in place. Frames more than the span apart go together."""
    span, bands, frames = len(precision) - 1, *values.shape
    # In units of each band's conditional deviation, the conditional mean is `pull` @ neighbours.
    scale = np.sqrt(np.diag(precision[0])).astype(np.float32)[:, None]
    blocks = [*precision[:0:-1].transpose(0, 2, 1), *precision]
    pulls = [(-block / scale / scale.T).astype(np.float32) for block in blocks]
    np.fill_diagonal(pulls[span], 0)
    values *= scale
    bounds *= scale
    stride = span + 1
    groups = [
        (block + phase, min(block + _SWEEP_BLOCK * stride, frames - span))
        for phase in range(stride)
        for block in range(stride, frames - span, _SWEEP_BLOCK * stride)
    ]
    limits = [
        (
            bounds[:, first:stop:stride].copy(),
            unknown[:, first:stop:stride] * np.float32(_OVERSHOOT),
        )
        for first, stop in groups
    ]
    for _ in range(sweeps):
        for (first, stop), (bound, free) in zip(groups, limits, strict=True):
            cells = np.ascontiguousarray(values[:, first:stop:stride])
            context = np.zeros_like(cells)
            for lag in (*range(-span, 0), *range(1, span + 1)):
                neighbours = values[:, first + lag : stop + lag : stride]
                context += pulls[span + lag] @ np.ascontiguousarray(neighbours)
            for band in range(bands):
                mean = pulls[span][band] @ cells
                mean += context[band]
                step = truncated_mean(mean, bound[band])
                step -= cells[band]
                step *= free[band]
                cells[band] += step
            values[:, first:stop:stride] = cells
    values /= scale


def truncated_mean(mean: Array, bound: Array) -> Array:
    """E[x | x <= bound] for Gaussians of unit variance, to within 0.001."""
    index = bound - mean
    index *= _TABLE_STEPS
    index += _TABLE_REACH * _TABLE_STEPS + 0.5
    estimate = np.minimum(mean, bound)
    estimate -= _shortfalls().take(index.astype(np.intp), mode="clip")
    return np.asarray(estimate)


@cache
def _shortfalls() -> Array:
    """How far a truncated mean lies below the lesser of mean and bound, by bound - mean."""
    gap = np.arange(-_TABLE_REACH * _TABLE_STEPS, _TABLE_REACH * _TABLE_STEPS + 1) / _TABLE_STEPS
    below = np.array([math.erfc(x) for x in (-gap / math.sqrt(2)).tolist()]) / 2
    density = np.exp(-(gap**2) / 2) / math.sqrt(2 * math.pi)
    return np.asarray(density / below + np.minimum(gap, 0), np.float32)


def solve_and_clip(
    logmels: list[Array],
    masks: list[Array],
    prior: Prior,
    *,
    span: int,
    neighbours: int,
    min_correlation: float = 0.5,
) -> list[Array]:
    """Mohammadnejad et al.'s method: regress each frame on its reliable neighbours, then clip.

    A neighbour is a reliable cell within `span` frames whose correlation with one of the frame's
    unreliable cells reaches `min_correlation`. The `neighbours` best correlated ones are used.
    """
    bands = len(prior.mean)
    covariance = prior.window_covariance(2 * span + 1)
    deviation = np.sqrt(np.diag(covariance))
    middle = slice(span * bands, (span + 1) * bands)
    correlation = (covariance / np.outer(deviation, deviation))[middle].astype(np.float32)

    def windows(cells: Array) -> Array:
        padded = np.pad(cells, ((span, span), (0, 0))).ravel()
        return sliding_window_view(padded, len(covariance))[::bands]

    def regress(observed: Array, reliable: Array) -> Array:
        closeness = np.where(reliable[:, middle, None], -1, correlation).max(axis=1)
        closeness[~reliable] = -np.inf
        count = min(neighbours, int((closeness >= min_correlation).sum(axis=1).max()))
        chosen = np.argsort(-closeness, axis=1, kind="stable")[:, :count]
        # Frames with fewer neighbours are padded with independent dummies, for one stacked solve.
        real = np.take_along_axis(closeness, chosen, 1) >= min_correlation
        systems = covariance[chosen[:, :, None], chosen[:, None, :]]
        systems = np.where(real[:, :, None] & real[:, None, :], systems, np.eye(count))
        evidence = np.take_along_axis(observed, chosen, 1) * real
        weights = np.linalg.solve(systems, evidence[..., None])
        return np.asarray((weights.transpose(0, 2, 1) @ covariance[:, middle][chosen])[:, 0])

    restored = []
    for logmel, mask in zip(logmels, masks, strict=True):
        centre = prior.mean + speech_level(logmel)
        observed, reliable = windows(logmel - centre), windows(mask >= RELIABLE)
        estimate = [
            regress(observed[i : i + _SOLVE_BLOCK], reliable[i : i + _SOLVE_BLOCK])
            for i in range(0, len(logmel), _SOLVE_BLOCK)
        ]
        restored.append(_merged(logmel, mask, np.concatenate(estimate) + centre))
    return restored


def _merged(logmel: Array, mask: Array, estimate: Array) -> Array:
    return np.where(mask >= RELIABLE, logmel, np.minimum(estimate, logmel)).astype(np.float32)

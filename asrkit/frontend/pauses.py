"""Cutting a long recording at its pauses."""

import math
from itertools import pairwise

import numpy as np

from asrkit.arrays import Array, true_runs

MIN_PAUSE = 0.5  # seconds
MAX_PIECE = 30.0  # seconds
_BLOCK_RATE = 100  # levels a second
_SMOOTHING_BLOCKS = 7
_STRETCH_BLOCKS = 3000  # the background and the speech level are judged afresh this often
_RANGE = 45.0  # dB under the loudest sound, below which all is silence
_SPEECH_SHARE, _LEAST_RISE = 0.25, 1.5  # of the way up from the background; and dB at least
_MARGIN_BLOCKS = 15


def speech_spans(audio: Array, rate: int, min_pause: float = MIN_PAUSE) -> list[slice]:
    """The stretches of sound between pauses of `min_pause` seconds or more, in samples.

    Each keeps a little of its pauses. One over MAX_PIECE seconds is cut where it is quietest.
    """
    size = max(1, round(rate / _BLOCK_RATE))
    if (count := len(audio) // size) < _SMOOTHING_BLOCKS:
        return [slice(0, len(audio))]
    stretches = np.array_split(
        audio[: count * size].reshape(count, size), math.ceil(count / _STRETCH_BLOCKS)
    )
    power = np.concatenate([blocks.var(axis=1) for blocks in stretches])
    smoothed = np.convolve(power, np.ones(_SMOOTHING_BLOCKS) / _SMOOTHING_BLOCKS, "same")
    level = 10 * np.log10(smoothed + 1e-20)
    loud = np.concatenate([x > _threshold(x) for x in np.array_split(level, len(stretches))])
    if not len(runs := true_runs(loud)):
        return []
    apart = runs[1:, 0] - runs[:-1, 1] >= min_pause * _BLOCK_RATE - _SMOOTHING_BLOCKS
    margin = min(_MARGIN_BLOCKS, max(0, int(min_pause * _BLOCK_RATE - _SMOOTHING_BLOCKS) // 2))
    starts = np.maximum(runs[np.append(True, apart), 0] - margin, 0)
    stops = np.minimum(runs[np.append(apart, True), 1] + margin, count)
    return [
        slice(start * size, stop * size)
        for run in zip(starts.tolist(), stops.tolist(), strict=True)
        for start, stop in pairwise(_cuts(level, *run))
    ]


def _threshold(level: Array) -> float:
    background = max(np.percentile(level, 3), level.max() - _RANGE)
    return float(background + max(_LEAST_RISE, _SPEECH_SHARE * (level.max() - background)))


def _cuts(level: Array, start: int, stop: int) -> list[int]:
    longest, cuts = int(MAX_PIECE * _BLOCK_RATE), [start]
    while stop - cuts[-1] > longest:
        earliest = cuts[-1] + longest // 3
        latest = min(cuts[-1] + longest, stop - longest // 3)
        cuts.append(earliest + int(level[earliest:latest].argmin()))
    return [*cuts, stop]

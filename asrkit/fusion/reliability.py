"""Blind estimates of the SNR, from each frame's level in dB: shape (frames,).

The two Kalman trackers are our readings of the methods that the fusion paper compares itself
with. It names them and does not define them.
"""

import numpy as np

from asrkit.arrays import Array

_BLOCK_SECONDS = 0.2
_NOISE_PERCENTILE = 25
_FLOOR_VARIANCE = 2.0  # dB squared, of a block's quiet level as a measurement of the noise
_MIN_SNR = -30.0


def percentile_snr(levels: Array, frame_rate: float) -> float:
    """The SNR in dB if the noise is the 25th percentile of the power over 200 ms."""
    power, _ = _blocks(levels, frame_rate)
    return _snr(power, 10 * np.log10(np.percentile(power, _NOISE_PERCENTILE)))


def imm_snr(levels: Array, frame_rate: float) -> float:
    """The SNR in dB under a noise level that two interacting Kalman filters track.

    One expects steady noise and the other jumps; they are mixed by how well each predicts.
    """
    power, floors = _blocks(levels, frame_rate)
    drift, switching = np.array([0.1, 50.0]), np.array([[0.9, 0.1], [0.3, 0.7]])
    mean, variance, belief = np.full(2, floors[0]), np.full(2, _FLOOR_VARIANCE), np.full(2, 0.5)
    track = []
    for floor in floors:
        prior = belief @ switching
        shares = belief[:, None] * switching / prior  # (from, to)
        mixed = mean @ shares
        variance = (shares * (variance[:, None] + (mean[:, None] - mixed) ** 2)).sum(axis=0) + drift
        spread, surprise = variance + _FLOOR_VARIANCE, floor - mixed
        mean, variance = mixed + variance / spread * surprise, variance * _FLOOR_VARIANCE / spread
        evidence = np.log(prior) - (surprise**2 / spread + np.log(spread)) / 2
        belief = np.exp(evidence - np.logaddexp.reduce(evidence))
        track.append(belief @ mean)
    return _snr(power, np.array(track))


def csmaf_snr(levels: Array, frame_rate: float) -> float:
    """The SNR in dB under a noise level that one adaptive Kalman filter tracks.

    Its state is level, rate and acceleration. As in the current statistical model, the process
    noise follows the gap between the present acceleration and the largest one expected.
    """
    power, floors = _blocks(levels, frame_rate)
    largest = 1.0  # dB per block squared
    motion, push = np.array([[1, 1, 0.5], [0, 1, 1], [0, 0, 0.5]]), np.array([1 / 6, 1 / 2, 1])
    state, covariance = np.array([floors[0], 0, 0]), np.diag([_FLOOR_VARIANCE, 1, 1])
    track = []
    for floor in floors:
        process = (4 - np.pi) / np.pi * (largest - min(abs(state[2]), 0.9 * largest)) ** 2
        state, covariance = (
            motion @ state,
            motion @ covariance @ motion.T + process * np.outer(push, push),
        )
        gain = covariance[0] / (covariance[0, 0] + _FLOOR_VARIANCE)
        state, covariance = (
            state + gain * (floor - state[0]),
            covariance - np.outer(gain, covariance[0]),
        )
        track.append(state[0])
    return _snr(power, np.array(track))


def _blocks(levels: Array, frame_rate: float) -> tuple[Array, Array]:
    """Each 200 ms block's mean power, and the level of its quietest frames in dB."""
    size = min(len(levels), max(1, round(_BLOCK_SECONDS * frame_rate)))
    blocks = levels[: len(levels) // size * size].reshape(-1, size).astype(float)
    return (10 ** (blocks / 10)).mean(axis=1), np.sort(blocks, axis=1)[:, size // 10]


def _snr(power: Array, noise_level: Array) -> float:
    """How far the blocks' power lies above the noise under them, in dB."""
    excess = np.mean(power / 10 ** (noise_level / 10)) - 1
    return float(10 * np.log10(max(excess, 10 ** (_MIN_SNR / 10))))

"""Estimating the noise under speech. Spectra are log-mel, shape (frames, bands)."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from asrkit.arrays import Array

_BLOCK_SECONDS = 0.1
_SMOOTHING_RADIUS = 0.03  # seconds
_LEAST_RISE = 0.23  # nats, or 1 dB, by which steady noise alone varies
_SNR_RANGE = (-30.0, 80.0)  # dB


def pause_start(logmel: Array, frames: int) -> int:
    """Where a pause of that many frames starts: at 0, unless the recording opens with sound.

    It does so if its first frames are nearer in level to its loudest stretch than to its quietest,
    which is then taken for the pause.
    """
    if len(logmel) <= frames:
        return 0
    sums = np.cumsum(np.append(0.0, logmel @ np.ones(logmel.shape[1], np.float32)))
    levels = (sums[frames:] - sums[:-frames]) / (frames * logmel.shape[1])
    opens_with_sound = levels[0] - levels.min() > max(_LEAST_RISE, levels.max() - levels[0])
    return int(levels.argmin()) if opens_with_sound else 0


def recursive_noise(
    logmels: list[Array],
    *,
    first_frames: int = 10,
    smoothing: float = 0.95,
    threshold: float = 2.0,
    pauses: list[int] | None = None,
) -> list[Array]:
    """Mohammadnejad et al.'s recursive average, which starts from a leading pause.

    While Y(m) < threshold * N(m-1), N(m) = smoothing * N(m-1) + (1 - smoothing) * Y(m);
    otherwise N holds. Utterances advance together, so each frame is one step for all of them.
    `pauses` has the frame at which each one's pause starts, if that is not the first.
    """
    order = np.argsort([-len(logmel) for logmel in logmels], kind="stable")
    lengths = np.array([len(logmels[i]) for i in order])
    # Frame-major: all first frames, then the second frames of those that have one, and so on.
    running = np.searchsorted(-lengths, -np.arange(lengths[0]))
    starts = np.cumsum(running) - running
    power = np.empty((lengths.sum(), logmels[0].shape[1]), np.float32)
    for rank, i in enumerate(order):
        power[starts[: lengths[rank]] + rank] = np.exp(logmels[i])
    pauses = pauses or [0] * len(logmels)
    noise = np.array([np.exp(logmels[i][pauses[i] :][:first_frames]).mean(axis=0) for i in order])
    for start, count in zip(starts.tolist(), running.tolist(), strict=True):
        frame, noise = power[start : start + count], noise[:count]
        noise += (1 - smoothing) * (frame - noise) * (frame < threshold * noise)
        frame[:] = noise
    estimates = np.log(power)
    return [estimates[starts[: lengths[rank]] + rank] for rank in np.argsort(order)]


def tracked_noise(
    logmel: Array, *, frame_rate: float, reach: float = 1.5, threshold: float = 3.0
) -> Array:
    """An estimate that needs no leading pause: the local mean of each band's quiet cells.

    A cell is quiet if its power, smoothed over 70 ms, is under `threshold` times the band's
    least within `reach` seconds either way. The estimate moves every tenth of a second.
    """
    frames, bands = logmel.shape
    block = max(1, round(_BLOCK_SECONDS * frame_rate))
    blocks, radius = math.ceil(frames / block), max(1, round(reach / _BLOCK_SECONDS))
    power = np.pad(np.exp(logmel), ((0, blocks * block - frames), (0, 0)), "symmetric")
    smoothed = _neighbourhood(power, round(_SMOOTHING_RADIUS * frame_rate), "reflect").mean(axis=0)
    power, smoothed = (x.reshape(blocks, block, bands) for x in (power, smoothed))
    floor = _neighbourhood(smoothed.min(axis=1), radius, "edge").min(axis=0)
    quiet = (smoothed < threshold * floor[:, None]).astype(np.float32)
    taper = np.hanning(2 * radius + 3)[1:-1].astype(np.float32)
    total, count = (
        np.einsum("n,nbk->bk", taper, _neighbourhood(cells.sum(axis=1), radius, "constant"))
        for cells in (power * quiet, quiet)
    )
    # The floor itself counts for a little, in case no cell nearby is quiet.
    noise = np.log((total + 0.01 * floor) / (count + 0.01))
    return np.repeat(noise, block, axis=0)[:frames]


def _neighbourhood(rows: Array, radius: int, mode: Any) -> Array:
    """`rows` shifted by each lag up to `radius` either way, as a view: (lags, rows, bands)."""
    padded = np.pad(rows, ((radius, radius), (0, 0)), mode)
    strides = padded.strides[0], *padded.strides
    return as_strided(padded, (2 * radius + 1, *rows.shape), strides, writeable=False)


def blind_snr(levels: Array, noise_levels: Array) -> float:
    """An utterance's SNR in dB, from the level of each frame and of its estimated noise, in dB."""
    total, background = (np.mean(10 ** (x.astype(float) / 10)) for x in (levels, noise_levels))
    ratio = max(total / background - 1, 10 ** (_SNR_RANGE[0] / 10))
    return min(float(10 * np.log10(ratio)), _SNR_RANGE[1])

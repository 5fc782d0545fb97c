"""Estimating the noise under speech. Spectra are log-mel, shape (frames, bands)."""

import numpy as np

from asrkit.arrays import Array

_SNR_RANGE = (-30.0, 80.0)  # dB


def recursive_noise(
    logmels: list[Array], *, first_frames: int = 10, smoothing: float = 0.95, threshold: float = 2.0
) -> list[Array]:
    """The paper's estimate: start from a leading pause, and follow cells that stay near it.

    While Y(m) < threshold * N(m-1), N(m) = smoothing * N(m-1) + (1 - smoothing) * Y(m);
    otherwise N holds. Utterances advance together, so each frame is one step for all of them.
    """
    order = np.argsort([-len(logmel) for logmel in logmels], kind="stable")
    lengths = np.array([len(logmels[i]) for i in order])
    # Frame-major: all first frames, then the second frames of those that have one, and so on.
    running = np.searchsorted(-lengths, -np.arange(lengths[0]))
    starts = np.cumsum(running) - running
    power = np.empty((lengths.sum(), logmels[0].shape[1]), np.float32)
    for rank, i in enumerate(order):
        power[starts[: lengths[rank]] + rank] = np.exp(logmels[i])
    noise = np.array([np.exp(logmels[i][:first_frames]).mean(axis=0) for i in order])
    for start, count in zip(starts.tolist(), running.tolist(), strict=True):
        frame, noise = power[start : start + count], noise[:count]
        noise += (1 - smoothing) * (frame - noise) * (frame < threshold * noise)
        frame[:] = noise
    estimates = np.log(power)
    return [estimates[starts[: lengths[rank]] + rank] for rank in np.argsort(order)]


def blind_snr(logmel: Array, noise: Array, emphasis: Array) -> float:
    """The utterance's SNR in dB, judged from its spectrum and noise estimate alone.

    `emphasis`, shape (bands,), is the power gain that pre-emphasis gave each band.
    """
    total, background = (np.exp(x).mean(axis=0) @ (1 / emphasis) for x in (logmel, noise))
    ratio = max(total / background - 1, 10 ** (_SNR_RANGE[0] / 10))
    return min(float(10 * np.log10(ratio)), _SNR_RANGE[1])

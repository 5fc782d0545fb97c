"""Which time-frequency cells speech dominates.

Spectra are log-mel, shape (frames, bands). A mask has that shape: 1 reliable, 0 not.
"""

import math
from collections.abc import Callable

import numpy as np

from asrkit.arrays import Array
from asrkit.frontend.prior import speech_level

NATS_PER_DB = math.log(10) / 10
QUIET_MARGIN = 30.0  # dB


def negative_energy_mask(logmel: Array, noise: Array) -> Array:
    """Reliable where subtracting the noise leaves any power: Y > N."""
    return (logmel > noise).astype(np.float32)


def snr_mask(logmel: Array, noise: Array, *, threshold: float = 0.0, floor: float = 0.01) -> Array:
    """Reliable where the speech estimate max(Y - N, floor * Y) is `threshold` dB over N or more."""
    ratio = np.exp(logmel - noise)
    speech_to_noise = np.maximum(ratio - 1, floor * ratio)
    return np.asarray(speech_to_noise >= 10 ** (threshold / 10), np.float32)


def combined_mask(
    logmel: Array, noise: Array, *, threshold: float = 0.0, floor: float = 0.01
) -> Array:
    """Reliable where both the negative-energy and the SNR rule say so."""
    by_snr = snr_mask(logmel, noise, threshold=threshold, floor=floor)
    return np.asarray(by_snr * negative_energy_mask(logmel, noise))


def quiet_frames(logmel: Array, noise: Array, *, margin: float) -> Array:
    """Whether a frame's noise lies `margin` dB or more under the speech level: (frames,).

    Such noise is the background of a clean recording, which the recogniser knows as it is.
    """
    noise_level = np.log(np.exp(noise) @ np.ones(noise.shape[1], np.float32))
    return np.asarray(noise_level <= speech_level(logmel) - margin * NATS_PER_DB)


def blind_mask(
    logmel: Array,
    noise: Array,
    rule: Callable[..., Array] = combined_mask,
    *,
    quiet_margin: float = QUIET_MARGIN,
    **settings: float,
) -> Array:
    """A rule's mask, with the `quiet_frames` left whole."""
    mask = rule(logmel, noise, **settings)
    mask[quiet_frames(logmel, noise, margin=quiet_margin)] = 1
    return mask


def oracle_mask(logmel: Array, clean: Array, *, threshold: float = 0.0) -> Array:
    """Reliable where the true speech power X is `threshold` dB over the rest, Y - X, or more."""
    margin = math.log1p(10 ** (-threshold / 10))
    return np.asarray(logmel - clean <= margin, np.float32)

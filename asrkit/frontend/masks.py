"""Which time-frequency cells speech dominates.

Spectra are log-mel, shape (frames, bands). A mask has that shape: 1 reliable, 0 not.
"""

import math

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import speech_level

NATS_PER_DB = math.log(10) / 10
QUIET_MARGIN = 30.0  # dB
SUBTRACTION_FLOOR = 0.01  # the share of a cell's power that subtraction always leaves


def check_spectra(*spectra: Array) -> None:
    """Refuse arrays that are not finite, or not all of one shape (frames, bands)."""
    shapes = [np.shape(spectrum) for spectrum in spectra]
    if len(set(shapes)) > 1 or len(shapes[0]) != 2 or 0 in shapes[0]:
        found = " and ".join(map(str, shapes))
        raise AsrkitError(f"the spectra have the shape {found}. Give all as (frames, bands).")
    if any(np.asarray(spectrum).dtype.kind not in "biuf" for spectrum in spectra):
        raise AsrkitError("the spectra are not real numbers. Give log-mel, as `log_mel` does.")
    if not all(np.isfinite(spectrum).all() for spectrum in spectra):
        raise AsrkitError("the spectra hold NaN or infinity. Compute them again.")


def negative_energy_mask(
    logmel: Array, noise: Array, *, quiet_margin: float = QUIET_MARGIN
) -> Array:
    """Reliable where subtracting the noise leaves any power, Y > N, and in `quiet_frames`."""
    quiet = quiet_frames(logmel, noise, margin=quiet_margin)
    return np.asarray((logmel > noise) | quiet[:, None], np.float32)


def snr_mask(
    logmel: Array,
    noise: Array,
    *,
    threshold: float = 0.0,
    floor: float = SUBTRACTION_FLOOR,
    quiet_margin: float = QUIET_MARGIN,
) -> Array:
    """Reliable where max(Y - N, floor * Y) is `threshold` dB over N, and in `quiet_frames`."""
    quiet = quiet_frames(logmel, noise, margin=quiet_margin)
    return np.asarray(_over_noise(logmel, noise, threshold, floor) | quiet[:, None], np.float32)


def combined_mask(
    logmel: Array,
    noise: Array,
    *,
    threshold: float = 0.0,
    floor: float = SUBTRACTION_FLOOR,
    quiet_margin: float = QUIET_MARGIN,
) -> Array:
    """Reliable where both the negative-energy and the SNR rule say so: `asrkit mask`'s default."""
    quiet = quiet_frames(logmel, noise, margin=quiet_margin)
    by_both = _over_noise(logmel, noise, threshold, floor) & (logmel > noise)
    return np.asarray(by_both | quiet[:, None], np.float32)


def _over_noise(logmel: Array, noise: Array, threshold: float, floor: float) -> Array:
    ratio = np.exp(logmel - noise)
    return np.asarray(np.maximum(ratio - 1, floor * ratio) >= 10 ** (threshold / 10))


def quiet_frames(logmel: Array, noise: Array, *, margin: float) -> Array:
    """Whether a frame's noise lies `margin` dB or more under the speech level: (frames,).

    Such noise is the background of a clean recording, which the recogniser knows as it is.
    """
    check_spectra(logmel, noise)
    noise_level = np.log(np.exp(noise) @ np.ones(noise.shape[1], np.float32))
    return np.asarray(noise_level <= speech_level(logmel) - margin * NATS_PER_DB)


def oracle_mask(logmel: Array, clean: Array, *, threshold: float = 0.0) -> Array:
    """Reliable where the true speech power X is `threshold` dB over the rest, Y - X, or more."""
    margin = math.log1p(10 ** (-threshold / 10))
    return np.asarray(logmel - clean <= margin, np.float32)

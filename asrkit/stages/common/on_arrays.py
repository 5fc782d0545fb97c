"""The front end's steps on a user's arrays: checked first, and with the stages' own defaults."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from asrkit.arrays import Array
from asrkit.errors import AsrkitError, require_number, require_type
from asrkit.frontend import masks, noise, reconstruction
from asrkit.frontend import spectrum as spectra
from asrkit.frontend.prior import Prior
from asrkit.frontend.spectrum import Spectrum
from asrkit.stages.common.functions import MAX_LOG_POWER
from asrkit.stages.estimate_noise import TrackNoise
from asrkit.stages.mask import CombinedMask
from asrkit.stages.reconstruct import Reconstruct


def log_mel(audio: ArrayLike, spectrum: Spectrum) -> Array:
    """Natural log of the power in each mel band: (frames, bands), from (samples,).

    The last frame is padded with zeros, so any audio gives at least one.
    """
    require_type("spectrum", spectrum, Spectrum, "Give one such as asrkit.Spectrum(rate=16000).")
    samples = np.asarray(audio)
    if samples.dtype.kind not in "iuf":
        raise AsrkitError(f"the audio holds {samples.dtype}. Give samples, as real numbers.")
    if not np.isfinite(samples).all():
        raise AsrkitError("the audio has NaN or infinite samples. Compute it again.")
    return spectra.log_mel(samples, spectrum)


def tracked_noise(
    logmel: ArrayLike,
    *,
    frame_rate: float,
    reach: float = TrackNoise.reach,
    threshold: float = TrackNoise.threshold,
) -> Array:
    """The log-mel of the noise, (frames, bands), as `TrackNoise` finds it.

    `frame_rate` is in frames per second, and `reach` in seconds.
    """
    require_number("frame_rate", frame_rate, 1, 1000, whole=False)
    settings = TrackNoise(reach, threshold).own_settings()
    return noise.tracked_noise(*_log_powers(logmel), frame_rate=frame_rate, **settings)


def combined_mask(
    logmel: ArrayLike,
    noise: ArrayLike,
    *,
    threshold: float = CombinedMask.threshold,
    floor: float = CombinedMask.floor,
    quiet_margin: float = CombinedMask.quiet_margin,
) -> Array:
    """1 where speech dominates and 0 elsewhere, (frames, bands), as `CombinedMask` finds it."""
    stage = CombinedMask(threshold, floor, quiet_margin=quiet_margin)
    return stage.compute(*_log_powers(logmel, noise))


def joint_bound(
    logmels: Sequence[ArrayLike],
    masks: Sequence[ArrayLike],
    prior: Prior,
    *,
    span: int = Reconstruct.span,
    sweeps: int = Reconstruct.sweeps,
) -> list[Array]:
    """Restore some utterances' log-mel, each (frames, bands), as `Reconstruct`'s joint method does.

    `prior` is a trained prior's ``content.covariance``.
    """
    require_type("the prior", prior, Prior, "Give a trained prior's `content.covariance`.")
    stage = Reconstruct(span=span, sweeps=sweeps)
    if any(np.ndim(logmel) != 2 for logmel in logmels) or len(logmels) != len(masks):
        raise AsrkitError("log-mels and masks do not pair up. Give two lists of (frames, bands).")
    pairs = [_log_powers(*pair) for pair in zip(logmels, masks, strict=True)]
    for logmel, mask in pairs:
        if logmel.shape[1] != len(prior.mean):
            raise AsrkitError(
                f"the log-mel has {logmel.shape[1]} bands, and the prior {len(prior.mean)}. Use "
                "the same settings for both."
            )
        if mask.min() < 0 or mask.max() > 1:
            raise AsrkitError("a mask has values outside 0 to 1. Give the log-mels first.")
    return reconstruction.joint_bound(
        [x for x, _ in pairs], [x for _, x in pairs], prior, span=stage.span, sweeps=stage.sweeps
    )


def _log_powers(*given: ArrayLike) -> list[Array]:
    arrays = list(map(np.asarray, given))
    masks.check_spectra(*arrays)
    if (most := max(array.max() for array in arrays)) > MAX_LOG_POWER:
        raise AsrkitError(f"the spectra reach {most:g}. Give natural logs of power.")
    return [array if array.dtype.kind == "f" else array.astype(np.float32) for array in arrays]

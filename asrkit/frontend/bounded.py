"""Bounded reconstruction with a Gaussian-mixture prior, from a hard or a soft mask.

A reliable cell counts with its density, and an unreliable one with the probability that the speech
was no louder. A soft mask weighs the two logs. Both are tabulated by level, so that scoring all
Gaussians is one sparse matrix product.
"""

import numpy as np

from asrkit.arrays import Array
from asrkit.frontend.prior import MixturePrior, speech_level
from asrkit.frontend.reconstruction import truncated_mean

_LOWEST, _STEP, _LEVELS = -22.0, 0.2, 128  # nats, relative to the speech level
_LIKELIEST = 8  # Gaussians that a frame's estimate is made of
_SHARPNESS = 0.5  # of the posteriors; bands are far from independent
_BLOCK_FRAMES = 512


class Bounded:
    """Restores log-mel spectra with the middle frames of a prior's Gaussians."""

    def __init__(self, prior: MixturePrior) -> None:
        from scipy.special import log_ndtr

        self._means = prior.means[:, prior.middle]
        self._deviations = np.sqrt(prior.variances[:, prior.middle])
        self._log_weights = np.log(prior.weights)
        levels = _LOWEST + _STEP * np.arange(_LEVELS, dtype=np.float32)
        z = (levels[:, None, None] - self._means.T) / self._deviations.T
        density = -(z**2) / 2 - np.log(self._deviations.T)
        self._table = np.reshape([density, log_ndtr(z)], (-1, len(self._means)))

    def __call__(self, logmel: Array, mask: Array) -> Array:
        """The estimate, which is never above the observation: all of shape (frames, bands)."""
        level = speech_level(logmel)
        blocks = (slice(i, i + _BLOCK_FRAMES) for i in range(0, len(logmel), _BLOCK_FRAMES))
        imputed = np.concatenate([self._imputed(logmel[x] - level, mask[x]) for x in blocks])
        return np.asarray(logmel + (1 - mask) * np.minimum(imputed + level - logmel, 0))

    def _imputed(self, observed: Array, mask: Array) -> Array:
        """The expected speech in each cell, if noise dominated it."""
        from scipy.sparse import csr_array

        frames, bands = observed.shape
        steps = np.clip(np.rint((observed - _LOWEST) / _STEP), 0, _LEVELS - 1).astype(np.int32)
        rows = steps * bands + np.arange(bands)
        picks = (
            np.hstack([mask, 1 - mask]).ravel(),
            np.hstack([rows, rows + _LEVELS * bands]).ravel(),
        )
        choice = csr_array((*picks, 2 * bands * np.arange(frames + 1)), (frames, len(self._table)))
        choice.eliminate_zeros()
        scores = choice @ self._table + self._log_weights
        count = min(_LIKELIEST, scores.shape[1])
        best = np.argpartition(scores, -count, axis=1)[:, -count:]
        scores = np.take_along_axis(scores, best, axis=1)
        shares = np.exp(_SHARPNESS * (scores - scores.max(axis=1, keepdims=True)))
        scale = self._deviations[best]
        means = scale * truncated_mean(self._means[best] / scale, observed[:, None] / scale)
        return np.asarray(
            np.einsum("tg,tgb->tb", shares / shares.sum(axis=1, keepdims=True), means)
        )

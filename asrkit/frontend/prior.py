"""Clean log-mel spectra as a stationary Gaussian process, and as a Gaussian mixture."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from asrkit.arrays import Array, fingerprint

MAX_SPAN = 5  # frames on either side that a reconstruction can use
_MAX_LAG = 2 * MAX_SPAN
_LEVEL_QUANTILE = 0.95
_RIDGE = 1e-3  # nats squared; keeps the covariance invertible however little data there was


def speech_level(logmel: Array) -> float:
    """The log power of an utterance's loud frames.

    The prior describes spectra relative to this, so that the recording's gain does not matter.
    """
    frame_power = np.exp(logmel) @ np.ones(logmel.shape[1], np.float32)
    rank = round(_LEVEL_QUANTILE * (len(frame_power) - 1))
    return float(np.log(np.partition(frame_power, rank)[rank]))


@dataclass(frozen=True)
class Prior:
    """Means and covariances of clean log-mel cells, relative to the speech level."""

    mean: Array  # (bands,)
    covariance: Array  # (lags, bands, bands): [lag, j, k] is of x(t, j) with x(t + lag, k)

    @property
    def fingerprint(self) -> str:
        """A short name that tells this prior from others."""
        return fingerprint(np.vstack([self.mean, self.covariance[0]]))

    def window_covariance(self, frames: int) -> Array:
        """The covariance of consecutive frames laid end to end: (frames * bands,) squared."""
        lagged, steps = self.covariance, range(frames)
        blocks = [[lagged[j - i] if j >= i else lagged[i - j].T for j in steps] for i in steps]
        return np.asarray(np.block(blocks) + _RIDGE * np.eye(frames * len(self.mean)))

    def precision(self, span: int) -> Array:
        """Blocks [t, t + lag] of the inverse covariance, by lag: (span + 1, bands, bands).

        They belong to the autoregressive process of order `span` that has these covariances,
        whose precision is zero at longer lags and positive definite for any utterance length.
        """
        bands = len(self.mean)
        # The last row of the inverse Cholesky factor whitens a frame given those before it.
        factor = np.linalg.cholesky(self.window_covariance(span + 1))
        taps = np.split(np.linalg.inv(factor)[-bands:], span + 1, axis=1)
        return np.array(
            [
                sum(taps[i].T @ taps[i + lag] for i in range(span + 1 - lag))
                for lag in range(span + 1)
            ]
        )


@dataclass(frozen=True)
class MixturePrior:
    """Diagonal Gaussians over a few spliced frames of clean log-mel, relative to its level."""

    offsets: Array  # (taps,): the spliced frames, with 0 in the middle
    weights: Array  # (gaussians,)
    means: Array  # (gaussians, taps * bands)
    variances: Array  # (gaussians, taps * bands)

    @property
    def fingerprint(self) -> str:
        """A short name that tells this prior from others."""
        return fingerprint(self.means)

    @property
    def middle(self) -> slice:
        """The columns of the middle frame."""
        taps = len(self.offsets)
        bands = self.means.shape[1] // taps
        return slice(taps // 2 * bands, (taps // 2 + 1) * bands)


def lag_moments(logmels: Iterable[Array], bands: int) -> Array:
    """Sums of [x(t), 1] times [x(t + lag), 1] within utterances: (lags, bands + 1, bands + 1)."""
    moments = np.zeros((_MAX_LAG + 1, bands + 1, bands + 1))
    for logmel in logmels:
        frames = np.ones((len(logmel), bands + 1))
        frames[:, :-1] = logmel - speech_level(logmel)
        for lag in range(min(_MAX_LAG + 1, len(frames))):
            moments[lag] += frames[: len(frames) - lag].T @ frames[lag:]
    return moments


def estimate_prior(moments: Array) -> Prior:
    """The prior from a corpus's summed `lag_moments`."""
    count = moments[0, -1, -1]
    mean = moments[0, -1, :-1] / count
    centring = np.vstack([np.eye(len(mean)), -mean])
    # Dividing every lag by the same count keeps window covariances positive semi-definite.
    return Prior(mean, centring.T @ moments @ centring / count)

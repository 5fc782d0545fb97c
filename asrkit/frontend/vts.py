"""Reconstruction with a Gaussian-mixture prior and a first-order vector Taylor series (VTS).

Noisy log-mel is y = log(exp(x) + exp(n)). Linearised around each clean Gaussian and the noise's
mean, that turns the prior into a mixture over noisy frames. It needs no mask: the noise and the
speech level are fitted to the utterance by EM.
"""

import math

import numpy as np

from asrkit.arrays import Array, spliced
from asrkit.frontend.prior import MixturePrior, speech_level

_SEGMENT_FRAMES = 600  # the noise is fitted afresh this often, which also bounds memory
_QUIET_SHARE = 0.3  # of the frames, which the first noise estimate comes from
_MIN_SPEECH_SHARE = 0.05  # of the loud frames' power, that is taken for speech at first
_MIN_NOISE_VARIANCE = 0.05
_SHARPNESS = 0.5  # of the final posteriors; bands and frames are far from independent


def vts(logmel: Array, prior: MixturePrior, *, passes: int) -> Array:
    """The expected clean log-mel, (frames, bands), after that many EM passes."""
    loud = math.exp(speech_level(logmel))
    context = spliced(logmel, prior.offsets)
    segments = np.array_split(context, math.ceil(len(logmel) / _SEGMENT_FRAMES))
    return np.concatenate([_restore(frames, prior, loud, passes) for frames in segments])


def _restore(frames: Array, prior: MixturePrior, loud: float, passes: int) -> Array:
    """Estimate the middle frame of each row of spliced `frames`."""
    taps, dims, middle = len(prior.offsets), frames.shape[1], prior.middle
    own = frames[:, middle]
    quiet = own[np.argsort(own.mean(axis=1))[: math.ceil(_QUIET_SHARE * len(own))]]
    background = float(np.exp(quiet).sum(axis=1).mean())
    level = math.log(max(loud - background, _MIN_SPEECH_SHARE * loud))
    # Everything is relative to that first guess at the level, to which `gain` is a correction.
    frames, gain = frames - level, 0.0
    noise_mean = np.tile(quiet.mean(axis=0) - level, taps)
    noise_variance = np.tile(np.maximum(quiet.var(axis=0), _MIN_NOISE_VARIANCE), taps)
    terms = np.hstack([frames, frames * frames, np.ones((len(frames), 1), np.float32)])

    def pooled(steps: Array, curvatures: Array) -> Array:
        """A Gauss-Newton step for something that all Gaussians and taps share in each band."""
        step, curvature = (x.sum(axis=0).reshape(taps, -1).sum(axis=0) for x in (steps, curvatures))
        return np.tile(step / (curvature + 1), taps)

    for remaining in range(passes, -1, -1):
        speech_to_noise = np.exp(np.clip(prior.means + gain - noise_mean, -30, 30))
        noise_share = 1 / (1 + speech_to_noise)  # the slope of y in n; that in x is the rest
        speech_share = speech_to_noise * noise_share
        mean = prior.means + gain - np.log(speech_share)
        precision = 1 / (speech_share**2 * prior.variances + noise_share**2 * noise_variance)
        sharpness = 1 / taps if remaining else _SHARPNESS
        posteriors = _posteriors(terms, prior.weights, mean, precision, sharpness)
        if not remaining:
            break
        sums = posteriors.T @ terms
        counts = sums[:, -1:]
        residual = sums[:, :dims] - counts * mean
        excess = sums[:, dims:-1] - mean * (sums[:, :dims] + residual) - counts / precision
        pull, weight = noise_share * precision, counts * noise_share**2 * precision
        noise_mean = noise_mean + pooled(pull * residual, weight)
        growth = pooled((pull * noise_variance) ** 2 * excess, weight * noise_variance)
        noise_variance = np.maximum(noise_variance + growth, _MIN_NOISE_VARIANCE)
        pull = speech_share * precision
        gain += float((pull * residual).sum() / ((counts * speech_share * pull).sum() + 1))

    slope = (speech_share * prior.variances * precision)[:, middle]
    intercept = (prior.means + gain)[:, middle] - slope * mean[:, middle]
    return np.asarray(posteriors @ intercept + (posteriors @ slope) * frames[:, middle] + level)


def _posteriors(terms: Array, weights: Array, mean: Array, precision: Array, power: float) -> Array:
    """Each Gaussian's share of each frame, from joint probabilities raised to `power`."""
    linear = mean * precision
    constant = np.log(weights) - (mean * linear - np.log(precision)).sum(axis=1) / 2
    scores = terms @ (power * np.column_stack([linear, -precision / 2, constant])).T
    scores -= scores.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(scores, -30, out=scores), out=scores)  # no slow subnormal numbers
    shares /= shares.sum(axis=1, keepdims=True)
    return np.asarray(shares)

"""Data augmentation: training noise, speed perturbation and trimming."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import soxr

from asrkit.arrays import Array
from asrkit.frontend.mixing import NoiseSource, excerpt, power, white_noise
from asrkit.frontend.synthetic_noise import synthetic_noise, varied

# Draws a clean recording.
SpeechSource = Callable[[np.random.Generator], Array]

_SYNTHETIC_SHARE, _WHITE_SHARE, _BABBLE_SHARE = 0.3, 0.05, 0.1  # the rest is the given noises
_PAUSE_SHARE = 0.3  # of the range of levels in dB, from the quietest up
_BLOCK_SECONDS, _MARGIN_BLOCKS = 0.01, 3


def training_noise(speech: SpeechSource, recorded: Sequence[NoiseSource], rate: int) -> NoiseSource:
    """Every kind of noise to train on: variations of those given, synthetic ones, and babble."""
    synthetic = partial(synthetic_noise, rate=rate)
    given = [partial(varied, draw, rate=rate) for draw in recorded] or [synthetic]
    sources: list[NoiseSource] = [synthetic, white_noise, partial(babble, speech), *given]
    shares = [_SYNTHETIC_SHARE, _WHITE_SHARE, _BABBLE_SHARE]
    shares += [(1 - sum(shares)) / len(given)] * len(given)
    return lambda rng, samples: sources[rng.choice(len(sources), p=shares)](rng, samples)


def babble(speech: SpeechSource, rng: np.random.Generator, samples: int) -> Array:
    """Several recordings at once, at equal levels."""
    talkers = (excerpt(speech(rng), rng, samples) for _ in range(rng.integers(4, 10)))
    return np.asarray(np.sum([x / np.float32(power(x) + 1e-20) ** 0.5 for x in talkers], axis=0))


def at_speed(audio: Array, speed: float) -> Array:
    """A recording played that many times as fast, which also moves its pitch and formants."""
    return np.asarray(soxr.resample(audio, speed, 1, "LQ")) if len(audio) > 1 else audio


def without_outer_pauses(audio: Array, rate: int) -> slice:
    """The samples from just before the first loud one to just after the last."""
    size = min(len(audio), round(_BLOCK_SECONDS * rate))
    blocks = audio[: len(audio) // size * size].reshape(-1, size)
    level = np.log(blocks.var(axis=1) + 1e-12)
    quiet = np.percentile(level, 5)
    loud = np.flatnonzero(level >= quiet + _PAUSE_SHARE * (level.max() - quiet))
    return slice(max(0, loud[0] - _MARGIN_BLOCKS) * size, (loud[-1] + 1 + _MARGIN_BLOCKS) * size)

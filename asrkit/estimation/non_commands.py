"""Sounds to reject, made from other speech and from the commands themselves."""

import numpy as np

from asrkit.arrays import Array
from asrkit.frontend.augmentation import without_outer_pauses
from asrkit.frontend.mixing import power, white_noise

_BLOCK_SECONDS, _SMOOTHED_BLOCKS = 0.01, 3
_SEARCH_SECONDS = 0.4  # in which a piece's start is looked for
_FADE_SECONDS = 0.015
_MARGIN_SECONDS = 0.35  # at most, at each end
_BACKGROUND_SNRS = (25, 55)  # dB


def piece_of(speech: Array, rate: int, seconds: float, rng: np.random.Generator) -> Array:
    """Roughly that much of a recording, from one dip in its level to another."""
    size = round(_BLOCK_SECONDS * rate)
    search, length = round(_SEARCH_SECONDS / _BLOCK_SECONDS), round(seconds / _BLOCK_SECONDS) + 1
    if len(speech) <= (needed := (search + 2 * length) * size):
        return speech
    first = rng.integers(len(speech) - needed)
    blocks = speech[first : first + needed].reshape(-1, size)
    level = np.convolve(blocks.var(axis=1), np.ones(_SMOOTHED_BLOCKS), "same")
    start = int(level[:search].argmin())
    earliest = start + 1 + length // 2
    stop = earliest + int(level[earliest : earliest + length].argmin())
    return _faded(blocks[start:stop].ravel(), rate)


def joined_halves(first: Array, second: Array, rate: int, rng: np.random.Generator) -> Array:
    """The start of one word and the end of another."""
    first, second = (x[without_outer_pauses(x, rate)] for x in (first, second))
    cuts = rng.uniform(0.35, 0.65, 2)
    parts = first[: 1 + int(cuts[0] * len(first))], second[int(cuts[1] * len(second)) :]
    gains = (power(x) + 1e-20 for x in (first, second))
    return np.concatenate(
        [_faded(x - x.mean(), rate) * gain**-0.5 for x, gain in zip(parts, gains, strict=True)]
    )


def as_recorded(sound: Array, rate: int, rng: np.random.Generator) -> Array:
    """With pauses around it and a faint background, as a command's recording has."""
    wanted = power(sound) * 10 ** (-rng.uniform(*_BACKGROUND_SNRS) / 10)
    padded = np.pad(sound - sound.mean(), rng.integers(round(_MARGIN_SECONDS * rate), size=2))
    return np.asarray(padded + white_noise(rng, len(padded)) * wanted**0.5, np.float32)


def _faded(sound: Array, rate: int) -> Array:
    from_edge = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1]) + 1
    return np.asarray(sound * np.minimum(from_edge / (_FADE_SECONDS * rate), 1), np.float32)

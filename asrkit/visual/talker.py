"""Telling the talker from bystanders: the lower lip drops as the sound gets louder."""

import numpy as np

from asrkit.arrays import Array
from asrkit.visual import FRAME_RATE
from asrkit.visual.images import blurred, smoothed

SURELY_TALKING = 1.1  # a score of `talking` that needs no search for a better face
_LOWER_LIP = np.s_[:, 18:32, 10:38]  # of a mouth crop
_MOVING = 0.14  # pixels of a crop, RMS. A talker's lip moves 0.2 to 0.6, and one at rest 0.03.
_SYLLABLE, _PHRASE = 0.08, 0.5  # seconds; slower changes are taken out
_PHRASE_WEIGHT = 0.3
_LEVEL_RANGE = 25.0  # dB under the peak; the rest is background
_LAGS = np.linspace(-0.1, 0.1, 11)  # seconds by which the sound may be later than usual
_USUAL_LAG, _LAG_COST = 0.015, 4.0  # seconds; correlation per second


def loudness(audio: Array, rate: float) -> Array:
    """A sound's level in dB at 100 frames a second, led by its vowels as the jaw is."""
    if not len(audio):
        return np.zeros(0)
    hop = rate / FRAME_RATE
    starts = np.arange(hop / 2, len(audio), hop).astype(int)
    power = np.add.reduceat((audio - audio.mean()) ** 2, np.append(0, starts)) / hop
    return np.asarray(10 * np.log10(np.convolve(power, [0.25, 0.5, 0.25])[1:-1] + 1e-12))


def talking(mouths: Array, times: Array, trusted: Array, level: Array | None) -> float:
    """How much (frames, 32, 48) mouth crops look like the talker's: from 0 to about 2.

    `level` is the sound's in dB, at 100 frames a second from time 0. Without it, the mouth that
    moves most at the pace of syllables scores highest.
    """
    if trusted.sum() < 2:
        return 0.0
    times, lip = times[trusted], _lower_lip(mouths[trusted])
    motion = float(_faster_than(_SYLLABLE, lip, times).std())
    if level is None or not len(level):
        likeness = motion / (motion + 2 * _MOVING)
    else:
        likeness = _synchrony(lip, times, level)
    # A mouth that never moves still beats none, and half a clip of talk beats a whole of silence.
    return float(trusted.mean() ** 0.5 * np.clip(motion / _MOVING, 0.01, 1) * (1 + likeness))


def _lower_lip(mouths: Array) -> Array:
    """How far it has dropped in each frame, in pixels, by summing its vertical optical flow."""
    look = blurred(np.log(mouths + 8), 1.0)
    slope = np.gradient(look[1:] + look[:-1], axis=1)[_LOWER_LIP] / 2
    change = np.diff(look[_LOWER_LIP], axis=0)
    flow = -(change * slope).sum(axis=(1, 2)) / ((slope**2).sum(axis=(1, 2)) + 1e-6)
    return np.cumsum(np.append(0, flow))


def _synchrony(lip: Array, times: Array, level: Array) -> float:
    """The correlation of the lip with the level at the best of some lags, favouring small ones."""
    places = (times[:, None] + _USUAL_LAG + _LAGS) * FRAME_RATE
    first = int(np.clip(places.min(), 0, len(level) - 1))
    near = np.nan_to_num(level[first : max(int(places.max()), first) + 2], neginf=-200)
    near = np.maximum(near, near.max() - _LEVEL_RANGE) - near.max()
    heard = np.mean([np.interp(places - first + x, range(len(near)), near) for x in (-1, 0, 1)], 0)

    def correlation(seconds: float) -> Array:
        seen, loud = _faster_than(seconds, lip, times), _faster_than(seconds, heard, times)
        return np.asarray(
            seen @ loud / (np.linalg.norm(seen) * np.linalg.norm(loud, axis=0) + 1e-6)
        )

    both = correlation(_SYLLABLE) + _PHRASE_WEIGHT * correlation(_PHRASE)
    return float((both - _LAG_COST * abs(_LAGS)).max())


def _faster_than(seconds: float, values: Array, times: Array) -> Array:
    rest = values - smoothed(values, times, np.ones(len(times)), seconds)
    return np.asarray(rest - rest.mean(axis=0))

"""Telling silence and steady noise from sound in which something happens."""

import numpy as np

from asrkit.arrays import Array

STEADY = "steady"  # the measure: 1 for silence or steady noise, else 0
_LEAST_CHANGE = 4.7  # steady noise of any colour has 2 to 4, and a word at 0 dB about 20
_LEAST_SECONDS = 0.45  # a shorter sound may be one held vowel
_FILLED_FRAMES = 30  # a word may fill a sound this short, and then shows as falls in level too
_HOP_SECONDS = 0.032  # frames are twice as long, which resolves the harmonics of a hum
_SMOOTHED, _INDEPENDENT = 4, 2  # frames
_BAND_EDGES = (100, 300, 500, 800, 1200, 1800, 2700, 4000)  # Hz; the last band is open
# In nepers of power. A tone hardly flickers at all, and a clean word's own changes are no flicker.
_FLICKER = (0.12, 0.5)
_MEDIAN_TO_DEVIATION = 1.05  # from the median absolute difference of two normal values
_FLOOR = 1e-6  # of the mean power, under which rounding and leakage decide a band's level
_MOST_SECONDS = 60  # in one analysis, to bound the memory
_QUICK_SECONDS, _QUICK_RATIO = 0.2, 10


def is_steady(audio: Array, rate: int) -> bool:
    """Whether mono audio is silence or steady noise, apart from digital silence at its ends."""
    changes = audio[1:] != audio[:-1]
    if not changes.any():
        return True
    sound = audio[changes.argmax() + 1 : len(audio) - changes[::-1].argmax() - 1]
    if len(sound) < _LEAST_SECONDS * rate or _swells(sound, rate):
        return False
    parts = np.array_split(sound, 1 + len(sound) // (_MOST_SECONDS * rate))
    return _spectral_change(np.concatenate([_band_powers(x, rate) for x in parts])) < _LEAST_CHANGE


def _swells(sound: Array, rate: int) -> bool:
    """A quick test that most speech passes. Differences leave out an offset or a rumble."""
    size = round(_QUICK_SECONDS * rate)
    blocks = sound[: len(sound) // size * size].reshape(-1, size)[:, ::2]
    slopes = blocks[:, 1:] - blocks[:, :-1]
    powers = np.sort(np.einsum("ij,ij->i", slopes, slopes))
    return bool(powers[-1] > _QUICK_RATIO * powers[len(powers) // 3])


def _band_powers(sound: Array, rate: int) -> Array:
    """(frames, bands)."""
    hop = round(_HOP_SECONDS * rate)
    frames = np.lib.stride_tricks.sliding_window_view(sound - sound.mean(), 2 * hop)[::hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(2 * hop))) ** 2
    starts = [edge * 2 * hop // rate for edge in _BAND_EDGES if edge < rate / 2]
    return np.add.reduceat(power, starts, axis=1)


def _spectral_change(powers: Array) -> float:
    """How far the bands ever move from their usual levels, in units of what chance would give."""
    levels = np.log(powers + _FLOOR * powers.mean() + np.finfo(float).tiny)
    steps = np.abs(levels[_INDEPENDENT:] - levels[:-_INDEPENDENT])
    flicker = np.clip(_MEDIAN_TO_DEVIATION * np.median(steps, axis=0), *_FLICKER)
    smoothed = np.lib.stride_tricks.sliding_window_view(levels, _SMOOTHED, axis=0).mean(axis=2)
    changes = (smoothed - np.median(smoothed, axis=0)) / flicker
    if len(levels) >= _FILLED_FRAMES:
        changes = np.maximum(changes, 0)  # or noise that fades in would count
    return float(np.sqrt(_SMOOTHED / _INDEPENDENT * np.square(changes).sum(axis=1).max()))

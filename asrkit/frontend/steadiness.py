"""How far a sound stands out of its noise, and whether anything happens in it at all."""

import math

import numpy as np

from asrkit.arrays import Array

STEADY = "steady"  # a measure: 1 for silence or steady noise, else 0
CONTRAST = "contrast"  # a measure: by how many dB the loudest moment exceeds the quiet ones
SOUND_MEASURES = (CONTRAST, STEADY)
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
_BLOCK_SECONDS, _QUIET_SHARE = 0.08, 0.2
_SURE_CONTRAST = 20  # dB, which no steady noise has; most speech needs no further test
_MOST_CONTRAST = 100.0
_RISE_SECONDS, _SURE_RISE = 0.16, 2.2  # nepers over a mel band's median; noise reaches about 1
_RUMBLE_SHARE = 0.1  # of the mel bands, the lowest, whose level drifts in any rumble


def sound_measures(
    audio: Array, rate: int, logmel: Array | None = None, frame_rate: float = 100.0
) -> dict[str, float]:
    """`SOUND_MEASURES` of mono audio, apart from digital silence at its ends.

    Its `logmel`, if that is at hand, spares most speech in noise another analysis.
    """
    changes = (audio[1:] != audio[:-1]).tobytes()  # bytes are quick to search from either end
    if True not in changes:
        return {CONTRAST: 0.0, STEADY: 1.0}
    sound = audio[changes.find(True) + 1 : changes.rfind(True) + 1]
    size = round(_BLOCK_SECONDS * rate)
    if len(sound) < size:
        return {CONTRAST: 0.0, STEADY: 0.0}
    blocks = sound[: len(sound) // size * size].reshape(-1, size)[:, ::2].copy()
    blocks -= (blocks @ np.full(blocks.shape[1], 1 / blocks.shape[1], np.float32))[:, None]
    powers = np.sort(np.vecdot(blocks, blocks)) + np.finfo(np.float32).tiny
    loud, quiet = float(powers[-1]), float(powers[int(_QUIET_SHARE * len(powers))])
    contrast = min(10 * math.log10(loud / quiet), _MOST_CONTRAST)
    steady = (
        len(sound) >= _LEAST_SECONDS * rate
        and contrast < _SURE_CONTRAST
        and (logmel is None or _rise(logmel, frame_rate) < _SURE_RISE)
        and _is_steady(sound, rate)
    )
    return {CONTRAST: contrast, STEADY: float(steady)}


def _rise(logmel: Array, frame_rate: float) -> float:
    """The most that a band's level ever stays above its median."""
    size = min(math.ceil(_RISE_SECONDS * frame_rate), len(logmel))
    blocks = logmel[: len(logmel) // size * size].reshape(-1, size, logmel.shape[1])
    levels = np.sort(np.full(size, 1 / size, np.float32) @ blocks, axis=0)
    levels = levels[:, int(_RUMBLE_SHARE * levels.shape[1]) :]
    usual = np.maximum(levels[len(levels) // 2], levels.max() + math.log(_FLOOR))
    return float((levels[-1] - usual).max())


def _is_steady(sound: Array, rate: int) -> bool:
    parts = np.array_split(sound, 1 + len(sound) // (_MOST_SECONDS * rate))
    return _spectral_change(np.concatenate([_band_powers(x, rate) for x in parts])) < _LEAST_CHANGE


def _band_powers(sound: Array, rate: int) -> Array:
    """(frames, bands)."""
    hop = round(_HOP_SECONDS * rate)
    frames = np.lib.stride_tricks.sliding_window_view(sound - sound.mean(), 2 * hop)[::hop]
    # Without a norm numpy would compute in float64.
    bins = np.fft.rfft(frames * np.hanning(2 * hop).astype(np.float32), norm="ortho")
    starts = [edge * 2 * hop // rate for edge in _BAND_EDGES if edge < rate / 2]
    return np.add.reduceat(bins.real**2 + bins.imag**2, starts, axis=1).astype(np.float64)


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

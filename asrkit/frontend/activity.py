"""Where sound stands out from its own surroundings. No other part of a recording has a say."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asrkit.arrays import Array, true_runs

MIN_PAUSE = 0.5  # seconds
MAX_PIECE = 30.0  # seconds
MARGIN = 0.25  # seconds of its pauses that a piece keeps
TALKER_MEMORY = 20.0  # seconds
_BLOCK_RATE = 50  # levels a second
_BAND_EDGES = (100, 400, 800, 1500, 2500, 4000)  # Hz; the last band is open
_CHUNK_BLOCKS = 2000  # analysed at once
_SMOOTHED_BLOCKS = 5
_FLOOR_PERCENTILE = 15
_BACKGROUND_RISE = 4.0  # dB; no band of a steady noise stays further over its floor
_BACKGROUND_BLOCKS = 10  # a shorter lull may be part of a word
_CLEAR_RISE = (8.0, 14.0)  # dB
_LULL_RISE, _TALKER_RISE = (6.0, 10.0), (12.0, 17.0)  # dB: babble's bursts, and a voice over it
_FLUTTER_PERCENTILES = 3, 20  # of the levels: these lie 2 dB apart in babble, and 0.5 in rain
_TALKER_BLOCKS, _RECENT_BLOCKS = 25, 150  # a few knocks are shorter than the first
_FLANK = (0.13, 0.5)  # seconds from a sentence
_RIVAL_REACH = 40  # blocks, either way
_PROMINENT_RISE, _PROMINENT_DROP = (3.0, 8.0), (8.0, 16.0)  # dB over the floor, and under the peak
_FLOOR_REACH, _PEAK_REACH = (200, 50), 75  # blocks; the first to one side and the other
_STEP_BLOCKS = 20
_LULL_PERCENTILE = 3  # fluent speech has few lulls to show the floor
_SPEECH_SHARE = 0.3  # of the way from the floor to the nearby peak
_SPEECH_RISE = (3.0, 10.0)  # dB: the least and the most that this comes to
_PEAK_RISE = 6.0  # dB, which some part of a piece must reach
_KNOCK_SHARE, _KNOCK_BLOCKS = 0.02, 4  # a syllable has this share of its peak's power for longer
_BREATH_DROP = 20.0  # dB under the usual piece
_HUSH_DROP = 35.0  # dB
_HUSH_PEAK_BLOCKS, _HUSH_KEPT_BLOCKS, _HUSH_MOST_BLOCKS = 15, 7, 25
_PITCHES = (60, 500)  # Hz
_VOICED, _VOICED_FRAMES = 0.35, 3  # autocorrelation, and how many frames must reach it


class Activity(NamedTuple):
    """What the levels alone say of some frames."""

    is_background: Array  # nothing rises over the floor
    clearness: Array  # from 0 to 1: far over the floor, as babble alone never is
    prominence: Array  # from 0 to 1: over the floor, and about as loud as anything nearby
    lull: Array  # from 0 to 1: near the floor, though something nearby is far over it


def talker_rise(audio: Array, rate: int) -> float:
    """By how many dB the loudest sound of the last TALKER_MEMORY seconds is over the floor now."""
    size = _block_size(rate)
    count = min(len(audio) // size, round(TALKER_MEMORY * _BLOCK_RATE))
    if not count:
        return 0.0
    powers = audio[-count * size :].reshape(count, size).var(axis=1)
    level = _levels(powers[:, None])[0][:, 0]
    floor = np.percentile(level[-_RECENT_BLOCKS:], _FLOOR_PERCENTILE)
    return float(np.sort(level)[-_TALKER_BLOCKS:][0] - floor)


def activity(audio: Array, rate: int, times: Array, talker: float) -> Activity:
    """That at some times, in seconds, within a few seconds of audio, given its `talker_rise`."""
    powers = _band_powers(audio, rate)
    levels, is_dead = _levels(np.column_stack([powers, powers.sum(axis=1)]))
    if is_dead.all():
        return Activity(np.ones(len(times), bool), *np.zeros((3, len(times))))
    rises = levels - np.percentile(levels[~is_dead], _FLOOR_PERCENTILE, axis=0)
    is_calm = is_dead | (rises.max(axis=1) < _BACKGROUND_RISE)
    for start, stop in true_runs(is_calm):
        is_calm[start:stop] = stop - start >= _BACKGROUND_BLOCKS
    rise = rises[:, -1]
    peak = sliding_window_view(np.pad(rise, _RIVAL_REACH, "edge"), 2 * _RIVAL_REACH + 1).max(axis=1)
    prominence = np.minimum(
        np.interp(rise, _PROMINENT_RISE, (0, 1)), np.interp(peak - rise, _PROMINENT_DROP, (1, 0))
    )
    blocks = (times * rate / _block_size(rate)).astype(int)
    clearness = np.interp(rise, _CLEAR_RISE, (0, 1))
    loudest = max(rise.max(), talker)
    lull = np.interp(rise, _LULL_RISE, (1, 0)) * np.interp(loudest, _TALKER_RISE, (0, 1))
    return Activity(*(x.take(blocks, mode="clip") for x in (is_calm, clearness, prominence, lull)))


class Surroundings(NamedTuple):
    """The power over the floor in a piece and around it."""

    start: float  # seconds
    rate: float  # values a second
    power: Array
    floor: float
    flutter: float  # dB by which the background wavers
    talker: float  # the `talker_rise` at its end

    @classmethod
    def of(cls, audio: Array, rate: int, piece: slice, offset: int = 0) -> Surroundings:
        """From audio that begins at the sample `offset` of its stream."""
        first, reach = max(0, piece.start - rate), round(_FLANK[1] * rate)
        sound = audio[first : piece.stop + reach]
        level = _levels(_band_powers(sound, rate).sum(axis=1, keepdims=True))[0][:, 0]
        power, flutter = 10 ** (level / 10), np.ptp(np.percentile(level, _FLUTTER_PERCENTILES))
        floor = float(np.percentile(power, _FLOOR_PERCENTILE))
        excess = np.maximum(power - floor, 1e-20)
        start, talker = (offset + first) / rate, talker_rise(audio[: piece.stop + reach], rate)
        return cls(start, rate / _block_size(rate), excess, floor, float(flutter), talker)

    def contrast(self, start: float, end: float) -> float:
        """By how many dB the sound between two times is over that just before and after it."""
        outside = self._outside(start, end)
        own, flanks = outside <= 0, (_FLANK[0] < outside) & (outside < _FLANK[1])
        peaks = [self.power[x].max(initial=1e-20) for x in (own, flanks)]
        return float(10 * np.log10(peaks[0] / peaks[1]))

    def rise_and_drop(self, start: float, end: float) -> tuple[float, float]:
        """How many dB the peak between two times lies over the floor, and under the highest."""
        own = self.floor + self.power[self._outside(start, end) <= 0].max(initial=0)
        rise, highest = 10 * np.log10(np.array([own, self.floor + self.power.max()]) / self.floor)
        return float(rise), float(highest - rise)

    def _outside(self, start: float, end: float) -> Array:
        """By how many seconds each value lies outside two times."""
        times = self.start + (np.arange(len(self.power)) + 0.5) / self.rate
        return np.asarray(np.maximum(start - times, times - end))


def sound_spans(audio: Array, rate: int, min_pause: float = MIN_PAUSE) -> list[slice]:
    """The stretches of speech between pauses, in samples, for when there is no recogniser.

    Each keeps a little of its pauses. One over MAX_PIECE seconds is cut where it is quietest.
    """
    size = _block_size(rate)
    levels, is_dead = _levels(power := _band_powers(audio, rate).sum(axis=1, keepdims=True))
    level = levels[:, 0]
    # The higher of the floors before and after follows a background that changes at a stroke.
    reaches = (_FLOOR_REACH, _FLOOR_REACH[::-1])
    rise = level - np.maximum(*(_nearby(level, *x, _LULL_PERCENTILE) for x in reaches))
    needed = np.clip(_SPEECH_SHARE * _nearby(rise, _PEAK_REACH, _PEAK_REACH, 100), *_SPEECH_RISE)
    if not len(runs := true_runs((rise > needed) & ~is_dead)):
        return []
    pause = max(1, min_pause * _BLOCK_RATE - _SMOOTHED_BLOCKS)  # smoothing lengthens each sound
    apart = runs[1:, 0] - runs[:-1, 1] >= pause
    joined = zip(runs[np.append(True, apart), 0], runs[np.append(apart, True), 1], strict=True)
    spans = [(int(a), int(b)) for a, b in joined if rise[a:b].max() >= _PEAK_RISE]
    usual = float(np.median([level[a:b].max() for a, b in spans] or 0))

    def is_speech(start: int, stop: int) -> bool:
        """A knock dies away at once, and a breath is faint and has no pitch."""
        own = power[start:stop, 0]
        if np.count_nonzero(own > _KNOCK_SHARE * own.max()) < _KNOCK_BLOCKS:
            return False
        is_faint = level[start:stop].max() < usual - _BREATH_DROP
        return not is_faint or _is_voiced(audio[start * size : stop * size], rate)

    cut = [
        (start * size, stop * size)
        for span in spans
        if is_speech(*span)
        for start, stop in pairwise(_cuts(level, *span))
    ]
    return with_margins(cut, round(MARGIN * rate), len(audio))


def without_hush(piece: Array, rate: int) -> slice:
    """A piece's samples but for ends that lie far under its speech, as where it was spliced in."""
    size = _block_size(rate)
    power = _band_powers(piece, rate).sum(axis=1)
    loud = np.sort(power)[-_HUSH_PEAK_BLOCKS:][0]  # for longer than a knock lasts
    heard = np.flatnonzero(power >= loud * 10 ** (-_HUSH_DROP / 10))
    ends = np.array([heard[0], len(power) - 1 - heard[-1]]) - _HUSH_KEPT_BLOCKS
    first, last = (ends.clip(0, _HUSH_MOST_BLOCKS) * size).tolist()
    return slice(first, len(piece) - last)


def with_margins(spans: list[tuple[int, int]], margin: int, length: int) -> list[slice]:
    """Ordered spans widened by `margin` at each end, but never past the middle of a pause."""
    limits = [0, *((before[1] + after[0]) // 2 for before, after in pairwise(spans)), length]
    return [
        slice(max(start - margin, least), min(stop + margin, most))
        for (start, stop), (least, most) in zip(spans, pairwise(limits), strict=False)
    ]


def _block_size(rate: int) -> int:
    return round(rate / _BLOCK_RATE)


def _band_powers(audio: Array, rate: int) -> Array:
    """(blocks, bands)."""
    size = _block_size(rate)
    audio = np.pad(audio, (0, size - len(audio)), "edge") if len(audio) < size else audio
    blocks = audio[: len(audio) // size * size].reshape(-1, size)
    edges = [edge * size // rate for edge in _BAND_EDGES if edge < rate / 2]
    powers = []
    for chunk in np.split(blocks, range(_CHUNK_BLOCKS, len(blocks), _CHUNK_BLOCKS)):
        chunk = chunk - chunk[:, :1]  # so that a constant gives exactly 0
        spectra = np.fft.rfft((chunk - chunk.mean(axis=1, keepdims=True)) * np.hanning(size))
        powers.append(np.add.reduceat(np.abs(spectra) ** 2, edges, axis=1))
    return np.concatenate(powers)


def _levels(powers: Array) -> tuple[Array, Array]:
    """Smoothed levels in dB, and whether each block is digital silence."""
    padded = np.pad(powers, ((_SMOOTHED_BLOCKS // 2,) * 2, (0, 0)), "edge")
    smoothed = sliding_window_view(padded, _SMOOTHED_BLOCKS, axis=0).mean(axis=2)
    return 10 * np.log10(smoothed + 1e-20), powers.max(axis=1) == 0


def _nearby(values: Array, before: int, after: int, percentile: float) -> Array:
    """A running percentile, which moves in small steps."""
    middles = range(_STEP_BLOCKS // 2, len(values) + _STEP_BLOCKS, _STEP_BLOCKS)
    found = [np.percentile(values[max(0, x - before) : x + after], percentile) for x in middles]
    return np.repeat(found, _STEP_BLOCKS)[: len(values)]


def _is_voiced(sound: Array, rate: int) -> bool:
    size = 3 * _block_size(rate)
    for chunk in np.split(sound, range(rate, len(sound) - size, rate)):
        if len(chunk) < size:
            continue
        frames = sliding_window_view(chunk, size)[:: size // 3]
        spectra = np.abs(np.fft.rfft(frames - frames.mean(axis=1, keepdims=True), 2 * size))
        # Flattening the spectrum a little keeps one resonance from passing for a pitch.
        correlation = np.fft.irfft(spectra**1.5)
        peaks = correlation[:, rate // _PITCHES[1] : rate // _PITCHES[0]].max(axis=1)
        if np.count_nonzero(peaks > _VOICED * correlation[:, 0]) >= _VOICED_FRAMES:
            return True
    return False


def _cuts(level: Array, start: int, stop: int) -> list[int]:
    longest, cuts = int((MAX_PIECE - 2 * MARGIN) * _BLOCK_RATE), [start]
    while stop - cuts[-1] > longest:
        earliest = cuts[-1] + longest // 3
        latest = min(cuts[-1] + longest, stop - longest // 3)
        cuts.append(earliest + int(level[earliest:latest].argmin()))
    return [*cuts, stop]

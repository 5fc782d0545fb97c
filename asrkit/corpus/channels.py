"""Telling a recording with a talker on each channel from one sound on several channels.

A channel counts if its level rises and falls, as that of hiss or hum does not. It adds nothing to
a louder one if their waveforms are related, and its sound never far outgrows the other's.
"""

from typing import NamedTuple

import numpy as np
import soxr

from asrkit.arrays import Array

_RATE = 8000  # Hz, at which channels are compared
_FRAME = 256  # samples
_FRAME_RATE = _RATE / _FRAME
_BAND_EDGES = np.array([6, 14, 22, 32, 44, 58, 74, 92, 110])  # FFT bins, from 190 to 3,440 Hz
_COPY_RESIDUE = 1e-3  # the share of its power by which a mere copy of a channel may differ
_RISE = 12.0  # dB over a band's background, at which it has sound
_RANGE = 40.0  # dB under a channel's peak, below which all is background
_DEAD = 55.0  # dB under the loudest channel's peak
_LEAST_FRAMES = 5  # of a word
_BLOCK, _MAX_BLOCKS, _MAX_LAG = 16384, 16, 4000  # samples, blocks, samples
_RELATED = 7.0  # standard deviations by which the cross-correlation peaks
_ALIKE = 0.65  # the correlation of their levels, for channels that may share a sound
_DECAY = 1.0  # dB a frame: a reverberation time of 2 s
_EXCESS = 12.0  # dB over what another channel accounts for
_LEAST_SHARE = 0.15  # of a channel's energy
_TURN_MARGIN = 6  # frames kept on either side of a talker's own sound


class _Channel(NamedTuple):
    number: int  # from 0
    audio: Array  # at _RATE
    level: Array  # dB, (frames, bands)
    sounding: Array  # bool, (frames, bands)


def loudest(channels: Array) -> Array:
    """The column of (samples, channels) with the most variance. A sum could cancel to silence."""
    number = 0 if channels.shape[1] == 1 else int(_covariance(channels).diagonal().argmax())
    return np.ascontiguousarray(channels[:, number])


def voices(channels: Array, rate: int) -> list[Array]:
    """The columns of (samples, channels) that hold different speech, the loudest first.

    There is one for mono and ordinary stereo. If there are more, what leaks into each from the
    others is turned down, so that nothing is heard twice.
    """
    if channels.shape[1] == 1 or len(channels) / rate < 2 * _LEAST_FRAMES / _FRAME_RATE:
        return [loudest(channels)]
    covariance = _covariance(channels)
    power = covariance.diagonal()
    first, *rest = np.argsort(-power, kind="stable").tolist()
    rest = [
        n for n in rest if covariance[first, n] ** 2 < (1 - _COPY_RESIDUE) * power[first] * power[n]
    ]
    kept: list[_Channel] = []
    if rest:
        analysed = [_analyse(n, channels[:, n], rate) for n in (first, *rest)]
        peak = max(channel.level.max() for channel in analysed)
        for channel in analysed:
            is_live = channel.level.max() > peak - _DEAD
            has_sound = (channel.sounding.sum(axis=1) >= 2).sum() >= _LEAST_FRAMES
            if is_live and has_sound and all(_adds_to(other, channel) for other in kept):
                kept.append(channel)
    if len(kept) < 2:
        return [np.ascontiguousarray(channels[:, kept[0].number if kept else first])]
    return [_without_leaks(channels[:, channel.number], rate, channel, kept) for channel in kept]


def _covariance(channels: Array) -> Array:
    """Between the columns, unscaled, found without copying a long recording."""
    total, products = np.zeros(channels.shape[1]), np.zeros((channels.shape[1],) * 2)
    for start in range(0, len(channels), _BLOCK):
        block = np.array(channels[start : start + _BLOCK].T, float, order="C")
        total += block.sum(axis=1)
        products += block @ block.T
    return products - np.outer(total, total) / len(channels)


def _analyse(number: int, samples: Array, rate: int) -> _Channel:
    audio = soxr.resample(samples - samples.mean(), rate, _RATE, "LQ")
    frames = audio[: len(audio) // _FRAME * _FRAME].reshape(-1, _FRAME)
    bands = []
    for some in np.array_split(frames, 1 + len(frames) // 4096):
        power = np.abs(np.fft.rfft(some * np.hanning(_FRAME))) ** 2
        bands.append(np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1])
    level = 10 * np.log10(np.concatenate(bands) + 1e-20)
    background = np.maximum(np.percentile(level, 15, axis=0), level.max() - _RANGE - _RISE)
    return _Channel(number, audio, level, level > background + _RISE)


def _adds_to(other: _Channel, channel: _Channel) -> bool:
    if (lag := _lag(channel, other)) is None:
        if _likeness(channel, other) < _ALIKE:
            return True
        lag = 0  # far from the talker, a room can leave little in common but the levels
    own = _own_cells(channel, other, lag)
    energy = 10 ** (channel.level / 10) * channel.sounding
    is_long = (own.sum(axis=1) >= 2).sum() >= _LEAST_FRAMES
    return bool(is_long and energy[own].sum() > _LEAST_SHARE * energy.sum())


def _likeness(channel: _Channel, other: _Channel) -> float:
    """The correlation of two channels' band levels, while either has sound."""
    heard = (channel.sounding | other.sounding).sum(axis=1) >= 2
    a, b = (x.level[heard] - x.level[heard].mean(axis=0) for x in (channel, other))
    return float((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1e-20))


def _lag(channel: _Channel, other: _Channel) -> int | None:
    """The frames by which a channel follows another, by GCC-PHAT; None if they share no sound."""
    size = min(_BLOCK, len(channel.audio))
    starts = np.linspace(0, len(channel.audio) - size, 2 * len(channel.audio) // size - 1)
    both = (channel.sounding & other.sounding).sum(axis=1)
    busiest = sorted(starts.astype(int), key=lambda x: -both[x // _FRAME :][: size // _FRAME].sum())
    band = slice(*(_BAND_EDGES[[0, -1]] * 2 * _BLOCK // _FRAME))
    reach, window = min(_MAX_LAG, size // 4), np.hanning(size)
    for start in busiest[:_MAX_BLOCKS]:
        a, b = (np.fft.rfft(x.audio[start:][:size] * window, 2 * _BLOCK) for x in (channel, other))
        cross = np.zeros_like(a)
        cross[band] = a[band] * b[band].conj()
        whitened = np.fft.irfft(cross / (np.abs(cross) + 1e-30))
        correlation = np.abs(np.roll(whitened, reach)[: 2 * reach + 1])
        if correlation.max() > _RELATED * np.sqrt(np.mean(correlation**2)):
            return round((int(correlation.argmax()) - reach) / _FRAME)
    return None


def _own_cells(channel: _Channel, other: _Channel, lag: int) -> Array:
    """Where a channel is far louder than another's sound, with its echoes, could make it."""
    frames = np.arange(len(other.level))
    source, sounding = (x.take(frames - lag, 0, mode="clip") for x in (other.level, other.sounding))
    ramp = _DECAY * frames[:, None]
    echoing = np.maximum.accumulate(source + ramp).take(frames + 1, 0, mode="clip") - ramp
    own = np.zeros_like(channel.sounding)
    # A band in which the other has only noise, or nothing, tells nothing.
    for band in np.flatnonzero(sounding.any(axis=0)):
        heard, level = source[:, band], channel.level[:, band]
        loud = sounding[:, band] & (heard >= np.percentile(heard[sounding[:, band]], 70))
        gain = np.median(level[loud] - heard[loud])
        own[:, band] = level > echoing[:, band] + gain + _EXCESS
    return own & channel.sounding


def _near(frames: Array) -> Array:
    """Whether each frame is within a turn's margin of one that is not zero."""
    return np.convolve(frames, np.ones(2 * _TURN_MARGIN + 1))[_TURN_MARGIN:-_TURN_MARGIN] > 0


def _without_leaks(samples: Array, rate: int, channel: _Channel, every: list[_Channel]) -> Array:
    """The samples, brought down to their background where only another talker speaks."""
    leaked = np.zeros(len(channel.level), bool)
    for other in every:
        if other is not channel and (lag := _lag(channel, other)) is not None:
            own = _own_cells(channel, other, lag).sum(axis=1) >= 2
            if own.any():
                leaked |= _near(other.sounding.sum(axis=1)) & ~_near(own)
    power = (10 ** (channel.level / 10)).sum(axis=1)
    # A word can start late in a frame, where the window hides it.
    widened = np.max([np.roll(power, shift) for shift in (-1, 0, 1)], axis=0)
    gain = np.where(leaked, np.sqrt(np.minimum(1, np.percentile(power, 15) / widened)), 1)
    edges = np.round(np.arange(len(gain)) * rate / _FRAME_RATE).astype(int)
    quieter: Array = samples * np.repeat(gain.astype("f"), np.diff(edges, append=len(samples)))
    return quieter

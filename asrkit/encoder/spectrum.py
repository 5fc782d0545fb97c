"""Whisper's log-mel spectrogram, and the level that audio is brought to before it."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asrkit.arrays import Array

RATE = 16_000
HOP = 160
_WINDOW = 400
_DECADES = 8  # kept below the loudest cell
_LOUD_LEVEL = 0.1  # RMS of the loud frames
_LOUD_FRAMES = 20  # of 10 ms: about a syllable, so that pauses and a click count for little
_LOUD_SHARE = 0.1


def levelled(audio: Array) -> Array:
    """Audio at 16 kHz with no DC offset, and with its loud parts at a fixed level."""
    audio = audio - audio.mean()
    power = np.add.reduceat(np.square(audio, dtype=float), np.arange(0, len(audio), HOP)) / HOP
    loud = np.sort(power)[-max(_LOUD_FRAMES, int(_LOUD_SHARE * len(power))) :]
    level = np.sqrt(loud).mean()
    return np.asarray(audio * (_LOUD_LEVEL / level) if level else audio, np.float32)


def log_mel(audio: Array, bands: int) -> Array:
    """The encoder's input, (samples // HOP, bands). Frame t is centred on sample t * HOP."""
    frames = sliding_window_view(np.pad(audio, _WINDOW // 2, "reflect"), _WINDOW)[::HOP][:-1]
    window, filters = _analysis(bands)
    spectrum = np.fft.rfft(frames * window)
    logs = np.log10(np.maximum((spectrum.real**2 + spectrum.imag**2) @ filters, 1e-10))
    return np.asarray((np.maximum(logs, logs.max() - _DECADES) + 4) / 4, np.float32)


@cache
def _analysis(bands: int) -> tuple[Array, Array]:
    """A periodic Hann window, and Slaney's mel triangles of unit area: (bins, bands)."""
    step = np.log(6.4) / 27  # the scale is linear up to 1 kHz, which is 15 mel, then logarithmic
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    bins = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    filters = [
        np.interp(bins, corners, [0, 2 / (corners[2] - corners[0]), 0])
        for corners in sliding_window_view(edges, 3)
    ]
    return np.hanning(_WINDOW + 1)[:-1].astype(np.float32), np.column_stack(filters).astype("f")

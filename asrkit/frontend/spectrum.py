"""Log-mel spectra, with the framing and filters of python_speech_features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asrkit.arrays import Array, true_runs
from asrkit.errors import AsrkitError

WINDOWS: dict[str, Callable[[int], Array]] = {
    "hamming": np.hamming,
    "hann": np.hanning,
    "rectangular": np.ones,
}
_POWER_FLOOR = float(np.finfo(float).eps)  # what python_speech_features puts in place of zero
_BLOCK_FRAMES = 256  # keeps a block's spectra in the processor's cache
_QUIET_PERCENTILE = 15


@dataclass(frozen=True)
class Spectrum:
    """How audio becomes a log-mel spectrogram."""

    rate: int  # Hz
    window: str = "hamming"
    frame_length: float = 25.0  # ms
    frame_shift: float = 10.0  # ms
    bands: int = 23
    low_freq: float = 0.0  # Hz
    high_freq: float = 0.0  # Hz; 0 stands for half the rate
    fft_size: int = 0  # 0 stands for the smallest power of two that holds a frame
    preemphasis: float = 0.97
    remove_dc: bool = True
    fill_silence: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "high_freq", self.high_freq or self.rate / 2)
        object.__setattr__(self, "fft_size", self.fft_size or 1 << (self.width - 1).bit_length())
        if not self.low_freq < self.high_freq <= self.rate / 2:
            raise AsrkitError(
                f"the bands cannot run from {self.low_freq:g} to {self.high_freq:g} Hz in "
                f"{self.rate} Hz audio. Keep --low-freq < --high-freq <= {self.rate / 2:g}."
            )
        if not 1 <= self.hop <= self.width <= self.fft_size:
            raise AsrkitError(
                f"the shift ({self.hop} samples), frame ({self.width}) and FFT ({self.fft_size}) "
                "must each fit in the next. Change --frame-shift, --frame-length or --fft-size."
            )

    @property
    def width(self) -> int:
        """Samples in a frame."""
        return math.floor(self.frame_length * self.rate / 1000 + 0.5)

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return math.floor(self.frame_shift * self.rate / 1000 + 0.5)

    @property
    def frame_rate(self) -> float:
        """Frames per second."""
        return self.rate / self.hop


@cache
def mel_weights(spectrum: Spectrum) -> Array:
    """From squared real and imaginary FFT parts, interleaved, to band power: (2 * bins, bands)."""
    from python_speech_features import get_filterbanks  # imports scipy

    filters = get_filterbanks(
        spectrum.bands, spectrum.fft_size, spectrum.rate, spectrum.low_freq, spectrum.high_freq
    )
    if not filters.any(axis=1).all():
        raise AsrkitError(
            f"{spectrum.bands} bands are too many for an FFT of {spectrum.fft_size}: some would "
            "be empty. Lower --bands or raise --fft-size."
        )
    return np.repeat(filters.T / spectrum.fft_size, 2, axis=0).astype(np.float32)


def sound_level(logmel: Array, spectrum: Spectrum) -> Array:
    """Each frame's power in dB, with the pre-emphasis undone: (frames,)."""
    return np.asarray(10 * np.log10(np.exp(logmel) @ _de_emphasis(spectrum)))


@cache
def _de_emphasis(spectrum: Spectrum) -> Array:
    """The inverse of the power gain that pre-emphasis gives each band on average: (bands,)."""
    response = np.abs(np.fft.rfft([1, -spectrum.preemphasis], spectrum.fft_size)) ** 2
    weights = mel_weights(spectrum)[::2]
    return np.asarray(weights.sum(axis=0) / (response @ weights), np.float32)


def log_mel(audio: Array, spectrum: Spectrum) -> Array:
    """Natural log of the power in each mel band: (frames, bands), from (samples,).

    The last frame is padded with zeros, so any audio gives at least one.
    """
    from scipy.fft import rfft  # several times faster than numpy's, but slow to import

    width, hop = spectrum.width, spectrum.hop
    count = 1 + max(0, math.ceil((len(audio) - width) / hop))
    silences = _digital_silences(audio, hop) if spectrum.fill_silence else []
    signal = np.zeros((count - 1) * hop + width, np.float32)
    samples = signal[: len(audio)]
    samples[:] = audio
    _centre(samples, silences, spectrum.remove_dc)
    samples[1:] -= np.float32(spectrum.preemphasis) * samples[:-1]

    frames = sliding_window_view(signal, width)[::hop]
    window, weights = _window(spectrum.window, width), mel_weights(spectrum)
    power = np.empty((count, spectrum.bands), np.float32)
    padded = np.zeros((min(count, _BLOCK_FRAMES), spectrum.fft_size), np.float32)
    for start in range(0, count, _BLOCK_FRAMES):
        block = frames[start : start + _BLOCK_FRAMES]
        np.multiply(block, window, out=padded[: len(block), :width])
        parts = rfft(padded[: len(block)]).view(np.float32)
        np.matmul(np.square(parts, out=parts), weights, out=power[start : start + len(block)])
    logmel: Array = np.log(np.maximum(power, _POWER_FLOOR, out=power), out=power)
    if silences:
        _fill(logmel, silences, spectrum)
    return logmel


@cache
def _window(name: str, width: int) -> Array:
    return np.asarray(WINDOWS[name](width), np.float32)


def _digital_silences(audio: Array, hop: int) -> list[slice]:
    """Runs of one repeated value that last two frame shifts or more: padding, or a noise gate."""
    probes = audio[:: max(1, hop // 2)]
    steady = probes[1:] == probes[:-1]
    if not (steady[2:] & steady[1:-1] & steady[:-2]).any():  # nearly always, and quick to see
        return []
    runs = true_runs(audio[1:] == audio[:-1])
    return [slice(start, stop + 1) for start, stop in runs[runs[:, 1] - runs[:, 0] >= 2 * hop]]


def _centre(samples: Array, silences: list[slice], remove_dc: bool) -> None:
    """Remove the recording's DC offset, which digital silence does not share, in place."""
    for silence in silences:
        samples[silence] = 0
    recorded = len(samples) - sum(silence.stop - silence.start for silence in silences)
    if remove_dc and recorded > 0:
        samples -= samples.sum() / np.float32(recorded)
        for silence in silences:
            samples[silence] = 0


def _fill(logmel: Array, silences: list[slice], spectrum: Spectrum) -> None:
    """Raise digital silence to the recording's own background, in place.

    Left at the log of nothing, it would swamp the cepstral mean and every noise estimate.
    """
    touched = np.zeros(len(logmel), bool)
    for silence in silences:
        first = max(0, (silence.start - spectrum.width) // spectrum.hop + 1)
        touched[first : math.ceil(silence.stop / spectrum.hop)] = True
    if not touched.all():
        background = np.percentile(logmel[~touched], _QUIET_PERCENTILE, axis=0)
        logmel[touched] = np.maximum(logmel[touched], background)

"""Log-mel spectra, with the framing and filters of python_speech_features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from asrkit.arrays import Array, true_runs
from asrkit.errors import AsrkitError, require_number

WINDOWS: dict[str, Callable[[int], Array]] = {
    "hamming": np.hamming,
    "hann": np.hanning,
    "rectangular": np.ones,
}
_POWER_FLOOR = float(np.finfo(float).eps)  # what python_speech_features puts in place of zero
_BLOCK_FRAMES = 320  # keeps a block's spectra in the processor's cache
_GROUP_BANDS = 8  # that share a matrix product
_QUIET_PERCENTILE = 15
_WHOLE_RANGES = {"bands": (2, 256), "fft_size": (0, 1 << 18)}
_RANGES = {
    "rate": (1, 10**7),
    "frame_length": (1, 500),
    "frame_shift": (1, 500),
    "low_freq": (0, 10**7),
    "high_freq": (0, 10**7),
    "preemphasis": (0, 1),
}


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
        for name, (low, high) in (_WHOLE_RANGES | _RANGES).items():
            require_number(name, getattr(self, name), low, high, whole=name in _WHOLE_RANGES)
        if self.window not in list(WINDOWS):
            raise AsrkitError(f"there is no window {self.window!r}. Give {' or '.join(WINDOWS)}.")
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
    if np.ndim(audio) != 1 or not len(audio):
        raise AsrkitError(f"the audio has the shape {np.shape(audio)}. Give one channel's samples.")
    width, hop = spectrum.width, spectrum.hop
    count = 1 + max(0, math.ceil((len(audio) - width) / hop))
    silences = _digital_silences(audio, hop) if spectrum.fill_silence else []
    signal = np.empty((count - 1) * hop + width, np.float32)
    samples, signal[len(audio) :] = signal[: len(audio)], 0
    _centre(np.asarray(audio, np.float32), silences, spectrum.remove_dc, samples)
    samples[1:] -= np.float32(spectrum.preemphasis) * samples[:-1]

    power = _band_powers(np.ndarray((count, width), "f4", signal, 0, (4 * hop, 4)), spectrum)
    logmel: Array = np.log(np.maximum(power, _POWER_FLOOR, out=power), out=power)
    if silences:
        _fill(logmel, silences, spectrum)
    return logmel


def _band_powers(frames: Array, spectrum: Spectrum) -> Array:
    """(frames, bands), from float32 (frames, width)."""
    count, width = frames.shape
    size = math.ceil(count / math.ceil(count / _BLOCK_FRAMES))
    window, groups = _window(spectrum.window, width), _band_groups(spectrum)
    padded = np.empty((size, spectrum.fft_size), np.float32)
    padded[:, width:] = 0
    bins = np.empty((size, spectrum.fft_size // 2 + 1), np.complex64)
    power = np.empty((count, spectrum.bands), np.float32)
    for start in range(0, count, size):
        block = frames[start : start + size]
        rows = len(block)
        with np.errstate():  # restores the size
            np.setbufsize(16)  # or numpy would copy the overlapping frames into a buffer first
            np.multiply(block, window, out=padded[:rows, :width])
        # Without a norm numpy would compute in float64, several times slower.
        parts = np.fft.rfft(padded[:rows], norm="forward", out=bins[:rows]).view(np.float32)
        np.square(parts, out=parts)
        for columns, bands, weights in groups:
            np.matmul(parts[:, columns], weights, out=power[start : start + rows, bands])
    return power


@cache
def _band_groups(spectrum: Spectrum) -> list[tuple[slice, slice, Array]]:
    """The non-zero blocks of `mel_weights`: rows, bands, and weights that undo the FFT's norm."""
    weights, groups = mel_weights(spectrum) * np.float32(spectrum.fft_size**2), []
    for stop in range(spectrum.bands, 0, -_GROUP_BANDS):
        bands = slice(max(0, stop - _GROUP_BANDS), stop)
        used = np.flatnonzero(weights[:, bands].any(axis=1))
        rows = slice(used[0], used[-1] + 1)
        groups.append((rows, bands, weights[rows, bands].copy()))
    return groups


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


def _centre(audio: Array, silences: list[slice], remove_dc: bool, out: Array) -> None:
    """The recording without its DC offset, which digital silence does not share."""
    if silences:
        audio = audio.copy()
    for silence in silences:
        audio[silence] = 0
    recorded = len(audio) - sum(silence.stop - silence.start for silence in silences)
    offset = audio.sum() / np.float32(recorded) if remove_dc and recorded > 0 else 0
    np.subtract(audio, offset, out=out)
    for silence in silences:
        out[silence] = 0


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

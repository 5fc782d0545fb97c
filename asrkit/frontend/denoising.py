"""Audio with the noise turned down, from a mask on its mel spectrogram."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asrkit.arrays import Array
from asrkit.frontend.spectrum import Spectrum, mel_weights

ATTENUATION = 20.0  # dB
_BLOCK_FRAMES = 1024  # spectra are held for one block, so that a long recording fits


def denoise(audio: Array, mask: Array, spectrum: Spectrum, *, attenuation: float) -> Array:
    """Filter audio, (samples,), by its mask, (frames, bands): the result has the same length.

    Speech's share of a cell's power is the Wiener filter's gain, so the mask scales amplitudes.
    No cell is turned down by more than `attenuation` dB, since deep holes ring. The phase is kept,
    and a mask of ones changes nothing.
    """
    from scipy.fft import irfft, rfft  # slow to import

    hop = spectrum.hop
    overlap = max(2, round(spectrum.width / hop))
    width = overlap * hop
    fft_size = 1 << (width - 1).bit_length()
    # Applied before and after the filter; its overlapping squares sum to 1.
    window = np.sin(np.pi * (np.arange(width) + 0.5) / width) * np.sqrt(2 / overlap)
    window = window.astype(np.float32)
    spread = _bands_to_bins(spectrum, fft_size)
    gains = np.maximum(mask, np.float32(10 ** (-attenuation / 20)))

    # Padded so that frame `overlap + t` is centred on the mask's frame t, and the ends are covered.
    lead = width + (width - spectrum.width) // 2
    padded = np.pad(audio, (lead, width + -(lead + len(audio)) % hop))
    frames = sliding_window_view(padded, width)[::hop]
    result = np.zeros((len(padded) // hop, hop), np.float32)
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = frames[start : start + _BLOCK_FRAMES]
        rows = np.arange(len(block)) + start - overlap
        filtered = rfft(block * window, fft_size) * (gains.take(rows, 0, mode="clip") @ spread)
        pieces = (irfft(filtered, fft_size)[:, :width] * window).reshape(-1, overlap, hop)
        for i in range(overlap):
            result[start + i : start + i + len(block)] += pieces[:, i]
    return result.ravel()[lead : lead + len(audio)]


def _bands_to_bins(spectrum: Spectrum, fft_size: int) -> Array:
    """Interpolates between the bands' centres, and is flat beyond them: (bands, bins)."""
    centres = mel_weights(spectrum)[::2].argmax(axis=0) / spectrum.fft_size
    bins = np.fft.rfftfreq(fft_size)
    return np.array([np.interp(bins, centres, band) for band in np.eye(spectrum.bands)], np.float32)

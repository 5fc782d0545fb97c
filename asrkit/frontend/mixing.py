"""Adding noise to speech at an exact signal-to-noise ratio."""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError

# Draws that many samples of noise.
NoiseSource = Callable[[np.random.Generator, int], Array]

PEAK = 32767 / 32768  # the largest 16-bit sample
_PINK_CORNER = 20.0  # Hz; below it 1/f would put most of the power where nobody hears it
_MIN_EXCERPT_POWER = 0.01  # of the whole recording's
_EXCERPT_TRIES = 10


def seeded(seed: int, *names: str) -> np.random.Generator:
    """A generator that depends on the seed and the names alone, not on what was drawn before."""
    digest = hashlib.blake2b("\0".join([str(seed), *names]).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))


def white_noise(rng: np.random.Generator, samples: int) -> Array:
    """Gaussian noise with a flat spectrum."""
    return rng.standard_normal(samples, np.float32)


def pink_noise(rng: np.random.Generator, samples: int, *, rate: int) -> Array:
    """Gaussian noise with equal power in every octave above 20 Hz."""
    size = 1 << samples.bit_length()
    spectrum = white_noise(rng, size + 2).view(np.complex64)
    spectrum /= np.sqrt(np.maximum(np.fft.rfftfreq(size, 1 / rate), _PINK_CORNER))
    return np.fft.irfft(spectrum)[:samples]


def excerpt(recording: Array, rng: np.random.Generator, samples: int) -> Array:
    """A random stretch of a noise recording, which is looped if it is the shorter.

    A stretch that is all but silent is drawn again: scaled to the SNR, it would be mere hiss.
    """
    wanted = _MIN_EXCERPT_POWER * power(recording[:: 1 + len(recording) // 100_000])
    spare = len(recording) - samples
    for start in rng.integers(spare + 1 if spare >= 0 else len(recording), size=_EXCERPT_TRIES):
        stretch = _looped(recording, start, samples)
        if power(stretch) > wanted:
            return stretch
    return _looped(recording, int(np.abs(recording).argmax()) - samples // 2, samples)


def _looped(recording: Array, start: int, samples: int) -> Array:
    if 0 <= start <= len(recording) - samples:
        return recording[start : start + samples]
    return np.resize(np.roll(recording, -start), samples)


def swinging(noise: Array, rng: np.random.Generator, *, decibels: float, hold: float) -> Array:
    """Noise that glides between two levels `decibels` apart, every `hold` samples."""
    phase = np.pi * (np.arange(len(noise)) / hold + rng.uniform(0, 2))
    level = decibels / 2 * np.tanh(5 * np.sin(phase))
    return np.asarray((noise - noise.mean()) * 10 ** (level / 20), np.float32)


def power(signal: Array) -> float:
    """Mean power without the DC offset."""
    centred = signal.astype(np.float64)
    centred -= centred.mean()
    return float(centred @ centred) / len(centred)  # twice as fast as `var`


def mix(speech: Array, noise: Array, snrs: list[float]) -> list[tuple[Array, float]]:
    """Speech plus noise at each whole-utterance SNR in dB, with the gain applied to the sum.

    The gain is 1 unless the mixture would clip; scaling both parts leaves the SNR exact.
    """
    speech_power, noise_power = power(speech), power(noise)
    if speech_power == 0 or noise_power == 0:
        raise AsrkitError("it is silent or too short, so it has no SNR. Remove it.")
    noise = noise - noise.mean()
    mixtures = []
    for snr in snrs:
        mixture = noise * np.float32(math.sqrt(speech_power / noise_power) * 10 ** (-snr / 20))
        mixture += speech
        mixtures.append(within_full_scale(mixture))
    return mixtures


def within_full_scale(signal: Array) -> tuple[Array, float]:
    """A signal, turned down if it would clip, and the gain that it was given."""
    gain = headroom_gain(signal)
    return signal if gain == 1 else signal * np.float32(gain), gain


def headroom_gain(signal: Array) -> float:
    """The gain, at most 1, that lets a signal fit in 16-bit samples."""
    highest, lowest = float(signal.max()), float(signal.min())
    return 1.0 if highest <= PEAK and lowest >= -1 else 0.999 / max(highest, -lowest)

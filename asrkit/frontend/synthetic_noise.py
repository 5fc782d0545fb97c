"""Synthetic noises of many kinds, which make a trained model generalise to unseen noise."""

import numpy as np
import soxr

from asrkit.arrays import Array
from asrkit.frontend.mixing import NoiseSource, power, white_noise

_SPEEDS = (0.6, 1.6)
_TABLE = 1024  # samples in one period of a tone


def synthetic_noise(rng: np.random.Generator, samples: int, *, rate: int) -> Array:
    """One or two sounds: steady, swelling, knocking or crackling; hiss or a gliding tone."""
    parts = []
    for _ in range(rng.integers(1, 3)):
        carrier = _tone(rng, samples, rate) if rng.random() < 0.35 else white_noise(rng, samples)
        sound = recoloured(carrier, rng, rate=rate, decibels=12) * _envelope(rng, samples, rate)
        parts.append(sound * np.float32(10 ** rng.uniform(-0.7, 0) / (power(sound) + 1e-20) ** 0.5))
    return np.asarray(np.sum(parts, axis=0), np.float32)


def varied(draw: NoiseSource, rng: np.random.Generator, samples: int, *, rate: int) -> Array:
    """A stretch of a recorded noise, at another speed and in another colour."""
    speed = np.exp(rng.uniform(*np.log(_SPEEDS)) * rng.random())
    noise = soxr.resample(draw(rng, int(samples * speed) + 64), speed, 1, "LQ")
    return recoloured(np.resize(noise, samples), rng, rate=rate, decibels=5, tilt=(-2, 2))


def recoloured(
    signal: Array,
    rng: np.random.Generator,
    *,
    rate: int,
    decibels: float,
    tilt: tuple[float, float] = (-7, 1),
) -> Array:
    """A signal through a random filter: bumps of about `decibels`, on a `tilt` in dB an octave."""
    from scipy.fft import irfft, next_fast_len, rfft

    size = next_fast_len(len(signal) + 1, real=True)
    octaves = np.log2(1 + np.arange(size // 2 + 1, dtype="f") * (rate / size / 200))
    bumps = rng.normal(0, decibels * rng.random(), rng.integers(3, 14))
    level = np.interp(octaves, np.linspace(0, octaves[-1], len(bumps)), bumps).astype("f")
    level += rng.uniform(*tilt) * octaves
    return np.asarray(irfft(rfft(signal, size) * np.exp(level / 8.686), size)[: len(signal)])


def _wander(rng: np.random.Generator, samples: int, step: float) -> Array:
    """A line through a standard normal value every `step` samples."""
    knots = rng.standard_normal(int(samples / step) + 2)
    return np.interp(np.arange(samples) / step, np.arange(len(knots)), knots).astype("f")


def _tone(rng: np.random.Generator, samples: int, rate: int) -> Array:
    """Harmonics of a wandering pitch, as of an engine, an alarm or an animal, over some hiss."""
    pitch = np.exp(rng.uniform(np.log(40), np.log(1500)))
    glide = 0.25 * rng.random() ** 2 * _wander(rng, samples, rate * rng.uniform(0.05, 1))
    harmonics = np.zeros(_TABLE // 2 + 1, complex)
    count = min(max(1, int(rate / 2.5 / pitch)), _TABLE // 4)
    harmonics[1 : count + 1] = rng.normal(size=2 * count).view(complex)
    period = np.fft.irfft(harmonics).astype("f")
    phase = np.cumsum(np.exp(glide) * (pitch * _TABLE / rate), dtype=float).astype(int)
    hiss = white_noise(rng, samples) * np.float32(10 ** rng.uniform(-2, 0))
    return np.asarray(period[phase % _TABLE] / period.std() + hiss)


def _envelope(rng: np.random.Generator, samples: int, rate: int) -> Array:
    kind = rng.random()
    if kind < 0.3:
        return np.ones(samples, np.float32)
    if kind < 0.65:
        swell = _wander(rng, samples, rate * 10 ** rng.uniform(-1.5, 0.2))
        return np.exp(swell * np.float32(rng.uniform(0.2, 1.5)))
    # Events that are held for a while and die away.
    envelope = np.full(samples, 10 ** rng.uniform(-3, -1), np.float32)
    length = rate * 10 ** rng.uniform(-2.6, -0.5)
    hold = 3 * length * rng.random() ** 2
    times = np.arange(int(hold + 6 * length), dtype="f")
    shape = np.exp(np.minimum(hold - times, 0) / length) * np.minimum(times / (1 + hold / 8), 1)
    gap = len(shape) / 2 + rate * 10 ** rng.uniform(-1.3, 0.2)
    for start in rng.integers(samples, size=1 + rng.poisson(samples / gap)).tolist():
        envelope[start : start + len(shape)] += shape[: samples - start] * rng.uniform(0.2, 1)
    return envelope

"""Speech as it sounds in a room, from a measured impulse response or a simulated one."""

from collections.abc import Callable

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import power, white_noise

# Draws an impulse response.
RoomSource = Callable[[np.random.Generator], Array]

_RT60 = (0.15, 1.5)  # seconds
_DIRECT_DB = (-10.0, 10.0)  # direct over reverberant energy, from across a hall to arm's length
_BAND_CENTRES = (125, 500, 1500, 4000, 8000)  # Hz
_LEAST_TAPS_FOR_OFFSET = 256  # the median of a shorter response says nothing about its offset


def reverberate(audio: Array, response: Array) -> Array:
    """Audio through an impulse response at the same rate, with its length, timing and power kept.

    The direct sound is not delayed, and the tail past the end is cut. A DC offset in the audio
    passes unchanged, and one in the response is removed.
    """
    from scipy.fft import irfft, next_fast_len, rfft

    if len(response) >= _LEAST_TAPS_FOR_OFFSET:
        response = response - np.median(response)
    if not response.any():
        raise AsrkitError("the room's response is silent. Give a measured impulse response.")
    direct = _direct_path(response)
    taps = (response[: direct + len(audio)] / abs(response[direct])).astype(np.float32)
    size = next_fast_len(len(audio) + len(taps), real=True)
    spectrum = rfft((audio - audio.mean()).astype(np.float32), size) * rfft(taps, size)
    return at_level_of(audio, irfft(spectrum, size)[direct : direct + len(audio)])


def at_level_of(original: Array, changed: Array) -> Array:
    """`changed`, as float32, with the power and the DC offset of `original`."""
    found = power(changed)
    gain = (power(original) / found) ** 0.5 if found > 0 else 0.0
    return np.asarray((changed - changed.mean()) * gain + original.mean(), np.float32)


def _direct_path(response: Array) -> int:
    """The sample of the first strong peak: far from the talker, a reflection may be stronger."""
    size = np.abs(response)
    peak = int(np.argmax(size >= size.max() / 2))
    while peak + 1 < len(size) and size[peak + 1] > size[peak]:
        peak += 1
    return peak


def simulated_response(
    rng: np.random.Generator,
    rate: int,
    *,
    rt60: float | None = None,
    direct_db: float | None = None,
) -> Array:
    """A random room's impulse response: the direct sound at sample 0, echoes, and a diffuse tail.

    `rt60` is the seconds in which sound at 500 Hz falls by 60 dB, and `direct_db` the energy of
    the direct sound over that of the rest. Each is drawn if not given.
    """
    if rt60 is None:
        rt60 = float(np.exp(rng.uniform(*np.log(_RT60))))
    if direct_db is None:
        direct_db = rng.uniform(*_DIRECT_DB)
    times = np.arange(max(2, round(rt60 * rate)), dtype=np.float32) / np.float32(rate)
    tail = _decaying(_reflections(rng, times, rt60), times, rng, rate, rt60)
    tail *= np.float32(10 ** (-direct_db / 20) / (np.linalg.norm(tail) + 1e-20))
    response = np.clip(tail, -1, 1)  # no echo outdoes the direct sound
    response[0] = 1
    return response


def _reflections(rng: np.random.Generator, times: Array, rt60: float) -> Array:
    """Echoes of steady mean power, which grow denser with the square of time until they merge."""
    size = rt60**0.5  # rooms that ring longer are mostly larger
    first, merged = size * rng.uniform(0.002, 0.015), size * rng.uniform(0.03, 0.1)
    density = np.clip((times / np.float32(merged)) ** 2, 0.02, 1)
    heard = (rng.random(len(times), np.float32) < density) & (times >= first)
    return np.where(heard, white_noise(rng, len(times)) / np.sqrt(density), np.float32(0))


def _decaying(
    echoes: Array, times: Array, rng: np.random.Generator, rate: int, rt60: float
) -> Array:
    """Echoes that die away at each band's own pace: walls and air absorb more of the treble."""
    from scipy.fft import irfft, next_fast_len, rfft

    treble = rng.uniform(0.35, 0.95)
    decays = rt60 * np.array([rng.uniform(0.8, 1.3), 1, treble**0.25, treble**0.6, treble])
    size = next_fast_len(len(echoes) + rate // 50, real=True)
    spectrum, hertz = rfft(echoes, size), np.fft.rfftfreq(size, 1 / rate)
    tail = np.zeros(len(echoes), np.float32)
    for band, decay in zip(np.eye(len(decays)), decays, strict=True):
        shape = np.interp(hertz, _BAND_CENTRES, band) * 10 ** (rng.normal(0, 2) / 20)
        envelope = np.exp(times * np.float32(-np.log(1000) / decay))
        tail += irfft(spectrum * shape.astype(np.float32), size)[: len(echoes)] * envelope
    return tail

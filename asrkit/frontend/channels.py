"""What microphones, telephones and codecs do to speech. Length, timing and power are kept."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import soundfile
import soxr

from asrkit.arrays import Array
from asrkit.frontend.rooms import at_level_of

# Takes audio, its rate in Hz and a generator, and gives float32 audio of the same length.
ChannelEffect = Callable[[Array, int, np.random.Generator], Array]

_TELEPHONE_RATE, _WIDE_RATE = 8000, 16000
_TELEPHONE_BAND = (300, 3400)  # Hz
_CODED_PEAK = 0.5  # codecs get a healthy level, whatever the recording's gain
_MARGIN_SECONDS = 0.05  # of zeros, for filters to ring in and codecs to fill a frame


def telephone(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """A landline: 300 to 3400 Hz, at 8 kHz, in 8-bit mu-law (G.711)."""
    return _at_rate(audio, rate, _TELEPHONE_RATE, partial(_call, codec="ULAW"))


def gsm(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """A mobile call: the telephone's band, through GSM 06.10 at 13 kbit/s."""
    return _at_rate(audio, rate, _TELEPHONE_RATE, partial(_call, codec="GSM610"))


def narrowband(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """A recording made at 8 kHz: nothing above 4 kHz, and no other harm."""
    return _at_rate(audio, rate, _TELEPHONE_RATE, lambda samples, _: samples)


def mp3(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """MP3 at 16 kHz, at the lowest qualities of its variable bit rate."""
    # With a variable rate the header holds the encoder's delay, which the decoder then removes.
    level = rng.uniform(0.85, 0.99)
    codec = partial(_coded, format="MP3", bitrate_mode="VARIABLE", compression_level=level)
    return _at_rate(audio, rate, _WIDE_RATE, codec)


def opus(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """An internet call: Opus at 16 kHz and about 8 to 16 kbit/s."""
    codec = partial(_coded, format="OGG", subtype="OPUS", compression_level=rng.uniform(0.96, 0.99))
    return _at_rate(audio, rate, _WIDE_RATE, codec)


def clipping(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """An input that is overdriven by 6 to 20 dB."""
    centred = audio - audio.mean()
    limit = np.abs(centred).max() * 10 ** (-rng.uniform(6, 20) / 20)
    return at_level_of(audio, np.clip(centred, -limit, limit))


def microphone(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """A random microphone: a tilt, smooth bumps of a few dB, and a roll-off at each end."""
    knots = np.geomspace(50, 16000, 12)
    decibels = rng.normal(0, rng.uniform(1, 5), len(knots))
    decibels += rng.uniform(-2, 2) * np.log2(knots / 1000)
    low, high = np.exp(rng.uniform(np.log([40, 3500]), np.log([400, 16000])))

    def gain(hertz: Array) -> Array:
        colour = 10 ** (np.interp(np.log(hertz), np.log(knots), decibels) / 20)
        return np.asarray(colour * _band(hertz, low, high, order=2))

    return at_level_of(audio, _filtered(audio - audio.mean(), rate, gain))


CHANNEL_EFFECTS: dict[str, ChannelEffect] = {
    effect.__name__: effect
    for effect in (telephone, gsm, narrowband, mp3, opus, clipping, microphone)
}
# Opus is rare because it takes several times as long as any other.
_TRAINING_SHARES: dict[ChannelEffect, float] = {
    microphone: 0.25,
    narrowband: 0.2,
    gsm: 0.2,
    telephone: 0.15,
    clipping: 0.1,
    mp3: 0.06,
    opus: 0.04,
}


def random_channel(audio: Array, rate: int, rng: np.random.Generator) -> Array:
    """Any one of the effects, for training; half of the time after a random microphone."""
    effects, shares = zip(*_TRAINING_SHARES.items(), strict=True)
    effect: ChannelEffect = effects[rng.choice(len(effects), p=shares)]
    if effect is not microphone and rng.random() < 0.5:
        audio = microphone(audio, rate, rng)
    return effect(audio, rate, rng)


def _at_rate(audio: Array, rate: int, inner: int, change: Callable[[Array, int], Array]) -> Array:
    """Audio that is brought to the rate `inner`, changed there, and brought back."""
    margin = round(_MARGIN_SECONDS * rate)
    padded = np.pad((audio - audio.mean()).astype(np.float32), (0, margin))
    changed = change(soxr.resample(padded, rate, inner), inner)
    return at_level_of(audio, soxr.resample(changed, inner, rate)[: len(audio)])


def _call(audio: Array, rate: int, *, codec: str) -> Array:
    passed = _filtered(audio, rate, lambda hertz: _band(hertz, *_TELEPHONE_BAND, order=8))
    return _coded(passed, rate, format="WAV", subtype=codec)


def _coded(audio: Array, rate: int, **settings: Any) -> Array:
    """Audio after it was written with these settings of libsndfile and read again."""
    file = io.BytesIO()
    soundfile.write(file, audio / (np.abs(audio).max() / _CODED_PEAK + 1e-20), rate, **settings)
    file.seek(0)
    return np.asarray(soundfile.read(file, dtype="float32")[0])


def _band(hertz: Array, low: float, high: float, *, order: int) -> Array:
    """The gain of Butterworth filters that are 3 dB down at `low` and `high` Hz."""
    return np.asarray(
        ((1 + (low / hertz) ** (2 * order)) * (1 + (hertz / high) ** (2 * order))) ** -0.5
    )


def _filtered(audio: Array, rate: int, gain: Callable[[Array], Array]) -> Array:
    """Audio through a zero-phase filter, whose gain is a function of the frequency in Hz."""
    from scipy.fft import irfft, next_fast_len, rfft

    size = next_fast_len(len(audio) + round(_MARGIN_SECONDS * rate), real=True)
    gains = gain(np.maximum(np.fft.rfftfreq(size, 1 / rate), 1)).astype(np.float32)
    return np.asarray(irfft(rfft(audio, size) * gains, size)[: len(audio)])

"""A synthetic corpus of spoken digits: a pulse train and noise, shaped by formant filters.

It lets the demo and the tests run with no download. It is far easier than real speech, and no
claim rests on it.
"""

from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.corpus.synth_mouth import FRAME_RATE, draw_mouth
from asrkit.frontend.mixing import seeded, white_noise
from asrkit.utterance import Utterance

DIGITS = {
    "zero": "Z IH R OW",
    "one": "W AH N",
    "two": "T UW",
    "three": "TH R IY",
    "four": "F AO R",
    "five": "F AY V",
    "six": "S IH K S",
    "seven": "S EH V AH N",
    "eight": "EY T",
    "nine": "N AY N",
}


class _Sound(NamedTuple):
    """A target that the vocal tract passes through."""

    ms: float
    f1: float  # Hz
    f2: float
    f3: float
    voicing: float = 1.0  # amplitude
    hiss: float = 0.0  # amplitude
    hiss_centre: float = 4000.0  # Hz


_PAUSE = _Sound(0, 500, 1500, 2500, 0)
_PHONES = {
    "IY": [_Sound(170, 280, 2280, 3000)],
    "IH": [_Sound(100, 400, 1950, 2570)],
    "EH": [_Sound(110, 550, 1800, 2490)],
    "AH": [_Sound(100, 620, 1200, 2400)],
    "AO": [_Sound(150, 570, 850, 2420)],
    "UW": [_Sound(70, 340, 1300, 2250), _Sound(130, 300, 880, 2240)],
    "OW": [_Sound(90, 540, 1050, 2350), _Sound(90, 420, 820, 2330)],
    "AY": [_Sound(140, 720, 1200, 2500), _Sound(90, 420, 1950, 2550)],
    "EY": [_Sound(110, 480, 1900, 2520), _Sound(90, 330, 2200, 2750)],
    "W": [_Sound(80, 300, 620, 2180, 0.5)],
    "R": [_Sound(85, 350, 1100, 1480, 0.7)],
    "N": [_Sound(90, 250, 1500, 2650, 0.3)],
    "V": [_Sound(65, 240, 1100, 2150, 0.2, 0.04, 3000)],
    "Z": [_Sound(90, 250, 1450, 2600, 0.2, 0.15, 5200)],
    "S": [_Sound(115, 320, 1450, 2600, 0, 0.25, 5400)],
    "F": [_Sound(100, 340, 1100, 2150, 0, 0.06, 2800)],
    "TH": [_Sound(100, 320, 1350, 2550, 0, 0.05, 4300)],
    "T": [_Sound(50, 350, 1650, 2600, 0), _Sound(55, 350, 1650, 2600, 0, 0.22, 3800)],
    "K": [_Sound(50, 300, 1950, 2600, 0), _Sound(40, 300, 1950, 2600, 0, 0.2, 2100)],
}
_HOP_SECONDS = 0.01
_BACKGROUND = 3e-4  # amplitude of the room's noise


def lexicon_text() -> str:
    """The digits' pronunciations, as a lexicon file."""
    return "".join(f"{word} {phones}\n" for word, phones in DIGITS.items())


def synthesize(voice: int, number: int, *, seed: int, rate: int) -> Utterance:
    """One voice's `number`th string of digits. Each seed has voices of its own."""
    speaker = f"synth{seed}-v{voice:02d}"
    traits = seeded(seed, speaker)
    height = traits.random()  # from a long vocal tract with a low pitch to a short, high one
    pitch, tract = 95 * 2.2**height, 0.93 + 0.22 * height + traits.normal(0, 0.02)
    tempo = traits.uniform(0.85, 1.2)
    name = f"{speaker}-{number:03d}"
    rng = seeded(seed, name)
    words = [str(word) for word in rng.choice(list(DIGITS), rng.integers(2, 6))]

    sounds = [_PAUSE._replace(ms=rng.uniform(200, 350))]
    for word in words:
        sounds += [sound for phone in DIGITS[word].split() for sound in _PHONES[phone]]
        sounds.append(_PAUSE._replace(ms=float(rng.choice([10, 40, 160]))))
    sounds.append(_PAUSE._replace(ms=rng.uniform(150, 300)))
    tracks = _tracks(np.array(sounds), tract, tempo, rng)
    audio = _render(tracks, pitch * rng.uniform(0.93, 1.07), rate, rng)
    audio *= rng.uniform(0.2, 0.4) / np.abs(audio).max()
    audio += _BACKGROUND * white_noise(rng, len(audio))
    f1, f2, _, voicing, hiss, _ = tracks[:, :: round(1 / (_HOP_SECONDS * FRAME_RATE))]
    video = draw_mouth(f1 / tract, f2 / tract, voicing, hiss, traits.uniform(0.9, 1.1), rng)
    streams = {"audio": audio.astype(np.float32), "video": video}
    return Utterance(name, name, speaker, " ".join(words), True, len(audio) / rate, streams=streams)


def _tracks(sounds: Array, tract: float, tempo: float, rng: np.random.Generator) -> Array:
    """Every field of _Sound after `ms`, gliding from target to target: (6, frames)."""
    seconds = sounds[:, 0] / 1000 * tempo * rng.uniform(0.8, 1.25, len(sounds))
    targets = sounds[:, 1:] * rng.normal(1, 0.03, (len(sounds), 6))
    targets *= [tract, tract, tract, 1, 1, tract]
    ends = np.cumsum(seconds)
    held = np.column_stack([ends - 0.8 * seconds, ends - 0.2 * seconds]).ravel()
    times = np.arange(0, ends[-1], _HOP_SECONDS)
    return np.array([np.interp(times, held, np.repeat(track, 2)) for track in targets.T])


def _render(tracks: Array, pitch: float, rate: int, rng: np.random.Generator) -> Array:
    """Filter both sources frame by frame in the frequency domain, and overlap-add."""
    hop, frames = round(_HOP_SECONDS * rate), tracks.shape[1]
    samples = (frames + 1) * hop
    cycles = np.cumsum(pitch * np.linspace(1.1, 0.88, samples) / rate)
    pulses = np.diff(np.floor(cycles), prepend=0) * np.sqrt(rate / pitch)
    hertz = np.fft.rfftfreq(4 * hop, 1 / rate)

    def resonance(centre: Array | float, bandwidth: float) -> Array:
        return np.asarray(1 / (1 - (hertz / centre) ** 2 + 1j * hertz * bandwidth / centre**2))

    def filtered(source: Array, response: Array, amplitude: Array) -> Array:
        pieces = np.lib.stride_tricks.sliding_window_view(source, 2 * hop)[::hop]
        response = response / np.sqrt((np.abs(response) ** 2).mean(axis=1, keepdims=True))
        return np.asarray(np.fft.rfft(pieces * np.hanning(2 * hop), 4 * hop) * response * amplitude)

    f1, f2, f3, voicing, hiss, hiss_centre = tracks[:, :, None]
    vowel = resonance(f1, 90) * resonance(f2, 110) * resonance(f3, 160) * resonance(3600, 250)
    vowel *= resonance(4600, 400) / (1 + 1j * hertz / 600)  # the glottis falls 6 dB an octave
    frication = resonance(hiss_centre, 1800) * (hertz / hiss_centre)
    spectra = filtered(pulses, vowel, voicing) + filtered(
        white_noise(rng, samples), frication, hiss
    )
    pieces = np.fft.irfft(spectra).reshape(frames, 4, hop)
    audio = np.zeros((frames + 3, hop))
    for quarter in range(4):
        audio[quarter : quarter + frames] += pieces[:, quarter]
    return audio.ravel()

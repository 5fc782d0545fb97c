"""Varied copies of a training recording, which inherit the clean recording's alignment.

Aligning in noise would make mistakes, and teach them.
"""

import math
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.arrays import Array
from asrkit.encoder.model import FRAME_RATE
from asrkit.frontend.augmentation import at_speed, without_outer_pauses
from asrkit.frontend.channels import random_channel
from asrkit.frontend.mixing import NoiseSource, power
from asrkit.frontend.rooms import RoomSource, reverberate


class _Kind(NamedTuple):
    snrs: tuple[float, float]  # dB
    room_share: float = 0.0
    channel: bool = False


_NOISY = _Kind((-3, 15))
_KINDS = (_NOISY, _Kind((3, 35), room_share=1), _NOISY, _Kind((5, 40), 0.3, channel=True))
_SPEED = 0.15  # the most that its logarithm moves
_TRIMMED_SHARE, _PADDED_SHARE, _GATED_SHARE = 0.2, 0.3, 0.1
_PAUSE_SECONDS, _GATE_SECONDS = 0.4, 0.2  # at most, at each end
_COPIED_SECONDS = 8000  # in all; twice as much gained nothing on held-out speakers
_COPIES = (1, 8)
_ALIGNED_RATE = 100  # frames a second, of the clean alignment
_ALIGNED_CENTRE = 0.0125  # seconds: the middle of its first frame
_EDGE_FRAMES = 2  # past the clean recording's ends, its first and last states last this long


def copies_for(seconds: float) -> int:
    """How many varied copies to train on, besides the clean one, for a corpus of this length."""
    return int(np.clip(math.ceil(_COPIED_SECONDS / seconds), *_COPIES))


class Copy(NamedTuple):
    """Audio whose time t is the clean recording's `start + speed * t`, in seconds."""

    audio: Array
    start: float = 0.0
    speed: float = 1.0

    def states(self, model: Model, clean: Array, frames: int) -> Array:
        """The state in each of the encoder's frames, from those in the clean MFCC frames."""
        assert model.silence is not None, "copies have pauses added"
        times = self.start + self.speed * np.arange(frames) / FRAME_RATE
        rows = np.rint((times - _ALIGNED_CENTRE) * _ALIGNED_RATE).astype(int)
        pause = model.states_of([model.silence])
        inside = (rows >= -_EDGE_FRAMES) & (rows < len(clean) + _EDGE_FRAMES)
        return np.where(inside, clean.take(rows, mode="clip"), pause[len(pause) // 2])


def varied_copy(
    audio: Array,
    rate: int,
    turn: int,
    rng: np.random.Generator,
    *,
    noise: NoiseSource,
    room: RoomSource,
) -> Copy:
    """A recording at another speed, with other pauses, and in noise.

    As `turn` counts up, the noise is loud, in a room, loud, and before a channel. Give the copy's
    number plus the recording's, so that even one copy of a corpus has every kind.
    """
    kind, edit, start = _KINDS[turn % len(_KINDS)], rng.random(), 0.0
    audio = audio - audio.mean()
    if edit < _TRIMMED_SHARE:
        kept = without_outer_pauses(audio, rate)
        audio, start = audio[kept], kept.start / rate
    speed = math.exp(rng.uniform(-_SPEED, _SPEED))
    copy = Copy(at_speed(audio, speed), start, speed)
    wanted = power(copy.audio) * 10 ** (-rng.uniform(*kind.snrs) / 10)
    if edit > 1 - _PADDED_SHARE:
        copy = _padded(copy, rate, rng, _PAUSE_SECONDS)
    audio = copy.audio
    if rng.random() < kind.room_share:
        audio = reverberate(audio, room(rng))
    added = noise(rng, len(audio))
    audio = audio + added * np.float32(math.sqrt(wanted / (power(added) + 1e-20)))
    copy = copy._replace(audio=random_channel(audio, rate, rng) if kind.channel else audio)
    return _padded(copy, rate, rng, _GATE_SECONDS) if rng.random() < _GATED_SHARE else copy


def _padded(copy: Copy, rate: int, rng: np.random.Generator, seconds: float) -> Copy:
    before, after = rng.integers(round(seconds * rate), size=2).tolist()
    start = copy.start - before / rate * copy.speed
    return Copy(np.pad(copy.audio, (before, after)), start, copy.speed)

"""One row of an archive."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError

CLEAN = "clean"


class State(Enum):
    """Whether stages work on an utterance. Only SKIPPED is stored."""

    USABLE = "usable"
    LACKING = "lacking"  # it has not what the running stage needs, which stops nothing
    FAILED = "failed"  # the running stage could not do it, which stops all but --skip-bad
    SKIPPED = "skipped"  # a stage gave up on it


class Status(NamedTuple):
    """An utterance's state, and anything that the user should be told about it."""

    state: State = State.USABLE
    reason: str = ""


USABLE = Status()


@dataclass(slots=True, repr=False)
class Utterance:
    """A recording's metadata, and whichever of its streams were read."""

    id: str
    source: str = ""  # the id at import, which all noisy copies share
    speaker: str = ""  # empty if unknown
    text: str = ""
    has_text: bool = False  # an empty transcript is not a missing one
    seconds: float = 0.0
    noise: str = ""  # the room, noise and channel effect that were added, joined by +
    snr_label: str = CLEAN  # the SNR as it was asked for: "10", or "0:20" for a range
    snr: float = math.inf  # dB, as mixed
    gain: float = 1.0  # what the speech was multiplied by so that the mixture would not clip
    video: str = ""  # the absolute path of its video file, if it has one
    video_start: float = 0.0  # seconds into that file
    video_spoiling: str = ""  # what `spoil-video` has done to the pictures as they are read
    recording: int = 0  # the content key of what was imported; 0 if there was nothing
    status: Status = USABLE
    measures: dict[str, float] = field(default_factory=dict)
    streams: dict[str, Array] = field(default_factory=dict)

    def __repr__(self) -> str:
        facts = [repr(self.id), f"{self.seconds:.2f} s", self.speaker, self.condition]
        facts += [repr(shorten(self.text, 60)) if self.has_text else "", self.status.reason]
        facts += [f"{name} {np.shape(rows)}" for name, rows in self.streams.items()]
        return f"Utterance({', '.join(filter(None, facts))})"

    @property
    def skipped(self) -> str:
        """The stage that gave up on it, and why; empty if none did."""
        return self.status.reason if self.status.state is State.SKIPPED else ""

    @skipped.setter
    def skipped(self, reason: str) -> None:
        self.status = Status(State.SKIPPED, reason) if reason else USABLE

    @property
    def is_usable(self) -> bool:
        """Whether the running stage can work on it."""
        return self.status.state is State.USABLE

    def fail(self, reason: str) -> None:
        """Record that the running stage could not do it."""
        self.status = Status(State.FAILED, reason)

    def pass_over(self, reason: str = "") -> None:
        """Record that it lacks what the running stage needs, unless it was unusable already."""
        if self.is_usable:
            self.status = Status(State.LACKING, reason)

    def remark(self, text: str) -> None:
        """Have the user told something about it."""
        self.status = Status(self.status.state, text)

    @property
    def video_key(self) -> tuple[str, str, float, str]:
        """What copies that show the same pictures share."""
        return self.source, self.video, self.video_start, self.video_spoiling

    @property
    def condition(self) -> str:
        """The noise and SNR in one word, such as ``white-10dB``."""
        return condition_name(self.noise, self.snr_label)


Batch = list[Utterance]


def condition_name(noise: str, snr_label: str) -> str:
    """``clean``, ``white-10dB``, or for a room or channel with no noise its name alone."""
    if snr_label == CLEAN:
        return noise or CLEAN
    return f"{noise}-{snr_label}dB"


def usable(batch: Batch) -> Batch:
    """The utterances that no stage has given up on, and that the running one can work on."""
    return [u for u in batch if u.is_usable]


def require_clean(utterance: Utterance) -> None:
    """Refuse an utterance with added noise where clean speech is to be learned from."""
    if utterance.noise:
        raise AsrkitError(
            "it has added noise, and this stage learns from clean speech. "
            "Select that with `asrkit subset --snr clean`."
        )


def for_each(batch: Batch, step: Callable[[Utterance], object]) -> Batch:
    """Apply `step` to each usable utterance, noting its failures for the runner to judge."""
    for utterance in usable(batch):
        try:
            step(utterance)
        except AsrkitError as error:
            utterance.fail(str(error))
    return batch

"""One row of an archive."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from asrkit.arrays import Array
from asrkit.errors import AsrkitError

CLEAN = "clean"


@dataclass(slots=True)
class Utterance:
    """A recording's metadata, and whichever of its streams were read."""

    id: str
    source: str = ""  # the id at import, which all noisy copies share
    speaker: str = ""  # empty if unknown
    text: str = ""
    has_text: bool = False  # an empty transcript is not a missing one
    seconds: float = 0.0
    noise: str = ""  # empty if none was added
    snr_label: str = CLEAN  # the SNR as it was asked for: "10", or "0:20" for a range
    snr: float = math.inf  # dB, as mixed
    gain: float = 1.0  # what the speech was multiplied by so that the mixture would not clip
    video: str = ""  # the absolute path of its video file, if it has one
    video_start: float = 0.0  # seconds into that file
    recording: int = 0  # the content key of what was imported; 0 if there was nothing
    skipped: str = ""  # the stage that gave up on it, and why
    measures: dict[str, float] = field(default_factory=dict)
    streams: dict[str, Array] = field(default_factory=dict)
    problem: str = ""  # why the running stage failed on it; never stored
    remark: str = ""  # what the running stage has to say of it; never stored
    idle: bool = False  # it lacks what the running stage needs, by no fault; never stored

    @property
    def video_key(self) -> tuple[str, str, float]:
        """What copies that show the same pictures share."""
        return self.source, self.video, self.video_start

    @property
    def condition(self) -> str:
        """The noise and SNR in one word, such as ``white-10dB``."""
        return f"{self.noise}-{self.snr_label}dB" if self.noise else CLEAN


Batch = list[Utterance]


def usable(batch: Batch) -> Batch:
    """The utterances that no stage has given up on, and that the running one can work on."""
    return [u for u in batch if not (u.skipped or u.problem or u.idle)]


def with_only(batch: Batch, streams: Collection[str] = ()) -> Batch:
    """Drop all other streams, so that a worker need not send them back."""
    for utterance in batch:
        utterance.streams = {x: y for x, y in utterance.streams.items() if x in streams}
    return batch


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
            utterance.problem = str(error)
    return batch

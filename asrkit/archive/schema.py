"""Which streams an archive of utterances holds, and how long each one travels."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from asrkit.archive.container import TEXT
from asrkit.archive.frontend import FrontEnd, Settings

# Utterance's stored fields.
COLUMNS = {
    "id": TEXT,
    "source": TEXT,
    "recording": np.dtype("i8"),
    "speaker": TEXT,
    "text": TEXT,
    "has_text": np.dtype(bool),
    "seconds": np.dtype("f8"),
    "noise": TEXT,
    "snr_label": TEXT,
    "snr": np.dtype("f8"),
    "gain": np.dtype("f8"),
    "video": TEXT,
    "video_start": np.dtype("f8"),
    "skipped": TEXT,
}

SEGMENTS = np.dtype([("label", TEXT), ("start", "f8"), ("end", "f8")])  # times in seconds
WORDS = np.dtype(
    [*((name, SEGMENTS[name]) for name in ("label", "start", "end")), ("confidence", "f8")]
)
SENTENCES = np.dtype([("text", TEXT), ("score", "f8")])  # best first; scores in nats


@dataclass(frozen=True)
class _Role:
    step: int  # a stream derives from those of earlier steps
    maker: str
    until: tuple[str, ...] = ()  # dropped once one of these is written


_ENHANCING = ("features",)
ROLES = {
    "audio": _Role(0, "import", ("logmel", "features")),
    "video": _Role(0, "synth", ("logmel", "features")),
    "logmel": _Role(1, "featurize --kind logmel", _ENHANCING),
    "level": _Role(1, "featurize", ("words",)),
    "noise": _Role(2, "estimate-noise", _ENHANCING),
    "mask": _Role(3, "mask", _ENHANCING),
    "restored": _Role(4, "reconstruct", _ENHANCING),
    "features": _Role(5, "featurize", ("words",)),
    "confidence": _Role(5, "featurize --kind lips"),
    "words": _Role(6, "decode"),
    "nbest": _Role(6, "decode"),
    "aligned_words": _Role(6, "align"),
    "aligned_phones": _Role(6, "align"),
    "aligned_states": _Role(6, "align"),
}


@dataclass(frozen=True)
class Stream:
    """What all utterances' parts of one stream have in common."""

    rate: float  # rows per second; 0 for a table, whose rows carry their own times
    front_end: FrontEnd
    shape: tuple[int, ...] = ()  # of one row
    dtype: np.dtype[np.generic] = field(default_factory=lambda: np.dtype("f4"))
    start: float = 0.0  # seconds from the start of an utterance to its first row
    content: str = ""  # what a table's labels are: "word", "phone" or "state"

    def enhanced(self, stage: str, method: str, settings: Settings) -> "Stream":
        """A stream of the same shape, one enhancement stage later."""
        front_end = self.front_end.enhanced(stage, {"method": method} | settings)
        return replace(self, front_end=front_end)


@dataclass(frozen=True)
class Schema:
    """Everything about an archive's layout but its rows."""

    streams: dict[str, Stream]
    measures: tuple[str, ...] = ()  # names of per-utterance numbers, such as the blind SNR
    keep: tuple[str, ...] = ()

    def writing(
        self, written: dict[str, Stream], measures: Iterable[str], keep: Iterable[str]
    ) -> "Schema":
        """The schema after a stage has written some streams: nothing stale, nothing spent."""
        keep = tuple(sorted({*self.keep, *keep}))
        step = min(ROLES[name].step for name in written)
        fresh = {name: s for name, s in self.streams.items() if ROLES[name].step <= step}
        streams = {
            name: stream
            for name, stream in (fresh | written).items()
            if name in keep or written.keys().isdisjoint(ROLES[name].until)
        }
        lasting = () if "audio" in written else self.measures
        return Schema(streams, tuple(sorted({*lasting, *measures})), keep)


def audio_stream(rate: int) -> Stream:
    """Mono audio at `rate` Hz, with full scale at 1."""
    return Stream(rate, FrontEnd({"rate": rate}))

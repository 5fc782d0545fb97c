"""Which streams an archive of utterances holds, and how long each one travels."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from asrkit.archive.container import TEXT
from asrkit.archive.frontend import FrontEnd, Settings
from asrkit.errors import MissingStreamError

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
    "video_spoiling": TEXT,
    "skipped": TEXT,
}
OPTIONAL_COLUMNS = {"video_spoiling"}  # of text, which is empty where an older file lacks them

# Times are in seconds.
SEGMENTS: np.dtype[Any] = np.dtype([("label", TEXT), ("start", "f8"), ("end", "f8")])
WORDS = np.dtype(
    [*((name, SEGMENTS[name]) for name in ("label", "start", "end")), ("confidence", "f8")]
)
SCORED_WORDS = np.dtype([*((name, WORDS[name]) for name in WORDS.names or ()), ("doubtful", bool)])
SENTENCES = np.dtype([("text", TEXT), ("score", "f8")])  # best first; scores in nats


# For messages about a missing stream: the command that writes it.
MAKERS = {
    "audio": "import",
    "video": "synth",
    "logmel": "featurize --kind logmel",
    "level": "featurize",
    "noise": "estimate-noise",
    "mask": "mask",
    "restored": "reconstruct",
    "features": "featurize",
    "confidence": "featurize --kind lips",
    "words": "decode",
    "nbest": "decode",
    "aligned_words": "align",
    "aligned_phones": "align",
    "aligned_states": "align",
    "aligned_doubts": "align --tolerant",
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
    # The streams that it was computed from, however indirectly. Writing one of them anew drops it.
    derived_from: frozenset[str] = field(default=frozenset(), compare=False)

    def enhanced(self, stage: str, settings: Settings) -> Stream:
        """A stream of the same shape, one enhancement stage later."""
        return replace(self, front_end=self.front_end.enhanced(stage, settings))


@dataclass(frozen=True)
class Schema:
    """Everything about an archive's layout but its rows."""

    streams: dict[str, Stream]  # the least derived first
    measures: tuple[str, ...] = ()  # names of per-utterance numbers, such as the blind SNR
    keep: tuple[str, ...] = ()
    phone_labels: bool = False  # whether the transcripts are phones, and not words

    def require(self, holder: str, *names: str) -> str:
        """The first of the named streams that there is. `holder` names the archive."""
        for name in names:
            if name in self.streams:
                return name
        wanted = names[-1]
        if wanted == "audio" or any(wanted in x.derived_from for x in self.streams.values()):
            remedy = f"Use an archive from earlier in the chain, or pass --keep {wanted} there."
        elif wanted in MAKERS:
            remedy = f"Run `asrkit {MAKERS[wanted]}` on it first."
        else:
            remedy = "Check the name."
        held = ", ".join(self.streams) or "no streams"
        raise MissingStreamError(f"{holder} has no {' or '.join(names)}: it holds {held}. {remedy}")

    def writing(
        self,
        written: dict[str, Stream],
        reads: Collection[str],
        *,
        spends: Collection[str] = (),
        measures: Iterable[str] = (),
        keep: Iterable[str] = (),
    ) -> Schema:
        """The schema after a stage has written some streams: nothing stale, nothing spent."""
        keep = tuple(sorted({*self.keep, *keep}))
        stale = {x for x, stream in self.streams.items() if stream.derived_from & written.keys()}
        stale.update(written)
        sources = frozenset(reads).union(*(self.streams[name].derived_from for name in reads))
        streams = {
            name: stream
            for name, stream in self.streams.items()
            if (name not in stale and (name in keep or name not in spends))
            or (name in written and name in reads)  # it is replaced below, and keeps its place
        }
        for name, stream in written.items():
            streams[name] = replace(stream, derived_from=(sources | stream.derived_from) - stale)
        lasting = () if "audio" in written else self.measures
        return replace(
            self, streams=streams, measures=tuple(sorted({*lasting, *measures})), keep=keep
        )


def audio_stream(rate: int) -> Stream:
    """Mono audio at `rate` Hz, with full scale at 1."""
    return Stream(rate, FrontEnd({"rate": rate}))

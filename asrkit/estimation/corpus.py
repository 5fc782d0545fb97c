"""What training asks of its data."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from asrkit.acoustic.transforms import Transform
from asrkit.arrays import Array, split_at

# For each word of a transcript, the frames at which its states begin, and at which the last ends.
Timing = list[Array]


class Features(Protocol):
    """Utterances in batches that can be read again and again."""

    def __len__(self) -> int: ...

    def features(self, batch: int) -> tuple[Array, Array]:
        """The batch's float32 frames end to end, (frames, dims), and its utterances' offsets."""


class Corpus(Features, Protocol):
    """The same, with what was said."""

    def transcripts(self, batch: int) -> list[list[str]]:
        """The words of each of the batch's utterances."""

    def timings(self, batch: int) -> list[Timing | None]:
        """When those words were said, if an earlier alignment tells."""


@dataclass(frozen=True)
class Transformed:
    """A corpus whose features pass through a transform."""

    corpus: Corpus
    transform: Transform

    def __len__(self) -> int:
        return len(self.corpus)

    def features(self, batch: int) -> tuple[Array, Array]:
        frames, offsets = self.corpus.features(batch)
        return np.concatenate([self.transform(part) for part in split_at(frames, offsets)]), offsets

    def transcripts(self, batch: int) -> list[list[str]]:
        return self.corpus.transcripts(batch)

    def timings(self, batch: int) -> list[Timing | None]:
        return self.corpus.timings(batch)

"""Speaker-adaptive training: a corpus in which every speaker has been mapped to the model."""

from typing import Protocol

import numpy as np

from asrkit.acoustic.adaptation import adapted, estimate_map
from asrkit.acoustic.model import Model
from asrkit.acoustic.transforms import Transform
from asrkit.arrays import Array, split_at
from asrkit.estimation.corpus import Corpus, Timing
from asrkit.parallel import Workers, ordered_map
from asrkit.search.recognition import Aligner

# Some groups stay as they are, so that the model also serves where there is little to adapt to.
_UNADAPTED_EVERY = 3


class Speakers(Protocol):
    """A corpus's utterances in groups of one speaker and condition."""

    def __len__(self) -> int: ...

    def sample(self, group: int) -> list[tuple[Array, list[str]]]:
        """Enough of a group's utterances to adapt to: their features and their words."""

    def groups(self, batch: int) -> list[int | None]:
        """The group of each of a batch's utterances; None if its speaker is unknown."""


class Adapted:
    """A corpus under its speakers' maps. `transforms` are those that it has been through."""

    def __init__(self, corpus: Corpus, speakers: Speakers, transforms: list[Transform]) -> None:
        self._corpus, self._speakers, self._transforms = corpus, speakers, transforms
        self._maps: list[Array | None] = [None] * len(speakers)
        self._groups = list(map(speakers.groups, range(len(corpus))))

    def readapt(self, model: Model, workers: Workers) -> None:
        """Estimate every map anew, for a model that has no transforms of its own."""
        aligner = Aligner(model, model.vocabulary)

        def estimate(group: int) -> Array | None:
            if group % _UNADAPTED_EVERY == _UNADAPTED_EVERY - 1:
                return None
            found = []
            for frames, words in self._speakers.sample(group):
                for transform in self._transforms:
                    frames = transform(frames)
                current = adapted(frames, self._maps[group])
                found.append((frames, current, aligner.align(current, words).states))
            return estimate_map(model, found)

        self._maps = list(ordered_map(estimate, range(len(self._maps)), workers))

    def __len__(self) -> int:
        return len(self._corpus)

    def features(self, batch: int) -> tuple[Array, Array]:
        frames, offsets = self._corpus.features(batch)
        pairs = zip(split_at(frames, offsets), self._groups[batch], strict=True)
        parts = [adapted(x, None if group is None else self._maps[group]) for x, group in pairs]
        return np.concatenate(parts), offsets

    def transcripts(self, batch: int) -> list[list[str]]:
        return self._corpus.transcripts(batch)

    def timings(self, batch: int) -> list[Timing | None]:
        return self._corpus.timings(batch)

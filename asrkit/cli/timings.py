"""The word and state times in an archive from `align`, for training another model from."""

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.arrays import split_at
from asrkit.errors import AsrkitError
from asrkit.hmm.corpus import Timing
from asrkit.text import word_key, words_of
from asrkit.utterance import Utterance


class Timings:
    """Looks utterances up by id, or else by source, and gives times in frames of `features`."""

    def __init__(self, aligned: Archive, features: Stream) -> None:
        aligned.require("aligned_states")
        self._aligned, self._features = aligned, features
        self._rows = {u.source: row for row, u in enumerate(aligned.utterances())}
        self._rows |= {u.id: row for row, u in enumerate(aligned.utterances())}

    def check(self, utterance: Utterance) -> bool:
        """Whether the utterance was aligned. One that is absent, or has other words, is refused."""
        row = self._row(utterance)
        (found,) = self._aligned.read(range(row, row + 1), ["aligned_words"])
        if (words := found.streams.get("aligned_words")) is None:
            return False
        if list(map(word_key, words["label"])) != list(map(word_key, words_of(utterance.text))):
            raise AsrkitError(f"{self._aligned.name} has other words for it. Align it again.")
        return True

    def of(self, utterance: Utterance) -> Timing:
        """When each word's states begin, and its last one ends."""
        rows = range(row := self._row(utterance), row + 1)
        words, states = (self._aligned.joined(f"aligned_{x}s", rows)[0] for x in ("word", "state"))
        spans = np.searchsorted(states["start"], np.column_stack([words["start"], words["end"]]))
        starts = split_at(states["start"], spans.ravel())[::2]
        return [
            (np.append(begun, end) - self._features.start) * self._features.rate
            for begun, end in zip(starts, words["end"], strict=True)
        ]

    def _row(self, utterance: Utterance) -> int:
        if (row := self._rows.get(utterance.id, self._rows.get(utterance.source))) is None:
            raise AsrkitError(f"it is not in {self._aligned.name}. Align the same utterances.")
        return row

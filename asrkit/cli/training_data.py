"""An archive as `train-hmm` reads it: screened once, then streamed on every pass."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array, offsets_of, split_at
from asrkit.cli.runner import Run
from asrkit.text import words_of
from asrkit.utterance import Utterance, for_each


class TrainingData:
    """The utterances of an archive that have passed every screening."""

    def __init__(self, archive: Archive, run: Run) -> None:
        self._archive, self._run = archive, run
        self._batches = list(archive.batches())
        self._dropped: dict[range, set[int]] = defaultdict(set)  # positions within a batch

    def __len__(self) -> int:
        return len(self._batches)

    def screen(self, check: Callable[[int, Utterance], object]) -> bool:
        """Drop what fails `check`, given its frame count and an utterance. Say if any did."""
        failed_before, self._run.done = self._run.failed, 0
        for rows in self._batches:
            lengths = np.diff(self._archive.offsets("features", rows)).tolist()
            for i, utterance in enumerate(self._archive.read(rows)):
                if i not in self._dropped[rows]:
                    for_each([utterance], partial(check, lengths[i]))
                    self._run.settle([utterance])
                    if utterance.skipped:
                        self._dropped[rows].add(i)
        self._run.require_some()
        self._batches = [rows for rows in self._batches if len(self._dropped[rows]) < len(rows)]
        return self._run.failed > failed_before

    def features(self, batch: int) -> tuple[Array, Array]:
        """The batch's frames end to end, (frames, dims), and its utterances' offsets."""
        rows = self._batches[batch]
        frames, offsets = self._archive.joined("features", rows)
        if dropped := self._dropped[rows]:
            parts = [part for i, part in enumerate(split_at(frames, offsets)) if i not in dropped]
            return np.concatenate(parts), offsets_of(parts)
        return frames, offsets

    def transcripts(self, batch: int) -> list[list[str]]:
        """The words of each of the batch's utterances."""
        rows = self._batches[batch]
        texts = self._archive.column("text", rows)
        return [words_of(text) for i, text in enumerate(texts) if i not in self._dropped[rows]]

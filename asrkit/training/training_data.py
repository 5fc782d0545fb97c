"""An archive as `train-hmm` reads it: screened once, then streamed on every pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array, offsets_of, split_at
from asrkit.estimation.corpus import Timing
from asrkit.pipeline.run import Run
from asrkit.stages.common.adapting import Groups
from asrkit.stages.common.transcripts import Transcripts
from asrkit.training.timings import Timings
from asrkit.utterance import Utterance, for_each


class TrainingData:
    """The utterances of an archive that have passed every screening."""

    def __init__(
        self, archive: Archive, run: Run, transcripts: Transcripts, timings: Timings | None
    ) -> None:
        self.split = transcripts.split
        self._archive, self._run, self._timings = archive, run, timings
        run.recount()
        self._batches = list(archive.batches())
        self._dropped: dict[range, set[int]] = defaultdict(set)  # positions within a batch

    def __len__(self) -> int:
        return len(self._batches)

    def screen(self, check: Callable[[int, Utterance], object], *, skip_bad: bool) -> bool:
        """Drop what fails `check`, given its frame count and an utterance. Say if any did."""
        self._run.counts.done, dropped_any = 0, False
        for rows in self._batches:
            lengths = np.diff(self._archive.offsets("features", rows)).tolist()
            for i, utterance in self._kept(rows, enumerate(self._archive.read(rows))):
                if not lengths[i]:
                    utterance.pass_over()
                self._run.settle(
                    for_each([utterance], partial(check, lengths[i])), skip_bad=skip_bad
                )
                if not utterance.is_usable:
                    self._dropped[rows].add(i)
                    dropped_any = True
        self._run.counts.require_some()
        self._batches = [rows for rows in self._batches if len(self._dropped[rows]) < len(rows)]
        return dropped_any

    def features(self, batch: int) -> tuple[Array, Array]:
        """The batch's frames end to end, (frames, dims), and its utterances' offsets."""
        rows = self._batches[batch]
        frames, offsets = self._archive.joined("features", rows)
        if not self._dropped[rows]:
            return frames, offsets
        parts = self._kept(rows, split_at(frames, offsets))
        return np.concatenate(parts), offsets_of(parts)

    def transcripts(self, batch: int) -> list[list[str]]:
        """The words of each of the batch's utterances."""
        rows = self._batches[batch]
        return list(map(self.split, self._kept(rows, self._archive.column("text", rows))))

    def timings(self, batch: int) -> list[Timing | None]:
        """When those words were said, if an alignment was given."""
        rows = self._batches[batch]
        if self._timings is None:
            return [None] * (len(rows) - len(self._dropped[rows]))
        return list(map(self._timings.of, self._kept(rows, self._archive.read(rows))))

    def utterances(self, batch: int) -> list[tuple[int, Utterance]]:
        """The batch's rows in the archive, and their metadata."""
        rows = self._batches[batch]
        return self._kept(rows, zip(rows, self._archive.read(rows), strict=True))

    @property
    def copies(self) -> float:
        """How many copies of each recording there are, on average."""
        sources = (self._kept(rows, self._archive.column("source", rows)) for rows in self._batches)
        counts = Counter(chain.from_iterable(sources))
        return counts.total() / len(counts)

    def _kept[Item](self, rows: range, items: Iterable[Item]) -> list[Item]:
        return [item for i, item in enumerate(items) if i not in self._dropped[rows]]


class TrainingSpeakers:
    """The speakers of some training data, each in each condition."""

    def __init__(self, archive: Archive, data: TrainingData) -> None:
        self._archive, self._data = archive, data
        rows = chain.from_iterable(map(data.utterances, range(len(data))))
        self._groups = Groups(archive, rows)

    def __len__(self) -> int:
        return len(self._groups)

    def sample(self, group: int) -> list[tuple[Array, list[str]]]:
        """Enough of a group's utterances to adapt to: their features and their words."""
        rows = self._groups.rows(group)
        texts = (self._archive.column("text", range(row, row + 1))[0] for row in rows)
        return list(
            zip(map(self._groups.features, rows), map(self._data.split, texts), strict=True)
        )

    def groups(self, batch: int) -> list[int | None]:
        """The group of each of a batch's utterances; None if its speaker is unknown."""
        return [self._groups.of(utterance) for _, utterance in self._data.utterances(batch)]

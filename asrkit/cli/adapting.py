"""An archive's utterances in groups of one speaker and one condition, and adapting to each."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.cli.runner import Run
from asrkit.hmm.model import MAX_FEATURE
from asrkit.hmm.recognition import Decoder
from asrkit.utterance import Utterance

_SAMPLE_SECONDS = 120.0  # more speech than this tells no more of a speaker


class Groups:
    """Numbers the groups of some rows. A clean copy is never in a group with a noisy one."""

    def __init__(self, archive: Archive, rows: Iterable[tuple[int, Utterance]]) -> None:
        self._archive = archive
        self._numbers: dict[tuple[str, str], int] = {}
        self._rows: dict[int, list[int]] = defaultdict(list)
        seconds: dict[int, float] = defaultdict(float)
        for row, utterance in rows:
            if utterance.speaker and not utterance.skipped:
                key = utterance.speaker, utterance.condition
                group = self._numbers.setdefault(key, len(self._numbers))
                if seconds[group] < _SAMPLE_SECONDS:
                    seconds[group] += utterance.seconds
                    self._rows[group].append(row)

    def __len__(self) -> int:
        return len(self._numbers)

    def of(self, utterance: Utterance) -> int | None:
        """An utterance's group; None if its speaker is unknown."""
        return self._numbers.get((utterance.speaker, utterance.condition))

    def rows(self, group: int) -> list[int]:
        """Enough of a group's rows to adapt to."""
        return self._rows[group]

    def features(self, row: int) -> Array:
        """A row's features, which may have no frames."""
        return self._archive.joined("features", range(row, row + 1))[0]


class Adaptations:
    """Each group's unsupervised adaptation. An utterance with no speaker is a group of its own."""

    def __init__(self, run: Run, archive: Archive, decoder: Decoder, passes: int | None) -> None:
        self._decoder, self._archive = decoder, archive
        self._passes = decoder.model.decoding.adaptation_passes if passes is None else passes
        self._groups = Groups(archive, enumerate(archive.utterances()) if self._passes else ())
        self._limit = int(_SAMPLE_SECONDS * archive.schema.streams["features"].rate)
        every = range(len(self._groups))
        with run.map(self._adapt_group, (every[i : i + 1] for i in every), len(every)) as results:
            self._maps = list(results)

    def of(self, utterance: Utterance) -> Array | None:
        """The `adaptation` to decode an utterance with."""
        if (group := self._groups.of(utterance)) is not None:
            return self._maps[group]
        return self._adapt([utterance.streams["features"]]) if self._passes else None

    def _adapt_group(self, task: range) -> Array | None:
        return self._adapt(map(self._groups.features, self._groups.rows(task.start)))

    def _adapt(self, utterances: Iterable[Array]) -> Array | None:
        # Bad features are reported with their own utterance, and must not spoil the group's map.
        sound = [x[: self._limit] for x in utterances if len(x) and np.abs(x).max() < MAX_FEATURE]
        return self._decoder.adapt(sound, self._passes)

"""An archive's utterances in groups of one speaker and one condition, and adapting to each."""

from collections import defaultdict
from collections.abc import Iterable

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.parallel import Workers, ordered_map
from asrkit.stages.common.recogniser import ADAPTATION_SECONDS, Recogniser
from asrkit.utterance import Utterance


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
                if seconds[group] < ADAPTATION_SECONDS:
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
        return self._archive.rows_at(row, "features")


class Adaptations:
    """Each group's unsupervised adaptation. An utterance with no speaker is a group of its own."""

    def __init__(self, archive: Archive, recogniser: Recogniser, workers: Workers) -> None:
        self._adapt = recogniser.adaptation
        groups = Groups(archive, enumerate(archive.utterances()) if recogniser.passes else ())

        def work(rows: list[int]) -> Array | None:
            return recogniser.adaptation(map(groups.features, rows))

        tasks = map(groups.rows, range(len(groups)))
        self._groups, self._maps = groups, list(ordered_map(work, tasks, workers))

    def of(self, utterance: Utterance) -> Array | None:
        """The `adaptation` to decode an utterance with."""
        if (group := self._groups.of(utterance)) is not None:
            return self._maps[group]
        return self._adapt([utterance.streams["features"]])

"""What became of a run's utterances, and telling the user of it without repeating anything."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from asrkit.errors import AsrkitError
from asrkit.messages import counted, warn
from asrkit.pipeline.flow import Log
from asrkit.utterance import Batch, State

_LISTED_IDS = 10  # of the utterances that a repeated remark concerns; all skipped ones are listed


@dataclass
class Counts:
    """Numbers of utterances."""

    done: int = 0
    lacking: int = 0
    skipped: int = 0  # in this run or before it
    failures: int = 0  # those skipped in this run
    sums: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # of their measures

    @classmethod
    def of(cls, batch: Batch, log: Log) -> Counts:
        """For a batch that `log` has settled."""
        states = [utterance.status.state for utterance in batch]
        done, lacking, skipped = map(states.count, (State.USABLE, State.LACKING, State.SKIPPED))
        counts = cls(done, lacking, skipped, log.failures)
        for utterance in batch:
            for name, value in utterance.measures.items():
                counts.sums[name] += 0 if math.isnan(value) else value
        return counts

    def add(self, other: Counts) -> None:
        """Count those too."""
        self.done += other.done
        self.lacking += other.lacking
        self.skipped += other.skipped
        self.failures += other.failures
        for name, value in other.sums.items():
            self.sums[name] += value

    def require_some(self) -> None:
        """Refuse to make anything from no utterances."""
        if not self.done:
            raise AsrkitError("no utterance was usable. Fix the problems listed above.")

    def summary(self, noun: str, detail: str) -> str:
        """Such as ``98 utterances done, 2 skipped``."""
        others = {
            "skipped": self.failures,
            "skipped earlier": self.skipped - self.failures,
            "without usable sound or picture": self.lacking,
        }
        parts = [f"{counted(self.done, noun)} done", detail]
        parts += [f"{number:,} {what}" for what, number in others.items() if number > 0]
        return ", ".join(filter(None, parts))


@dataclass
class _Repeats:
    last: str = ""
    count: int = 0
    ids: list[str] = field(default_factory=list)


class Remarks:
    """Gives each warning about an utterance once, and at the end counts its repeats."""

    def __init__(self) -> None:
        self._said: dict[tuple[str, str], _Repeats] = defaultdict(_Repeats)

    def take(self, log: Log) -> None:
        """Pass on what a task has reported."""
        for key, text in log.remarks:
            self._say("", key, text)
        for key, text in log.skips:
            self._say("skipped ", key, text)

    def _say(self, verb: str, key: str, text: str) -> None:
        repeats = self._said[verb, text]
        if not repeats.last:
            warn(f"{verb}utterance {key}: {text}")
        elif key != repeats.last:  # copies of a recording lie together
            repeats.count += 1
            if verb or len(repeats.ids) < _LISTED_IDS:
                repeats.ids.append(key)
        repeats.last = key

    def close(self) -> None:
        """Count the repeats."""
        for (verb, text), repeats in self._said.items():
            if repeats.count:
                ids = ", ".join(repeats.ids) + (", ..." if repeats.count > len(repeats.ids) else "")
                warn(f"{verb}{counted(repeats.count, 'more utterance')} ({ids}): {text}")
        self._said.clear()

"""Utterances that are yet to be computed, a batch at a time and wherever the workers are."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asrkit.archive.container import Provenance
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Schema, Stream
from asrkit.errors import AsrkitError
from asrkit.utterance import USABLE, Batch, State


class Task(NamedTuple):
    """A worker's share. It must be plain data, since it may be sent to another machine."""

    size: int  # about how many utterances it gives
    seconds: float  # about how long they are together
    what: Any  # whatever the flow's `make` needs


@dataclass
class Log:
    """What a task has to report besides its utterances."""

    failures: int = 0
    remarks: list[tuple[str, str]] = field(default_factory=list)  # an id, and what to say of it
    skips: list[tuple[str, str]] = field(default_factory=list)  # an id, and why it was skipped

    def settle(self, batch: Batch, stage: str, *, skip_bad: bool) -> Batch:
        """Take over the remarks. An utterance that failed ends the run, or is marked as skipped."""
        for utterance in batch:
            state, reason = utterance.status
            if state is State.FAILED:
                if not skip_bad:
                    remedy = "Or pass --skip-bad to go on without it."
                    raise AsrkitError(f"utterance {utterance.id}: {reason} {remedy}")
                self.skips.append((utterance.id, reason))
                self.failures += 1
                utterance.skipped = f"{stage}: {reason}"
                utterance.streams.clear()
            elif reason and state is not State.SKIPPED:
                self.remarks.append((utterance.source or utterance.id, reason))
                utterance.remark("")
        return batch


@dataclass(frozen=True)
class Flow:
    """What an archive would hold, and how to make any part of it.

    A stage wraps the flow before it in a new one, so a whole chain runs on one batch after another
    with nothing stored between.
    """

    name: str
    schema: Schema
    provenance: Provenance
    count: int  # of the utterances, roughly
    tasks: Callable[[float], Iterable[Task]]  # in order, each of about that many seconds
    make: Callable[
        [Any, Collection[str], Log], Batch
    ]  # a task's `what`, with at least those streams
    ids: Callable[[], Iterable[str]]  # those that it may have, without computing anything
    archive: Archive | None = None  # if it is stored already
    may_fork: bool = True

    @classmethod
    def of(cls, archive: Archive) -> Flow:
        """An archive's own utterances."""

        def tasks(seconds: float) -> Iterator[Task]:
            for rows, total in archive.timed_batches(seconds):
                yield Task(len(rows), total, rows)

        return cls(
            archive.name,
            archive.schema,
            archive.provenance,
            len(archive),
            tasks,
            lambda rows, streams, _: archive.read(rows, streams),
            lambda: (utterance.id for utterance in archive.utterances()),
            archive,
        )

    def require(self, *names: str) -> str:
        """The first of the named streams that it has."""
        return self.schema.require(self.name, *names)

    def stream(self, *names: str) -> Stream:
        """The description of that stream."""
        return self.schema.streams[self.require(*names)]


def needing(batch: Batch, streams: Collection[str]) -> Batch:
    """Ready a batch for a stage, which will pass over the utterances that lack those streams."""
    for utterance in batch:
        if not utterance.skipped:
            utterance.status = USABLE
            if not all(name in utterance.streams for name in streams):
                utterance.pass_over()
    return batch

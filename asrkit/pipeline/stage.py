"""Stages, which turn utterances into utterances, and pipelines of them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self, overload

import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import Settings
from asrkit.archive.reader import Archive, open_archive
from asrkit.archive.schema import MAKERS, Stream
from asrkit.arrays import Array
from asrkit.errors import AsrkitError, MissingStreamError, a_kind
from asrkit.pipeline.flow import Flow, Log, needing
from asrkit.pipeline.operation import Operation, listed
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import keep_setting, skip_bad_setting
from asrkit.utterance import Batch, Utterance, for_each


class Stage(Operation):
    """Call it on an archive, or join it to others with ``|``."""

    def flow(self, run: Run, *inputs: Input) -> Flow:
        """Its output, yet to be computed."""
        raise NotImplementedError

    def write(self, run: Run, *inputs: Input) -> None:
        run.write(self.flow(run, *inputs))

    def packed(self) -> Self:
        """The same stage for a system file: with what its files hold, in place of their paths."""
        raise AsrkitError(
            f"`{self.command}` needs more than a recording, so it cannot be part of a system. "
            "Use the stages in a pipe instead."
        )

    def __or__(self, other: Stage | Pipeline) -> Pipeline:
        return Pipeline(self, other)

    def __ror__(self, other: Stage | Pipeline) -> Pipeline:
        return Pipeline(other, self)

    def __call__(
        self,
        *data: Data,
        output: Path | str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Archive:
        """Run it on an archive or its path, as a `Pipeline` of one stage."""
        return Pipeline(self)(*data, output=output, jobs=jobs, scheduler=scheduler)


class Pipeline:
    """Stages in a row, which run in one process with no archives between them."""

    def __init__(self, *parts: Stage | Pipeline) -> None:
        self.stages: tuple[Stage, ...] = ()
        for part in parts:
            if not isinstance(part, Stage | Pipeline):
                raise _no_stage(part)
            self.stages += part.stages if isinstance(part, Pipeline) else (part,)
        if source := next((stage for stage in self.stages[1:] if stage.inputs == 0), None):
            raise AsrkitError(f"`{source.command}` reads no archive. Put it first.")

    def __repr__(self) -> str:
        return " | ".join(map(repr, self.stages))

    def __iter__(self) -> Iterator[Stage]:
        return iter(self.stages)

    def __len__(self) -> int:
        return len(self.stages)

    @overload
    def __getitem__(self, key: int) -> Stage: ...
    @overload
    def __getitem__(self, key: slice) -> Pipeline: ...
    def __getitem__(self, key: int | slice) -> Stage | Pipeline:
        return Pipeline(*self.stages[key]) if isinstance(key, slice) else self.stages[key]

    def __or__(self, other: Stage | Pipeline) -> Pipeline:
        return Pipeline(self, other)

    def __ror__(self, other: Stage | Pipeline) -> Pipeline:
        return Pipeline(other, self)

    def __call__(
        self,
        *data: Data,
        output: Path | str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Archive:
        """Run on an archive or its path, or on nothing if the first stage is a source.

        The result is written to `output`, or else to a temporary file that lasts while it does.
        """
        wanted = self.stages[0].inputs if self.stages else 1
        if wanted == 0 and data:
            raise AsrkitError(
                f"{self[0]!r} reads no archive. Call it with none, and any `output=`."
            )
        inputs = [] if wanted == 0 else listed(data)
        if wanted == 1 and len(inputs) > 1:
            raise AsrkitError(
                f"{self!r} reads one archive, and was given {len(inputs)}. Join them with `Merge`, "
                "or name a file to write with `output=`."
            )
        with Run(output, jobs, scheduler) as run:
            run.check_output(binary=bool(output))
            flow = self.flow(run, *inputs)
            if not output:
                return run.store(flow)
            run.write(flow)
        return open_archive(output)

    def flow(self, run: Run, *inputs: Input) -> Flow:
        """The last stage's output, yet to be computed."""
        for number, stage in enumerate(self.stages):
            stage.start(run)
            try:
                inputs = (stage.flow(run, *inputs),)
            except MissingStreamError as error:
                if len(self) == 1:
                    raise
                place = f"after {self[:number]!r}" if number else "first"
                raise AsrkitError(f"{stage!r} cannot come {place}, where {error}") from error
        return run.flow(*inputs)

    def save(self, path: Path | str) -> None:
        """Write a pipeline from audio to words as a system, for `System` and `transcribe`."""
        from asrkit.systems.system import System

        System(self).save(path)


def _no_stage(part: object) -> AsrkitError:
    if isinstance(part, type):
        return AsrkitError(f"{part.__name__} is a class, not a stage. Write {part.__name__}().")
    if callable(part):
        name = getattr(part, "__name__", type(part).__name__)
        return AsrkitError(
            f"{name} is not a stage. Call it on the pipeline's result; or, if it is a function on "
            "arrays, make a stage of it with `asrkit.stage`."
        )
    return AsrkitError(
        f"{a_kind(type(part))} is not a stage. Join stages with |, and call them on the data, as "
        "in "
        "(first | second)(data)."
    )


@dataclass(frozen=True)
class Step:
    """What a `Transform` does to each batch, now that it knows its input."""

    process: Callable[[Batch], object]  # adds streams and measures to the usable utterances
    reads: Collection[str]  # an utterance that lacks one is passed over
    writes: dict[str, Stream]
    may_read: Collection[str] = ()  # streams that it can do without
    spends: Collection[str] = ()  # what later stages no longer need, and is dropped unless kept
    measures: Collection[str] = ()
    inputs: dict[str, Provenance] = field(default_factory=dict)  # of what else it uses
    may_fork: bool = True


class Transform(Stage):
    """A stage that computes some streams of each utterance from others, and carries the rest along.

    A simple one sets `reads` and `writes`, and defines `compute`. Others define `step`.
    """

    reads: ClassVar[tuple[str, ...]] = ()
    writes: ClassVar[str] = ""  # it has the rate and shape of the last of `reads`

    _: KW_ONLY
    skip_bad: bool = skip_bad_setting()
    keep: tuple[str, ...] = keep_setting()

    # One utterance's new stream, from those in `reads`.
    compute: ClassVar[Callable[..., Array]]

    def own_settings(self) -> Settings:
        """Its settings, but for those that every transform has."""
        own = (name for name in self.parameters() if name not in Transform.parameters())
        return {name: getattr(self, name) for name in own}

    def recorded(self) -> Settings:
        """What a model that is trained on its output must remember of it."""
        return ({self.chooser: self.method} if self.method else {}) | self.own_settings()

    def step(self, run: Run, upstream: Flow) -> Step:
        """Check the input, and say what is to be done to it."""

        def compute(utterance: Utterance) -> None:
            streams = utterance.streams
            streams[self.writes] = self.compute(*(streams[name] for name in self.reads))

        last, *_ = (upstream.stream(name) for name in reversed(self.reads))
        written = last.enhanced(self.command, self.recorded())
        return Step(each(compute), self.reads, {self.writes: written})

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        """The input, with anything that this stage computes for itself if it is missing."""
        return upstream

    def flow(self, run: Run, *inputs: Input) -> Flow:
        upstream = self.prepared(run, run.flow(*inputs))
        step = self.step(run, upstream)
        flow = self.applied(step, upstream)
        return replace(flow, provenance=self.after(upstream.provenance, **step.inputs))

    def applied(self, step: Step, upstream: Flow) -> Flow:
        """A flow one step later, but for its history."""
        known = {*MAKERS, *upstream.schema.streams, *step.writes}
        if unknown := set(self.keep) - known:
            raise AsrkitError(f"there is no stream {min(unknown)} to keep. Check the name.")
        reads = {*step.reads, *step.may_read}
        schema = upstream.schema.writing(
            step.writes, reads, spends=step.spends, measures=step.measures, keep=self.keep
        )
        stale = step.writes.keys() - reads
        make_input, process, command, skip_bad = (
            upstream.make,
            step.process,
            self.command,
            self.skip_bad,
        )

        def make(what: Any, wanted: Collection[str], log: Log) -> Batch:
            batch = make_input(what, reads.union(wanted) - stale, log)
            for utterance in batch:
                for name in step.measures:
                    utterance.measures.pop(name, None)
            process(needing(batch, step.reads))
            for utterance in batch:
                utterance.streams = {
                    name: _as_stored(rows, step.writes[name]) if name in step.writes else rows
                    for name, rows in utterance.streams.items()
                    if name in wanted
                }
            return log.settle(batch, command, skip_bad=skip_bad)

        may_fork = upstream.may_fork and step.may_fork
        return replace(upstream, schema=schema, make=make, archive=None, may_fork=may_fork)

    def packed(self) -> Self:
        return replace(self, skip_bad=False, keep=())


def _as_stored(rows: Array, stream: Stream) -> Array:
    """Rounded as an archive would give them back, so that a chain gives what a pipe does."""
    rows = np.asarray(rows, stream.dtype)
    return rows.astype(np.float32) if rows.dtype == np.float16 else rows


def each(step: Callable[[Utterance], object]) -> Callable[[Batch], Batch]:
    """A `Step.process` that takes one utterance at a time."""
    return lambda batch: for_each(batch, step)


def together(
    written: str, compute: Callable[..., list[Array]], *reads: str
) -> Callable[[Batch], None]:
    """One for a method that is vectorised across utterances, and takes lists of their streams."""

    def process(batch: Batch) -> None:
        if chosen := [utterance for utterance in batch if utterance.is_usable]:
            results = compute(*([u.streams[name] for u in chosen] for name in reads))
            for utterance, result in zip(chosen, results, strict=True):
                utterance.streams[written] = result

    return process


def through(run: Run, stages: Stage | Pipeline, data: Input) -> Archive:
    """What some stages make of `data`, in a temporary archive that lasts as long as the run."""
    return run.archive(Pipeline(stages).flow(run, data))

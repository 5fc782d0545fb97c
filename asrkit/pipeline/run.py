"""The one runner: inputs, workers, progress, failures, writing and the closing count."""

import math
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from asrkit.archive.container import Container, Provenance, container_in, open_container
from asrkit.archive.files import atomic_output, temporary_file
from asrkit.archive.packing import Packed, pack
from asrkit.archive.protection import NO_FILES, file_keys, refuse_precious, refuse_source
from asrkit.archive.reader import BATCH_SECONDS, Archive
from asrkit.archive.writer import archive_into
from asrkit.errors import AsrkitError, as_path, system_errors
from asrkit.messages import inform, progress, warn
from asrkit.parallel import Remote, Workers, ordered_map, usable_cores
from asrkit.pipeline.counts import Counts, Remarks
from asrkit.pipeline.flow import Flow, Log, Task, needing
from asrkit.utterance import Batch, Utterance, for_each

type Data = Archive | Path | str  # an archive, or its file
type Input = Data | Flow | None  # None is what comes through the pipe


class Run(ExitStack):
    """One execution of a stage or a chain. What it opens stays open until it ends.

    `jobs` and `scheduler` default to ASRKIT_JOBS or all usable cores, and to ASRKIT_SCHEDULER.
    """

    def __init__(
        self,
        output: Path | str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        super().__init__()
        self.output = None if output is None else as_path(output)
        self.label = "asrkit"  # of the progress bar
        self.piped: Input = None  # what an earlier stage has left in place of standard input
        self.made_from = NO_FILES
        self.counts = Counts()
        self._remarks = Remarks()
        self._scheduler = scheduler or os.environ.get("ASRKIT_SCHEDULER")
        self._jobs = _job_count(jobs)
        self._remote: Remote | None = None

    def __enter__(self) -> Self:
        self.enter_context(system_errors())
        self.callback(self._remarks.close)
        if self._scheduler:
            from asrkit.cluster import connected

            cluster = self.enter_context(connected(self._scheduler))
            if not cluster.threads:
                warn(f"{self._scheduler} has no workers yet; waiting for some")
            self._remote = cluster
        return self

    @property
    def workers(self) -> Workers:
        """Where the next map runs. Under `make -j` the free cores change from map to map."""
        return Workers(self._jobs or usable_cores(), self._remote)

    def __reduce__(self) -> tuple[Any, ...]:
        """Work that is sent to a cluster may refer to its run, whose files and counts stay here."""
        return Run, (None, 1)

    # Inputs

    def container(self, given: Input, *, kind: str | None = None) -> Container:
        """Any asrkit file."""
        given = self.piped if given is None else given
        if isinstance(given, Flow | Archive):
            return self.archive(given).container
        shared = bool(self._remote)
        container = self.enter_context(open_container(given, kind, shared=shared))
        self.protect_sources(container.provenance)
        return container

    def archive(self, given: Input) -> Archive:
        """Utterances that can be read in any order. A flow is stored in a temporary file first."""
        given = self.piped if given is None else given
        if isinstance(given, Flow):
            return (
                given.archive
                if given.archive is not None
                else self.enter_context(self.store(given))
            )
        if isinstance(given, Archive):
            self.protect_sources(given.provenance)
            return given
        return Archive(self.container(given, kind="utterances"))

    def flow(self, given: Input) -> Flow:
        """Utterances to be gone through once."""
        given = self.piped if given is None else given
        return given if isinstance(given, Flow) else Flow.of(self.archive(given))

    # The output

    def check_output(self, *, binary: bool, is_recording: bool = False) -> None:
        """Refuse, before any work, an output that would garble a terminal or destroy a file."""
        if self.output is None:
            if binary and sys.stdout.isatty():
                raise AsrkitError(
                    "the output is binary. Name a file with -o, or pipe it to a stage."
                )
        elif binary and self.output.is_dir():
            raise AsrkitError(f"{self.output} is a folder. Give -o a file name.")
        else:
            refuse_precious(self.output, is_recording=is_recording)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Keep this and all later outputs from replacing these files."""
        self.protect_sources(Provenance(made_from=file_keys(inputs)))

    def protect_sources(self, provenance: Provenance) -> None:
        """The same for all the files that something was made from."""
        self.made_from = np.union1d(self.made_from, provenance.made_from)
        # The shell may have pointed standard output at an input.
        refuse_source(self.output, self.made_from)

    def output_file(self, *, is_recording: bool = False) -> AbstractContextManager[IO[bytes]]:
        """A file whose contents reach the output only on success."""
        return atomic_output(self.output, self.made_from, is_recording=is_recording)

    def write_text(self, lines: Iterable[str]) -> None:
        """Write the output as UTF-8."""
        with self.output_file() as file:
            file.writelines(line.encode() for line in lines)

    def write(self, flow: Flow) -> None:
        """Write a flow as an archive, and give the closing count."""
        self.protect_sources(flow.provenance)
        with self.output_file() as file:
            self.write_into(file, flow)
        self.finish(flow.provenance)

    def store(self, flow: Flow) -> Archive:
        """A flow as an archive in a temporary file, which lasts as long as the archive."""
        with ExitStack() as files:
            file = files.enter_context(temporary_file(shared=bool(self._remote)))
            self.write_into(file, flow)
            file.flush()
            return Archive(files.enter_context(container_in(file, flow.name)), files.pop_all())

    def write_into(self, file: IO[bytes], flow: Flow) -> None:
        """Write a flow as an archive into an open file."""
        schema, make = flow.schema, flow.make

        def work(what: Any, log: Log) -> tuple[Batch, Packed]:
            batch = make(what, schema.streams, log)
            return batch, pack(batch, schema)

        with (
            archive_into(file, schema, flow.provenance.with_files(self.made_from)) as writer,
            self.map(
                work, flow.tasks(BATCH_SECONDS), flow.count, may_fork=flow.may_fork
            ) as results,
        ):
            for packed in results:
                writer.append(packed)
            if self.counts.failures and not self.counts.lacking:
                self.counts.require_some()

    # Work

    @contextmanager
    def map[Result](
        self,
        work: Callable[[Any, Log], tuple[Batch, Result]],
        tasks: Iterable[Task],
        total: int,
        *,
        may_fork: bool = True,
    ) -> Iterator[Iterator[Result]]:
        """The results of `work` on each task, in order, under a bar that counts to `total`.

        `work` also returns its utterances, which are counted anew and stay with the worker.
        """

        def counting(task: Task) -> tuple[int, Log, Counts, Result]:
            batch, result = work(task.what, log := Log())
            return task.size, log, Counts.of(batch, log), result

        def reported() -> Iterator[Result]:
            for count, log, counts, result in results:
                advance(count)
                self._remarks.take(log)
                self.counts.add(counts)
                yield result

        workers = self.workers if may_fork or self._remote else self.workers.threads
        results = ordered_map(counting, tasks, workers)
        self.recount()
        # On an error, stop the workers now and not when the generator is collected.
        with progress(self.label, total) as advance, closing(results):
            yield reported()

    @contextmanager
    def gather[Result](
        self,
        flow: Flow,
        needs: Collection[str],
        measure: Callable[[Utterance], Result | None],
        *,
        skip_bad: bool,
        reads: Collection[str] = (),
    ) -> Iterator[Iterator[list[Result]]]:
        """For each batch, what `measure` finds in the usable utterances that have `needs`."""
        stage, make = self.label, flow.make

        def work(what: Any, log: Log) -> tuple[Batch, list[Result]]:
            found: list[Result | None] = []
            batch = needing(make(what, {*needs, *reads}, log), needs)
            for_each(batch, lambda utterance: found.append(measure(utterance)))
            log.settle(batch, stage, skip_bad=skip_bad)
            return batch, [result for result in found if result is not None]

        with self.map(work, flow.tasks(BATCH_SECONDS), flow.count, may_fork=flow.may_fork) as found:
            yield found

    def settle(self, batch: Batch, *, skip_bad: bool = False) -> None:
        """Report and count utterances that were worked on in this process."""
        (log := Log()).settle(batch, self.label, skip_bad=skip_bad)
        self._remarks.take(log)
        self.counts.add(Counts.of(batch, log))

    def recount(self) -> None:
        """Start another pass over the utterances. The failures so far stay counted."""
        self.counts = Counts(failures=self.counts.failures)

    def finish(self, provenance: Provenance, detail: str = "") -> None:
        """Give the closing count."""
        self._remarks.close()
        noun = "synthetic utterance" if provenance.synthetic else "utterance"
        written = f"; wrote {self.output}" if self.output else ""
        (warn if self.counts.failures else inform)(self.counts.summary(noun, detail) + written)

    def learned(self, provenance: Provenance, data: Archive) -> Provenance:
        """The provenance of something that was trained or tuned on `data`."""
        rows = data.batches(math.inf)
        keys = {key for part in rows for key in data.column("recording", part).tolist() if key}
        keys = keys.union(*provenance.noise_files.values())
        made = Provenance(provenance.history, provenance.synthetic, provenance.trained_on | keys)
        return made.with_files(provenance.made_from).with_files(self.made_from)


def _job_count(jobs: int | None) -> int | None:
    given = os.environ.get("ASRKIT_JOBS") or None if jobs is None else jobs
    if given is None:
        return None
    if not (str(given).isdecimal() and int(given)):
        raise AsrkitError(f"jobs cannot be {given!r}. Give a whole number from 1.")
    return int(given)

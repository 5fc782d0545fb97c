"""The one runner: batches, jobs, progress, failures, writing and the closing count."""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click
import h5py

from asrkit import __version__
from asrkit.archive.container import Provenance
from asrkit.archive.packing import Packed, pack
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Schema, Stream
from asrkit.archive.writer import create_archive
from asrkit.cli.messages import chat, counted, note, progress, stage_name
from asrkit.errors import AsrkitError
from asrkit.parallel import ordered_map
from asrkit.utterance import Batch, Utterance, usable, with_only

Task = TypeVar("Task", bound=Sized)
Result = TypeVar("Result")


@dataclass
class Run:
    """One execution of a stage."""

    output: Path | None
    jobs: int
    skip_bad: bool = False
    keep: tuple[str, ...] = ()
    shown: Path | None = None  # what to call an output that is yet to be moved there
    done: int = 0
    failed: int = 0
    skipped_before: int = 0
    idle: int = 0

    def check_output(self, *, text: bool) -> None:
        """Refuse, before any work, an output that would garble a terminal or replace an input."""
        if self.output is None and not text and sys.stdout.isatty():
            raise AsrkitError("the output is binary. Name a file with -o, or pipe it to a stage.")
        if self.output and self.output.is_dir() and not text:
            raise AsrkitError(f"{self.output} is a folder. Give -o a file name.")
        params = click.get_current_context().params
        values = (value for name, value in params.items() if name != "output")
        flat = (x for value in values for x in (value if isinstance(value, tuple) else [value]))
        self.protect(path for path in flat if isinstance(path, Path))
        if params.get("source", "") is None or None in params.get("sources", ()):
            self.protect([Path("/dev/stdin")])

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse an output that is one of these files, or a file in one of these folders."""
        output = self.output or Path("/dev/stdout")  # the shell may have pointed it at an input
        if not output.is_file():
            return
        # An archive in a corpus's folder is an earlier result, as is what the shell just made.
        guards_folders = self.output is not None and not h5py.is_hdf5(output)
        for path in filter(Path.exists, inputs):
            within = guards_folders and output.resolve().is_relative_to(path.resolve())
            if within or path.samefile(output):
                name = self.output or path
                raise AsrkitError(f"{name} is both input and output. Give the output another name.")

    def provenance(self, before: Provenance | None = None, **inputs: Provenance) -> Provenance:
        """`before` with this stage added, and under it the histories of its other inputs."""
        before = before or Provenance()
        context = click.get_current_context()
        settings = {
            max(param.opts, key=len).lstrip("-"): _plain(context.params[str(param.name)])
            for param in context.command.params
            if param.name in context.params and param.name not in ("output", "jobs", "scheduler")
        }
        step = {"stage": stage_name(), "version": __version__, "settings": settings}
        step["inputs"] = {name: other.history for name, other in inputs.items()}
        every = [before, *inputs.values()]
        trained_on = frozenset[int]().union(*(other.trained_on for other in every))
        made = Provenance([*before.history, step], any(x.synthetic for x in every), trained_on)
        return reduce(Provenance.with_noises, (other.noise_files for other in every), made)

    def learned(
        self, data: Archive, before: Provenance | None = None, **inputs: Provenance
    ) -> Provenance:
        """The provenance of a file that was trained on `data`, or of `before` tuned on it."""
        made = self.provenance(before or data.provenance, **inputs)
        rows = data.batches(math.inf)
        keys = {key for part in rows for key in data.column("recording", part).tolist() if key}
        keys = keys.union(*made.noise_files.values())
        return Provenance(made.history, made.synthetic, made.trained_on | keys)

    @contextmanager
    def map(
        self, work: Callable[[Task], Result], tasks: Iterable[Task], total: int
    ) -> Iterator[Iterator[Result]]:
        """`work` on each task, in order, under a bar that counts to the tasks' `total` length."""
        results = ordered_map(lambda task: (len(task), work(task)), tasks, self.jobs)

        def advancing() -> Iterator[Result]:
            for size, result in results:
                advance(size)
                yield result

        # On an error the workers must end before the files that they read are closed.
        with progress(total) as advance, closing(results):
            yield advancing()

    def settle(self, batch: Iterable[Utterance]) -> None:
        """Count utterances. One that this stage failed on ends the run, or is marked as skipped."""
        for utterance in batch:
            if utterance.problem:
                failure = f"utterance {utterance.id}: {utterance.problem}"
                if not (self.skip_bad or utterance.idle):
                    raise AsrkitError(f"{failure} Or pass --skip-bad to go on without it.")
                note(f"skipped {failure}")
                utterance.skipped = f"{stage_name()}: {utterance.problem}"
                utterance.problem = ""
                utterance.streams.clear()
                self.failed += 1
            elif utterance.skipped:
                self.skipped_before += 1
            elif utterance.idle:
                self.idle += 1
            else:
                self.done += 1

    def require_some(self) -> None:
        """Refuse to make anything from no utterances."""
        if not self.done:
            raise AsrkitError("no utterance was usable. Mend the faults that were listed.")

    def finish(self, provenance: Provenance, detail: str = "") -> None:
        """Give the closing count."""
        kind = "synthetic utterance" if provenance.synthetic else "utterance"
        parts = [f"{counted(self.done, kind)} done", detail]
        parts += [f"{self.failed:,} skipped"] * bool(self.failed)
        parts += [f"{self.skipped_before:,} skipped earlier"] * bool(self.skipped_before)
        parts += [f"{self.idle:,} without usable sound or picture"] * bool(self.idle)
        written = f"; wrote {self.shown or self.output}" if self.output else ""
        (note if self.failed else chat)(", ".join(filter(None, parts)) + written)

    def write(
        self,
        schema: Schema,
        provenance: Provenance,
        work: Callable[[Task], Batch],
        tasks: Iterable[Task],
        total: int,
        check: Callable[[Batch], None] | None = None,
        *,
        check_all: bool = True,
    ) -> None:
        """Write the batches that `work` makes.

        `check` sees each in order, before it is counted; without `check_all`, only those that have
        an unusable utterance.
        """
        check_all &= check is not None

        def prepare(task: Task) -> Batch | Packed:
            batch = work(task)
            if check_all or len(usable(batch)) < len(batch):
                return with_only(batch, schema.streams)
            return pack(batch, schema)

        with (
            create_archive(self.output, schema, provenance) as writer,
            self.map(prepare, tasks, total) as results,
        ):
            for result in results:
                if isinstance(result, Packed):
                    self.done += len(result)
                else:
                    if check:
                        check(result)
                    self.settle(result)
                    result = pack(result, schema)
                writer.append(result)
            if self.failed and not self.idle:
                self.require_some()
        self.finish(provenance)

    def transform(
        self,
        archive: Archive,
        process: Callable[[Batch], Batch],
        *,
        reads: Collection[str],
        writes: dict[str, Stream],
        measures: Collection[str] = (),
        inputs: dict[str, Provenance] | None = None,
        check: Callable[[Batch], None] | None = None,
    ) -> None:
        """Run a stage that computes some streams from others, and carries the rest along."""
        schema = archive.schema.writing(writes, measures, self.keep)
        carried = schema.streams.keys() - writes.keys()

        def work(rows: range) -> Batch:
            return process(archive.read(rows, carried, reads))

        provenance = self.provenance(archive.provenance, **inputs or {})
        self.write(schema, provenance, work, archive.batches(), len(archive), check)


def _plain(value: Any) -> Any:
    """An option's value as JSON can hold it."""
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value if isinstance(value, int | float | None) else str(value)

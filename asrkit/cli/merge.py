"""`asrkit merge`."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import click

from asrkit.archive.frontend import differences, enhancement_differences
from asrkit.archive.reader import Archive, open_archive
from asrkit.archive.schema import Schema
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError, some_of
from asrkit.utterance import Batch, Utterance


@dataclass(frozen=True)
class _Part:
    archive: Archive
    rows: range

    def __len__(self) -> int:
        return len(self.rows)


@click.command()
@options.archive_inputs
@options.stage(skip_bad=False, keep=False)
def command(run: Run, sources: tuple[Path | None, ...]) -> None:
    """Join archives that hold the same streams, made the same way. `-` is standard input.

    Where copies of one recording in different conditions share an id, the noisy ones gain a
    suffix such as -white-10dB.

    \b
    Example:
      asrkit add-noise train.h5 --snr 0:20 | asrkit merge train.h5 - -o multi.h5
    """
    with ExitStack() as stack:
        archives = [stack.enter_context(open_archive(source)) for source in sources]
        for other in archives[1:]:
            _check_alike(archives[0], other)

        def repeated(ids: Counter[str]) -> set[str]:
            return {key for key, count in ids.items() if count > 1}

        def new_id(utterance: Utterance) -> str:
            renamed = (
                utterance.id in shared and utterance.id == utterance.source and utterance.noise
            )
            return f"{utterance.id}-{utterance.condition}" if renamed else utterance.id

        shared = repeated(Counter(u.id for a in archives for u in a.utterances()))
        if shared and (
            ids := repeated(Counter(new_id(u) for a in archives for u in a.utterances()))
        ):
            raise AsrkitError(
                f"ids would appear twice: {some_of(sorted(ids))}. Leave them out of one archive "
                "with `asrkit subset --ids FILE --invert`."
            )

        def work(part: _Part) -> Batch:
            batch = part.archive.read(part.rows, part.archive.schema.streams)
            for utterance in batch:
                utterance.id = new_id(utterance)
            return batch

        schema = Schema(
            archives[0].schema.streams,
            tuple(sorted({name for archive in archives for name in archive.schema.measures})),
            tuple(sorted({name for archive in archives for name in archive.schema.keep})),
        )
        inputs = {f"input {i}": archive.provenance for i, archive in enumerate(archives, 1)}
        tasks = (_Part(archive, rows) for archive in archives for rows in archive.batches())
        run.write(schema, run.provenance(None, **inputs), work, tasks, sum(map(len, archives)))


def _check_alike(first: Archive, other: Archive) -> None:
    ours, theirs = first.schema.streams, other.schema.streams
    remedy = "Run the same stages, with the same settings, on both."
    if ours.keys() != theirs.keys():
        raise AsrkitError(
            f"{first.name} holds {', '.join(ours)} and {other.name} {', '.join(theirs)}. {remedy}"
        )
    for name, stream in ours.items():
        if stream != (second := theirs[name]):
            found = (
                differences(stream.front_end.analysis, second.front_end.analysis)
                or enhancement_differences(stream.front_end, second.front_end)
                or f"{stream.content}s against {second.content}s"
            )
            raise AsrkitError(f"{first.name} and {other.name} differ in {name}: {found}. {remedy}")

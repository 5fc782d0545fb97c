"""`asrkit merge`."""

import hashlib
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import click

from asrkit.archive.frontend import differences, enhancement_differences
from asrkit.archive.reader import Archive, open_archive
from asrkit.archive.schema import Schema
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError, some_of
from asrkit.utterance import Batch


@dataclass(frozen=True)
class _Part:
    archive: int  # its place among the inputs
    rows: range

    def __len__(self) -> int:
        return len(self.rows)


@click.command()
@options.archive_inputs
@options.stage(skip_bad=False, keep=False)
def command(run: Run, sources: tuple[Path | None, ...]) -> None:
    """Join archives that hold the same streams, made the same way. `-` is standard input.

    Where copies of one recording share an id, the noisy ones gain a suffix such as -white-10dB,
    and further draws of that noise -white-10dB-2 and so on.

    \b
    Example:
      asrkit add-noise train.h5 --snr 0:20 | asrkit merge train.h5 - -o multi.h5
    """
    with ExitStack() as stack:
        archives = [stack.enter_context(open_archive(source)) for source in sources]
        for other in archives[1:]:
            _check_alike(archives[0], other)

        new_ids, twins = _new_ids(archives), _Twins(archives)

        def work(part: _Part) -> Batch:
            batch = archives[part.archive].read(part.rows, archives[0].schema.streams)
            for row, utterance in zip(part.rows, batch, strict=True):
                utterance.id = new_ids.get((part.archive, row), utterance.id)
            return batch

        schema = Schema(
            archives[0].schema.streams,
            tuple(sorted({name for archive in archives for name in archive.schema.measures})),
            tuple(sorted({name for archive in archives for name in archive.schema.keep})),
        )
        inputs = {f"input {i}": archive.provenance for i, archive in enumerate(archives, 1)}
        tasks = (_Part(i, rows) for i, archive in enumerate(archives) for rows in archive.batches())
        total = sum(map(len, archives))
        run.write(schema, run.provenance(None, **inputs), work, tasks, total, twins.check)


def _new_ids(archives: list[Archive]) -> dict[tuple[int, int], str]:
    """By archive and row, a free id for each noisy utterance that shares its own."""
    uses = Counter(u.id for archive in archives for u in archive.utterances())
    taken = {key for key, number in uses.items() if number == 1}
    shared = [
        ((number, row), utterance)
        for number, archive in enumerate(archives)
        for row, utterance in enumerate(archive.utterances())
        if utterance.id not in taken
    ]
    clean = Counter(u.id for _, u in shared if not u.noise)
    lengths = Counter(key for key, _ in {(u.id, u.seconds) for _, u in shared})
    # Two lengths mean two recordings, and not copies of one.
    if clashes := {key for counts in (clean, lengths) for key in counts if counts[key] > 1}:
        raise AsrkitError(
            f"ids would appear twice: {some_of(sorted(clashes))}. Leave them out of one archive "
            "with `asrkit subset --ids FILE --invert`."
        )
    taken.update(clean)
    new_ids = {}
    for place, utterance in shared:
        if utterance.noise:
            stem = utterance.id
            stem += f"-{utterance.condition}" if utterance.id == utterance.source else ""
            names = chain([stem], (f"{stem}-{number}" for number in count(2)))
            new_ids[place] = next(name for name in names if name not in taken)
            taken.add(new_ids[place])
    return new_ids


class _Twins:
    """Tells another draw of a noise, which is welcome, from the same draw given twice."""

    def __init__(self, archives: list[Archive]) -> None:
        copies = Counter(
            (u.source, u.condition) for archive in archives for u in archive.utterances() if u.noise
        )
        self._seen: dict[tuple[str, str], set[bytes]] = {
            key: set() for key, number in copies.items() if number > 1
        }

    def check(self, batch: Batch) -> None:
        for utterance in batch:
            seen = self._seen.get((utterance.source, utterance.condition))
            if seen is None or not utterance.streams:
                continue
            digest = hashlib.sha1(usedforsecurity=False)
            for _, data in sorted(utterance.streams.items()):
                digest.update(repr(data.tolist()).encode() if data.dtype.names else data.tobytes())
            if digest.digest() in seen:
                raise AsrkitError(
                    f"the same copy of {utterance.source} in {utterance.condition} would appear "
                    "twice. Give each `add-noise` its own --seed, or merge each archive once."
                )
            seen.add(digest.digest())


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

"""Join archives that hold the same streams, made the same way.

`-` is standard input. If copies of one recording share an id, the noisy ones get a suffix such as
-white-10dB. Further copies in the same condition get -white-10dB-2 and so on.

Example:
  asrkit add-noise train.h5 --snr 0:20 | asrkit merge train.h5 - -o multi.h5
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, count

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import differences, enhancement_differences
from asrkit.archive.reader import Archive
from asrkit.errors import AsrkitError, some_of
from asrkit.pipeline.flow import Flow, Log, Task
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.stage import Stage
from asrkit.utterance import Batch


class Merge(Stage, command="merge"):
    """Join the archives that it is called on."""

    inputs = None

    def flow(self, run: Run, *inputs: Input) -> Flow:
        archives = list(map(run.archive, inputs))
        for other in archives[1:]:
            _check_alike(archives[0], other)
        new_ids = _new_ids(archives)
        _refuse_twins(archives)

        def tasks(seconds: float) -> Iterator[Task]:
            for number, archive in enumerate(archives):
                for rows, length in archive.timed_batches(seconds):
                    yield Task(len(rows), length, (number, rows))

        def make(what: tuple[int, range], wanted: Collection[str], _: Log) -> Batch:
            number, rows = what
            batch = archives[number].read(rows, wanted)
            for row, utterance in zip(rows, batch, strict=True):
                utterance.id = new_ids.get((number, row), utterance.id)
            return batch

        def ids() -> Iterator[str]:
            return chain(new_ids.values(), *(Flow.of(archive).ids() for archive in archives))

        schema = replace(
            archives[0].schema,
            measures=tuple(sorted({name for x in archives for name in x.schema.measures})),
            keep=tuple(sorted({name for x in archives for name in x.schema.keep})),
            phone_labels=any(x.schema.phone_labels for x in archives),
        )
        histories = {f"input {i}": archive.provenance for i, archive in enumerate(archives, 1)}
        provenance = self.after(Provenance(), **histories)
        return Flow(
            "the merged archive", schema, provenance, sum(map(len, archives)), tasks, make, ids
        )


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


def _refuse_twins(archives: list[Archive]) -> None:
    """Tell another draw of a noise, which is welcome, from the same draw given twice."""
    copies = Counter((u.source, u.condition) for x in archives for u in x.utterances() if u.noise)
    seen = set()
    for archive in archives:
        for row, utterance in enumerate(archive.utterances()):
            key = utterance.source, utterance.condition
            if copies[key] < 2 or not (streams := archive[row].streams):
                continue
            digest = hashlib.sha1(repr(key).encode(), usedforsecurity=False)
            for _, data in sorted(streams.items()):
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

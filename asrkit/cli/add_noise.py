"""`asrkit add-noise`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import click
from numpy.random import Generator

from asrkit.archive.reader import BATCH_SECONDS, Archive, open_archive
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.snrs import Snr, SnrList
from asrkit.corpus.noises import noise_files, noise_sources
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import NoiseSource, mix, power, seeded, swinging
from asrkit.utterance import CLEAN, Batch, Utterance


@click.command()
@options.archive_input
@click.option(
    "--noise",
    "noises",
    multiple=True,
    default=["white"],
    metavar="white|pink|FILE|FOLDER",
    help="A noise. A folder is one noise, whose files are picked at random. Repeatable.",
)
@click.option(
    "--snr",
    "snrs",
    required=True,
    type=SnrList(),
    help="SNRs in dB, such as 20,10,-5. LOW:HIGH draws one for each utterance; "
    "`clean` adds an untouched copy.",
)
@click.option(
    "--swing",
    default=0.0,
    type=Number(0, 60),
    help="Vary the SNR within each utterance, between two levels this many dB apart.",
)
@click.option("--swing-seconds", default=1.0, type=Number(0.01), help="How long each level lasts.")
@options.seed
@options.stage()
def command(
    run: Run,
    source: Path | None,
    noises: tuple[str, ...],
    snrs: list[Snr],
    swing: float,
    swing_seconds: float,
    seed: int,
) -> None:
    """Make a copy of each utterance for each noise and SNR.

    The SNR is the ratio of powers over the whole utterance, without DC offsets. A mixture that
    would clip is turned down as a whole. With several conditions, ids gain a suffix such as
    -white-10dB.

    \b
    Example:
      asrkit add-noise test.h5 --noise white --noise pink --snr clean,20,10,0 -o noisy.h5
    """
    run.protect(map(Path, noises))
    levels = [snr for snr in snrs if str(snr) != CLEAN]
    with_clean = len(levels) < len(snrs)
    with open_archive(source) as archive:
        stream = archive.schema.streams[archive.require("audio")]
        sources = noise_sources(noises, int(stream.rate))
        if swing:
            shape = partial(swinging, decibels=swing, hold=swing_seconds * stream.rate)
            sources = {f"{name}~{swing:g}": _shaped(draw, shape) for name, draw in sources.items()}
        plan = [(name, level) for name in sources for level in levels]
        if with_clean:
            plan.insert(0, ("", Snr(math.inf, math.inf)))
        schema = archive.schema.writing({"audio": stream}, (), run.keep)

        def work(task: _Task) -> Batch:
            result = []
            for original in archive.read(task.rows, schema.streams, needs=["audio"]):
                for name, group in groupby(task.conditions, itemgetter(0)):
                    if not name:
                        result.append(original)
                        continue
                    wanted = [level for _, level in group]
                    for copy in _noisy_copies(original, name, sources[name], wanted, seed):
                        copy.id += f"-{name}-{copy.snr_label}dB" if len(plan) > 1 else ""
                        result.append(copy)
            return result

        if with_clean and levels:
            _check_ids(archive, [f"-{name}-{level}dB" for name, level in plan[1:]])
        provenance = run.provenance(archive.provenance.with_noises(noise_files(noises)))
        run.write(schema, provenance, work, _tasks(archive, plan), len(archive) * len(plan))


@dataclass(frozen=True)
class _Task:
    rows: range
    conditions: list[tuple[str, Snr]]

    def __len__(self) -> int:
        return len(self.rows) * len(self.conditions)


def _tasks(archive: Archive, plan: list[tuple[str, Snr]]) -> Iterator[_Task]:
    """A long recording's copies are made a few at a time, so that they need not all fit at once."""
    for rows in archive.batches(BATCH_SECONDS / len(plan)):
        size = max(1, int(2 * BATCH_SECONDS / (archive.column("seconds", rows).sum() + 0.01)))
        size = size if len(rows) == 1 else len(plan)
        yield from (_Task(rows, plan[start : start + size]) for start in range(0, len(plan), size))


def _check_ids(archive: Archive, suffixes: list[str]) -> None:
    """Untouched copies keep their ids, which a noisy copy of another utterance could take."""
    taken = {
        u.id.removesuffix(x): u.id
        for u in archive.utterances()
        for x in suffixes
        if u.id.endswith(x)
    }
    for utterance in archive.utterances() if taken else ():
        if utterance.id in taken:
            raise AsrkitError(
                f"the id {taken[utterance.id]} would appear twice. Leave `clean` out of --snr."
            )


def _shaped(draw: NoiseSource, shape: Callable[[Array, Generator], Array]) -> NoiseSource:
    return lambda rng, samples: shape(draw(rng, samples), rng)


def _noisy_copies(
    original: Utterance, name: str, draw: NoiseSource, levels: list[Snr], seed: int
) -> Batch:
    """One stretch of noise at every level, so that the SNR is all that differs between copies."""
    copies = []
    for level in levels:
        snr = level.low
        if level.high > level.low:
            snr = seeded(seed, original.id, name, str(level)).uniform(level.low, level.high)
        noise = f"{original.condition}+{name}" if original.noise else name
        streams = dict(original.streams)
        copies.append(
            replace(original, noise=noise, snr_label=str(level), snr=snr, streams=streams)
        )
    if original.skipped or original.idle:
        return copies
    speech = original.streams["audio"]
    if power(speech) == 0:
        problem = "it is silent, so it has no SNR. Remove it."
        return [replace(copy, problem=problem) for copy in copies]
    noise_samples = draw(seeded(seed, original.id, copies[0].noise), len(speech))
    mixtures = mix(speech, noise_samples, [copy.snr for copy in copies])
    for copy, (audio, gain) in zip(copies, mixtures, strict=True):
        copy.streams["audio"] = audio
        copy.gain *= gain
    return copies

"""`asrkit add-noise`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
from numpy.random import Generator

from asrkit.archive.reader import BATCH_SECONDS, open_archive
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.snrs import Snr, SnrList
from asrkit.corpus.noises import noise_sources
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
        copies = with_clean + len(sources) * len(levels)

        def process(batch: Batch) -> Batch:
            result = []
            for original in batch:
                result += [original] * with_clean
                for name, draw in sources.items() if levels else ():
                    for copy in _noisy_copies(original, name, draw, levels, seed):
                        if copies > 1:
                            copy.id += f"-{name}-{copy.snr_label}dB"
                        result.append(copy)
            return result

        run.transform(
            archive,
            process,
            reads=["audio"],
            writes={"audio": stream},
            batch_seconds=BATCH_SECONDS / copies,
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

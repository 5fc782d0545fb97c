"""`asrkit train-mask`."""

from pathlib import Path

import click

from asrkit.archive.masks import save_mask_network
from asrkit.archive.reader import open_archive
from asrkit.archive.trained import Trained
from asrkit.cli import options
from asrkit.cli.clean_speech import clean_speech
from asrkit.cli.messages import chat, progress
from asrkit.cli.runner import Run
from asrkit.cli.snrs import Snr, training_range
from asrkit.cli.spectra import Spectra
from asrkit.corpus.noises import noise_files, noise_sources
from asrkit.frontend.augmentation import training_noise
from asrkit.frontend.mask_training import train_mask
from asrkit.frontend.perceptron import LESSON_ROWS

_LAYERS = 3


@click.command()
@options.archive_input
@options.training_noises
@training_range("-5:23")
@click.option(
    "--lessons",
    default=1200,
    type=click.IntRange(1, 1_000_000),
    help=f"How long to train, in lessons of {LESSON_ROWS:,} newly mixed frames.",
)
@click.option(
    "--width", default=384, type=click.IntRange(1, 4096), help=f"Of the {_LAYERS} hidden layers."
)
@options.seed
@options.stage(keep=False)
def command(
    run: Run,
    source: Path | None,
    noises: tuple[str, ...],
    snr: Snr,
    lessons: int,
    width: int,
    seed: int,
) -> None:
    """Train the network of `mask --model` on clean speech, which needs no transcripts.

    It takes a few minutes, whatever the size of IN. For other spectrum settings than the defaults,
    give it the output of `featurize --kind logmel --keep audio`.

    \b
    Example:
      asrkit train-mask train.h5 --noise noises/ -o mask.h5
    """
    run.protect(map(Path, noises))
    with open_archive(source) as archive:
        speech = clean_speech(run, archive)
        spectra = Spectra(archive)
        recorded = list(noise_sources(noises, spectra.spectrum.rate).values())
        chat(f"training for {lessons:,} lessons")
        with progress(lessons) as advance:
            network = train_mask(
                speech,
                training_noise(speech, recorded, spectra.spectrum.rate),
                spectra.spectrum,
                snrs=(snr.low, snr.high),
                lessons=lessons,
                hidden=(width,) * _LAYERS,
                seed=seed,
                jobs=run.jobs,
                advance=advance,
            )
        provenance = run.learned(archive, archive.provenance.with_noises(noise_files(noises)))
    save_mask_network(run.output, Trained(network, spectra.stream.front_end, provenance))
    run.finish(provenance)

"""`asrkit train-prior`."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import click
import numpy as np

from asrkit.archive.priors import Priors, save_prior
from asrkit.archive.reader import Archive, open_archive
from asrkit.archive.trained import Trained
from asrkit.arrays import Array, five_taps
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, progress
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import MixturePrior, estimate_prior, lag_moments, speech_level
from asrkit.utterance import Batch, Utterance, for_each, require_clean, with_only

_FRAMES_PER_GAUSSIAN = 50
_MIXTURE_BATCHES = 32  # about 85 minutes; of a larger corpus the mixture gets an even sample


@click.command()
@options.archive_input
@click.option(
    "--gaussians",
    default=1024,
    type=click.IntRange(0, 1 << 14),
    help=f"The mixture's most, with {_FRAMES_PER_GAUSSIAN} frames each at least. 0 leaves it "
    "out, which is much quicker and enough for the methods joint and clip.",
)
@click.option(
    "--splice",
    default=6,
    type=click.IntRange(0, 100),
    help="A Gaussian of the mixture spans five frames, spread this far to either side.",
)
@options.stage(keep=False)
def command(run: Run, source: Path | None, gaussians: int, splice: int) -> None:
    """Learn what clean log-mel spectra look like: the paper's covariances, and a mixture.

    IN holds clean audio or its log-mel. No transcripts are needed.

    \b
    Example:
      asrkit train-prior train.h5 -o prior.h5
    """
    with open_archive(source) as archive, tempfile.TemporaryFile() as spool:
        spectra = Spectra(archive)
        moments, batches = np.zeros(1), 0
        stride = 1 + len(list(archive.batches())) // _MIXTURE_BATCHES
        for number, (logmels, part) in enumerate(_read(run, archive, spectra)):
            moments = moments + part
            # Every pass of the mixture reads the spectra again, so they are kept on disk.
            if gaussians and logmels and not (batches and number % stride):
                pickle.dump([logmel - speech_level(logmel) for logmel in logmels], spool)
                batches += 1
        run.require_some()
        mixture = None
        if gaussians:
            size = max(1, min(gaussians, int(moments[0, -1, -1]) // _FRAMES_PER_GAUSSIAN))
            mixture = _mixture(spool, batches, spectra.spectrum.bands, size, splice, run.jobs)
        provenance = run.learned(archive)
    priors = Priors(estimate_prior(moments), mixture)
    save_prior(run.output, Trained(priors, spectra.stream.front_end, provenance))
    run.finish(provenance)


def _read(run: Run, archive: Archive, spectra: Spectra) -> Iterator[tuple[list[Array], Array]]:
    """Each batch's clean log-mel spectrograms, and their `lag_moments`."""

    def work(rows: range) -> tuple[Batch, list[Array], Array]:
        logmels = []

        def step(utterance: Utterance) -> None:
            require_clean(utterance)
            if not np.isfinite(logmel := spectra.of(utterance)).all():
                raise AsrkitError("its log-mel holds NaN or infinite values. Compute it again.")
            logmels.append(logmel)

        batch = for_each(archive.read(rows, needs=[spectra.reads]), step)
        return with_only(batch), logmels, lag_moments(logmels, spectra.spectrum.bands)

    with run.map(work, archive.batches(), len(archive)) as results:
        for batch, logmels, moments in results:
            run.settle(batch)
            yield logmels, moments


def _mixture(
    spool: IO[bytes], count: int, bands: int, size: int, splice: int, jobs: int
) -> MixturePrior:
    from asrkit.acoustic.clustering import growth_passes, train_mixture  # imports numba

    announce_compilation()
    offsets = five_taps(splice)
    with progress(count * growth_passes(size)) as advance:

        def batches() -> Iterator[list[Array]]:
            spool.seek(0)
            for _ in range(count):
                yield pickle.load(spool)
                advance(1)

        mixture = train_mixture(batches, offsets, bands, size, jobs)
    used = mixture.weights > 0
    return MixturePrior(offsets, *(x[used].astype(np.float32) for x in vars(mixture).values()))

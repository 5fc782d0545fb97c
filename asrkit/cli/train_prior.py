"""`asrkit train-prior`."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial, reduce
from pathlib import Path
from typing import TypeVar

import click
import numpy as np

from asrkit.archive.priors import AnyPrior, save_prior
from asrkit.archive.reader import Archive, open_archive
from asrkit.archive.trained import Trained
from asrkit.arrays import Array, five_taps, spliced
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, progress
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import estimate_prior, lag_moments, speech_level
from asrkit.frontend.vts import MixturePrior
from asrkit.utterance import Batch, Utterance, for_each

_OPTIONS = {"covariance": (), "mixture": ("gaussians", "splice")}
_FRAMES_PER_GAUSSIAN = 50
Summary = TypeVar("Summary")


@click.command()
@options.archive_input
@click.option(
    "--method",
    default="covariance",
    type=click.Choice(list(_OPTIONS)),
    help="covariance is the paper's one Gaussian, for masks; mixture is for `reconstruct`'s vts.",
)
@click.option(
    "--gaussians",
    default=1024,
    type=click.IntRange(1, 1 << 14),
    help=f"mixture: the most, with at least {_FRAMES_PER_GAUSSIAN} frames each.",
)
@click.option(
    "--splice",
    default=6,
    type=click.IntRange(0, 100),
    help="mixture: a Gaussian spans five frames, spread this far to either side.",
)
@options.stage(keep=False)
def command(run: Run, source: Path | None, method: str, **values: int) -> None:
    """Learn what clean log-mel spectra look like, across time and frequency.

    IN holds clean audio or its log-mel. No transcripts are needed.

    \b
    Example:
      asrkit train-prior train.h5 -o prior.h5
    """
    settings = options.method_settings(method, _OPTIONS[method], values)
    with open_archive(source) as archive:
        spectra = Spectra(archive)
        prior: AnyPrior
        if method == "mixture":
            prior = _mixture(run, archive, spectra, **settings)
        else:
            summarise = partial(lag_moments, bands=spectra.spectrum.bands)
            prior = estimate_prior(reduce(np.add, _summaries(run, archive, spectra, summarise)))
    provenance = run.provenance(archive.provenance)
    save_prior(run.output, Trained(prior, spectra.stream.front_end, provenance))
    run.finish(provenance)


def _summaries(
    run: Run, archive: Archive, spectra: Spectra, summarise: Callable[[list[Array]], Summary]
) -> Iterator[Summary]:
    """What `summarise` makes of each batch's clean log-mel spectrograms."""

    def work(rows: range) -> tuple[Batch, Summary]:
        logmels = []

        def step(utterance: Utterance) -> None:
            if utterance.noise:
                raise AsrkitError(
                    "it has added noise, and a prior is of clean speech. "
                    "Select that with `asrkit subset --snr clean`."
                )
            if not np.isfinite(logmel := spectra.of(utterance)).all():
                raise AsrkitError("its log-mel holds NaN or infinite values. Compute it again.")
            logmels.append(logmel)

        return for_each(archive.read(rows, needs=[spectra.reads]), step), summarise(logmels)

    with run.map(work, archive.batches(), len(archive)) as results:
        for batch, summary in results:
            run.settle(batch)
            yield summary
    run.require_some()


def _mixture(
    run: Run, archive: Archive, spectra: Spectra, gaussians: int, splice: int
) -> MixturePrior:
    from asrkit.hmm.clustering import growth_passes, train_mixture  # imports numba

    announce_compilation()
    offsets = five_taps(splice)
    # Every pass reads the spectra again, so they are computed once and kept on disk.
    with tempfile.TemporaryFile() as spool:
        count = frames = 0
        for logmels in filter(None, _summaries(run, archive, spectra, _levelled)):
            pickle.dump(logmels, spool)
            count, frames = count + 1, frames + sum(map(len, logmels))
        size = max(1, min(gaussians, frames // _FRAMES_PER_GAUSSIAN))
        with progress(count * growth_passes(size)) as advance:

            def batches() -> Iterator[Array]:
                spool.seek(0)
                for _ in range(count):
                    yield np.concatenate([spliced(x, offsets) for x in pickle.load(spool)])
                    advance(1)

            dims = len(offsets) * spectra.spectrum.bands
            mixture = train_mixture(batches, dims, size, run.jobs)
    used = mixture.weights > 0
    return MixturePrior(offsets, *(x[used].astype(np.float32) for x in vars(mixture).values()))


def _levelled(logmels: list[Array]) -> list[Array]:
    return [logmel - speech_level(logmel) for logmel in logmels]

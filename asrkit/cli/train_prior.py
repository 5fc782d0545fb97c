"""`asrkit train-prior`."""

from pathlib import Path

import click
import numpy as np

from asrkit.archive.priors import save_prior
from asrkit.archive.reader import open_archive
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import estimate_prior, lag_moments
from asrkit.utterance import Batch, usable


@click.command()
@options.archive_input
@options.stage(keep=False)
def command(run: Run, source: Path | None) -> None:
    """Learn the means and covariances of clean log-mel spectra, across time and frequency.

    IN holds clean audio or its log-mel. No transcripts are needed.

    \b
    Example:
      asrkit train-prior train.h5 -o prior.h5
    """
    with open_archive(source) as archive:
        spectra = Spectra(archive)
        bands = spectra.spectrum.bands

        def work(rows: range) -> tuple[Batch, Array]:
            batch = archive.read(rows, needs=[spectra.reads])
            for utterance in usable(batch):
                if utterance.noise:
                    utterance.problem = (
                        "it has added noise, and a prior is of clean speech. "
                        "Select that with `asrkit subset --snr clean`."
                    )
            return batch, lag_moments(map(spectra.of, usable(batch)), bands)

        moments = lag_moments([], bands)
        with run.map(work, archive.batches(), len(archive)) as results:
            for batch, part in results:
                run.settle(batch)
                moments += part
    run.require_some()
    if not np.isfinite(moments).all():
        raise AsrkitError(f"{archive.name} holds NaN or infinite values. Make it again.")
    provenance = run.provenance(archive.provenance)
    save_prior(run.output, Trained(estimate_prior(moments), spectra.stream.front_end, provenance))
    run.finish(provenance, f"{int(moments[0, -1, -1]):,} frames")

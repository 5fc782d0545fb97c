"""`asrkit estimate-noise`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from asrkit.archive.reader import open_archive
from asrkit.cli import functions, options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.stages.enhancement import measure_snr, noise_step
from asrkit.utterance import Batch, for_each

_OPTIONS = {"tracker": ("reach", "threshold"), "paper": ("first_frames", "smoothing", "threshold")}


@click.command()
@options.archive_input
@click.option(
    "--method",
    default="tracker",
    type=click.Choice(list(_OPTIONS)),
    help="tracker averages each band's quiet cells; paper is the recursion that starts from a "
    "leading pause.",
)
@click.option(
    "--threshold",
    type=Number(1, 1000),
    help="The power ratio over the noise floor up to which a cell is noise (the paper's beta).  "
    "[default: 3 for tracker, 2 for paper]",
)
@click.option("--reach", default=1.5, type=Number(0.1, 60), help="tracker: seconds either way.")
@click.option(
    "--first-frames", default=10, type=click.IntRange(1), help="paper: frames of leading pause."
)
@click.option(
    "--smoothing", default=0.95, type=Number(0, 1), help="paper: the old estimate's share (lambda)."
)
@functions.option("(logmel) -> noise")
@options.stage()
def command(
    run: Run, source: Path | None, method: str, function: str | None, **values: Any
) -> None:
    """Estimate the noise in each time-frequency cell, and each utterance's SNR.

    If IN has only audio, its log-mel is computed with `featurize`'s defaults.

    \b
    Example:
      asrkit estimate-noise noisy.h5 -o noise.h5
    """
    own = functions.UserFunction(run, function) if function else None
    values["threshold"] = values["threshold"] or {"tracker": 3.0, "paper": 2.0}[method]
    method = functions.METHOD if own else method
    settings = options.method_settings(method, _OPTIONS.get(method, ()), values)
    settings |= own.settings if own else {}
    with open_archive(source) as archive:
        spectra = Spectra(archive)
        spectrum = spectra.spectrum
        step = own.step("noise", "logmel") if own else noise_step(method, settings, spectrum)

        def process(batch: Batch) -> Batch:
            return for_each(step(batch), partial(measure_snr, spectrum=spectrum))

        run.transform(
            archive,
            spectra.then(process),
            reads=[spectra.reads],
            writes=spectra.writes
            | {"noise": spectra.stream.enhanced("estimate-noise", method, settings)},
            measures=["blind_snr"],
        )

"""`asrkit estimate-noise`."""

from pathlib import Path
from typing import Any

import click

from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.frontend.noise import blind_snr, recursive_noise, tracked_noise
from asrkit.frontend.spectrum import sound_level
from asrkit.utterance import Batch, usable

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
@options.stage()
def command(run: Run, source: Path | None, method: str, **values: Any) -> None:
    """Estimate the noise in each time-frequency cell, and each utterance's SNR.

    If IN has only audio, its log-mel is computed with `featurize`'s defaults.

    \b
    Example:
      asrkit estimate-noise noisy.h5 -o noise.h5
    """
    values["threshold"] = values["threshold"] or {"tracker": 3.0, "paper": 2.0}[method]
    settings = options.method_settings(method, _OPTIONS[method], values)
    with open_archive(source) as archive:
        spectra = Spectra(archive)

        def process(batch: Batch) -> Batch:
            logmels = [spectra.of(utterance) for utterance in usable(batch)]
            if method == "paper" and logmels:
                noises = recursive_noise(logmels, **settings)
            else:
                rate = spectra.stream.rate
                noises = [tracked_noise(logmel, frame_rate=rate, **settings) for logmel in logmels]
            for utterance, logmel, noise in zip(usable(batch), logmels, noises, strict=True):
                utterance.streams["noise"] = noise
                levels = (sound_level(x, spectra.spectrum) for x in (logmel, noise))
                utterance.measures["blind_snr"] = blind_snr(*levels)
            return batch

        run.transform(
            archive,
            process,
            reads=[spectra.reads],
            writes=spectra.writes
            | {"noise": spectra.stream.enhanced("estimate-noise", method, settings)},
            measures=["blind_snr"],
        )

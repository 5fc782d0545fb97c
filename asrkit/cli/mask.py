"""`asrkit mask`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click

from asrkit.archive.frontend import check_front_end
from asrkit.archive.masks import load_mask_network
from asrkit.archive.reader import open_archive
from asrkit.archive.trained import Trained
from asrkit.cli import functions, options
from asrkit.cli.options import Number
from asrkit.cli.oracle import Oracle
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.learned_mask import MaskNetwork
from asrkit.frontend.masks import QUIET_MARGIN
from asrkit.stages.enhancement import mask_step
from asrkit.utterance import for_each

_OPTIONS = {
    "combined": ("threshold", "floor", "quiet_margin"),
    "snr": ("threshold", "floor", "quiet_margin"),
    "negative-energy": ("quiet_margin",),
    "learned": ("model",),
    "oracle": ("threshold", "clean"),
}


@click.command()
@options.archive_input
@click.option(
    "--method",
    type=click.Choice(list(_OPTIONS)),
    help="A cell is unreliable if it is no louder than the noise (negative-energy), if what is "
    "left after subtraction is under the noise (snr), or either. learned is a network's soft mask. "
    "oracle knows the clean speech.  [default: combined, or learned with --model]",
)
@click.option(
    "--threshold", default=0.0, type=Number(-60, 60), help="The least reliable local SNR, dB."
)
@click.option(
    "--floor",
    default=0.01,
    type=Number(0, 1),
    help="The share of a cell's power that subtraction always leaves (the paper's gamma).",
)
@click.option(
    "--quiet-margin",
    default=QUIET_MARGIN,
    type=Number(0, 1000),
    help="A frame whose noise is this many dB under the speech is left alone; 1000 for never.",
)
@click.option("--model", type=options.PATH, help="learned: a network from `train-mask`.")
@click.option("--clean", type=options.PATH, help="oracle: the archive that `add-noise` was given.")
@functions.option("(logmel, noise) -> mask; noise is None unless it was estimated")
@options.stage()
def command(
    run: Run, source: Path | None, method: str | None, function: str | None, **values: Any
) -> None:
    """Mark each time-frequency cell as reliable (1) or covered by noise (0), or in between.

    A learned mask needs no noise estimate: IN may hold audio or log-mel.

    \b
    Example:
      asrkit estimate-noise noisy.h5 | asrkit mask -o mask.h5
    """
    own = functions.UserFunction(run, function) if function else None
    method = functions.METHOD if own else method or ("learned" if values["model"] else "combined")
    settings = options.method_settings(method, _OPTIONS.get(method, ()), values)
    with ExitStack() as stack:
        archive = stack.enter_context(open_archive(source))
        by_rule = "quiet_margin" in settings
        with_noise = by_rule or (own and "noise" in archive.schema.streams)
        reads = [archive.require("noise"), archive.require("logmel")] if with_noise else []
        spectra, inputs = Spectra(archive), {}
        if own:
            step, settings = own.step("mask", "logmel", "noise"), own.settings
        elif by_rule:
            step = mask_step(method, settings, None)
        elif method == "learned":
            trained = _checked_network(settings["model"], archive.name, spectra)
            settings, inputs = {"model": trained.content.fingerprint}, {"model": trained.provenance}
            step = mask_step(method, settings, trained.content)
        elif clean_path := settings.pop("clean"):
            clean = stack.enter_context(open_archive(clean_path))
            oracle, inputs = Oracle(clean, spectra, **settings), {"clean": clean.provenance}
            step = partial(for_each, step=lambda u: u.streams.update(mask=oracle(u)))
        else:
            raise AsrkitError("an oracle needs the clean speech. Give its archive with --clean.")
        before = archive.schema.streams["noise"] if with_noise else spectra.stream
        run.transform(
            archive,
            spectra.then(step),
            reads=[*reads, spectra.reads],
            writes=spectra.writes | {"mask": before.enhanced("mask", method, settings)},
            inputs=inputs,
        )


def _checked_network(path: Path | None, name: str, spectra: Spectra) -> Trained[MaskNetwork]:
    if path is None:
        raise AsrkitError("a learned mask needs a network. Give --model one from `train-mask`.")
    trained = load_mask_network(path)
    front_end = spectra.stream.front_end
    check_front_end(front_end, name, trained.front_end, str(path), allow_mismatch=False)
    return trained

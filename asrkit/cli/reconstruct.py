"""`asrkit reconstruct`."""

from pathlib import Path
from typing import Any

import click

from asrkit.archive.frontend import check_front_end
from asrkit.archive.priors import load_prior
from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import MAX_SPAN, Prior
from asrkit.frontend.reconstruction import joint_bound, solve_and_clip
from asrkit.frontend.vts import vts
from asrkit.utterance import Batch, usable

_OPTIONS = {
    "joint": ("span", "sweeps"),
    "clip": ("span", "min_correlation", "neighbours"),
    "vts": ("passes",),
}


@click.command()
@options.archive_input
@click.option(
    "--prior", "prior_path", required=True, type=options.PATH, help="A prior from `train-prior`."
)
@click.option(
    "--method",
    type=click.Choice(list(_OPTIONS)),
    help="joint bounds all cells by the observation while it solves; clip is the paper's "
    "method, which solves and then clips; vts needs no mask, and a mixture prior.  "
    "[default: joint, or vts for a mixture]",
)
@click.option(
    "--span",
    default=0,
    type=click.IntRange(0, MAX_SPAN),
    help="Frames on either side that inform a cell.",
)
@click.option("--sweeps", default=20, type=click.IntRange(1, 10_000), help="joint: iterations.")
@click.option(
    "--min-correlation",
    default=0.5,
    type=Number(-1, 1),
    help="clip: the least correlation of a neighbour with an unreliable cell.",
)
@click.option(
    "--neighbours", default=32, type=click.IntRange(1), help="clip: the most for one frame."
)
@click.option(
    "--passes", default=2, type=click.IntRange(0, 100), help="vts: EM passes over the noise."
)
@options.allow_mismatch
@options.stage()
def command(
    run: Run,
    source: Path | None,
    prior_path: Path,
    method: str | None,
    allow_mismatch: bool,
    **values: Any,
) -> None:
    """Estimate the clean log-mel from what the noise has left of it, and a prior.

    \b
    Example:
      asrkit reconstruct mask.h5 --prior prior.h5 | asrkit featurize -o restored.mfcc.h5
    """
    trained = load_prior(prior_path)
    prior = trained.content
    method = method or ("joint" if isinstance(prior, Prior) else "vts")
    if (method == "vts") == isinstance(prior, Prior):
        kind = "mixture" if method == "vts" else "covariance"
        raise AsrkitError(
            f"{prior_path} does not suit --method {method}. Use `train-prior --method {kind}`."
        )
    settings = options.method_settings(method, _OPTIONS[method], values)
    with open_archive(source) as archive:
        reads = [] if method == "vts" else [archive.require("mask"), archive.require("logmel")]
        spectra = Spectra(archive)
        check_front_end(
            spectra.stream.front_end,
            archive.name,
            trained.front_end,
            str(prior_path),
            allow_mismatch=allow_mismatch,
        )

        def process(batch: Batch) -> Batch:
            logmels = list(map(spectra.of, usable(batch)))
            if isinstance(prior, Prior):
                masks = [utterance.streams["mask"] for utterance in usable(batch)]
                restore = joint_bound if method == "joint" else solve_and_clip
                results = restore(logmels, masks, prior, **settings)
            else:
                results = [vts(logmel, prior, **settings) for logmel in logmels]
            for utterance, restored in zip(usable(batch), results, strict=True):
                utterance.streams["restored"] = restored
            return batch

        before = archive.schema.streams["mask"] if reads else spectra.stream
        stream = before.enhanced("reconstruct", method, settings | {"prior": prior.fingerprint})
        run.transform(
            archive,
            process,
            reads=[*reads, spectra.reads],
            writes=spectra.writes | {"restored": stream},
            inputs={"prior": trained.provenance},
        )

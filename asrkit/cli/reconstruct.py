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
from asrkit.frontend.prior import MAX_SPAN
from asrkit.frontend.reconstruction import joint_bound, solve_and_clip
from asrkit.utterance import Batch, usable

_OPTIONS = {"joint": ("span", "sweeps"), "clip": ("span", "min_correlation", "neighbours")}


@click.command()
@options.archive_input
@click.option(
    "--prior", "prior_path", required=True, type=options.PATH, help="A prior from `train-prior`."
)
@click.option(
    "--method",
    default="joint",
    type=click.Choice(list(_OPTIONS)),
    help="joint bounds all cells by the observation while it solves; clip is the paper's "
    "method, which solves and then clips.",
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
@options.allow_mismatch
@options.stage()
def command(
    run: Run,
    source: Path | None,
    prior_path: Path,
    method: str,
    allow_mismatch: bool,
    **values: Any,
) -> None:
    """Estimate the clean log-mel of the unreliable cells, from the reliable ones and a prior.

    \b
    Example:
      asrkit reconstruct mask.h5 --prior prior.h5 | asrkit featurize -o restored.mfcc.h5
    """
    settings = options.method_settings(method, _OPTIONS[method], values)
    trained = load_prior(prior_path)
    prior = trained.content
    with open_archive(source) as archive:
        mask = archive.schema.streams[archive.require("mask")]
        logmel = archive.schema.streams[archive.require("logmel")]
        check_front_end(
            logmel.front_end,
            archive.name,
            trained.front_end,
            str(prior_path),
            allow_mismatch=allow_mismatch,
        )

        def process(batch: Batch) -> Batch:
            streams = [utterance.streams for utterance in usable(batch)]
            logmels, masks = ([held[name] for held in streams] for name in ("logmel", "mask"))
            restore = joint_bound if method == "joint" else solve_and_clip
            for held, restored in zip(
                streams, restore(logmels, masks, prior, **settings), strict=True
            ):
                held["restored"] = restored
            return batch

        recorded = settings | {"prior": prior.fingerprint}
        run.transform(
            archive,
            process,
            reads=["logmel", "mask"],
            writes={"restored": mask.enhanced("reconstruct", method, recorded)},
            inputs={"prior": trained.provenance},
        )

"""`asrkit reconstruct`."""

from pathlib import Path
from typing import Any

import click

from asrkit.archive.frontend import check_front_end
from asrkit.archive.priors import Priors, load_prior
from asrkit.archive.reader import Archive, open_archive
from asrkit.cli import functions, options
from asrkit.cli.messages import note
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import MAX_SPAN
from asrkit.stages.enhancement import reconstruct_step

_OPTIONS = {
    "gain": (),
    "vts": ("passes",),
    "bounded": (),
    "joint": ("span", "sweeps"),
    "clip": ("span", "min_correlation", "neighbours"),
}


@click.command()
@options.archive_input
@click.option(
    "--prior", "prior_path", type=options.PATH, help="From `train-prior`; gain needs none."
)
@click.option(
    "--method",
    type=click.Choice(list(_OPTIONS)),
    help="gain multiplies by a learned mask; vts needs no mask; bounded fills in from the "
    "prior's mixture; joint fills in from its covariances, keeping under the observation while "
    "it solves; clip is the paper's, which solves and then clips.  [default: gain for a learned "
    "mask, vts for none, bounded for an oracle's, else joint]",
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
@functions.option("(logmel, mask) -> logmel; mask is None unless there is one")
@options.allow_mismatch
@options.stage()
def command(
    run: Run,
    source: Path | None,
    prior_path: Path | None,
    method: str | None,
    function: str | None,
    allow_mismatch: bool,
    **values: Any,
) -> None:
    """Estimate the clean log-mel from what the noise has left of it.

    \b
    Example:
      asrkit reconstruct mask.h5 --prior prior.h5 | asrkit featurize -o restored.mfcc.h5
    """
    own = functions.UserFunction(run, function) if function else None
    trained = load_prior(prior_path) if prior_path else None
    priors = trained.content if trained else None
    with open_archive(source) as archive:
        method = functions.METHOD if own else method or _best_method(archive, priors)
        settings = options.method_settings(method, _OPTIONS.get(method, ()), values)
        maskless = method == "vts" or (own and "mask" not in archive.schema.streams)
        reads = [] if maskless else [archive.require("mask"), archive.require("logmel")]
        used = _prior_used(method, priors, prior_path)
        if own:
            step, settings = own.step("restored", "logmel", "mask"), own.settings
        else:
            step = reconstruct_step(method, settings, priors if used else None)
        spectra = Spectra(archive)
        if trained and used:
            check_front_end(
                spectra.stream.front_end,
                archive.name,
                trained.front_end,
                str(prior_path),
                allow_mismatch=allow_mismatch,
            )
        before = archive.schema.streams["mask"] if reads else spectra.stream
        run.transform(
            archive,
            spectra.then(step),
            reads=[*reads, spectra.reads],
            writes=spectra.writes
            | {"restored": before.enhanced("reconstruct", method, settings | used)},
            inputs={"prior": trained.provenance} if trained and used else {},
        )


def _best_method(archive: Archive, priors: Priors | None) -> str:
    """The one with the fewest errors on development speech, of those that use what was given."""
    has_mixture = bool(priors and priors.mixture)
    if (mask := archive.schema.streams.get("mask")) is None:
        return "vts" if has_mixture else "joint"
    if list(mask.front_end.enhancement.values())[-1]["method"] == "learned":
        return "gain"
    return "bounded" if has_mixture and mask.front_end.uses_oracle else "joint"


def _prior_used(method: str, priors: Priors | None, path: Path | None) -> dict[str, str]:
    """The fingerprint of the prior, as a setting, if the method uses one."""
    if method in ("gain", functions.METHOD):
        if priors:
            note(f"{path} is not used by --method {method}")
        return {}
    if priors is None:
        raise AsrkitError(f"--method {method} needs a prior. Give --prior one from `train-prior`.")
    if method in ("joint", "clip"):
        return {"prior": priors.covariance.fingerprint}
    if priors.mixture is None:
        raise AsrkitError(
            f"{path} has no mixture, which --method {method} needs. Train it without --gaussians 0."
        )
    return {"prior": priors.mixture.fingerprint}

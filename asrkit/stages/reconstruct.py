"""Estimate the clean log-mel spectrum from the noisy one.

Example:
  asrkit reconstruct mask.h5 --prior prior.h5 | asrkit featurize -o restored.mfcc.h5
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from functools import cached_property, partial
from typing import Any, Self

from asrkit.archive.frontend import Settings, check_front_end
from asrkit.archive.priors import Priors, load_prior
from asrkit.archive.trained import Part, Trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.bounded import Bounded
from asrkit.frontend.learned_mask import apply_gain
from asrkit.frontend.prior import MAX_SPAN
from asrkit.frontend.reconstruction import joint_bound, solve_and_clip
from asrkit.frontend.vts import vts
from asrkit.messages import warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import mismatch_setting, setting
from asrkit.pipeline.stage import Step, together
from asrkit.stages.common.functions import FileFunction
from asrkit.stages.common.spectra import SpectralTransform

# Each method's own settings.
_METHODS = {
    "gain": (),
    "vts": ("passes",),
    "bounded": (),
    "joint": ("span", "sweeps"),
    "clip": ("span", "min_correlation", "neighbours"),
}
_PRIOR = "A prior from `train-prior`. Every method but gain needs one."


class Reconstruct(SpectralTransform, command="reconstruct"):
    """Restore the unreliable cells, by default with the best method for the given mask."""

    prior: Part[Priors] | None = setting(None, _PRIOR)
    _: KW_ONLY
    method: str | None = setting(  # type: ignore[assignment, misc]
        None,
        "gain: Multiply by a learned mask. vts: Vector Taylor series compensation, which needs no "
        "mask. bounded: Impute the unreliable cells from the prior's mixture. joint: Impute them "
        "from its covariances, bounded by the noisy values throughout. clip: The same, but bounded "
        "only at the end, as in Mohammadnejad et al.",
        choices=list(_METHODS),
        shown="gain with a learned mask, vts with no mask, bounded with an oracle mask, else joint",
    )
    span: int = setting(0, "joint, clip: Frames of context on either side.", between=(0, MAX_SPAN))
    sweeps: int = setting(20, "joint: The number of iterations.", between=(1, 10_000))
    min_correlation: float = setting(
        0.5,
        "clip: Use a reliable cell only if it has this correlation with an unreliable one.",
        between=(-1, 1),
    )
    neighbours: int = setting(
        32, "clip: The largest number of reliable cells to use for a frame.", between=(1, None)
    )
    passes: int = setting(2, "vts: EM iterations for estimating the noise.", between=(0, 100))
    allow_mismatch: bool = mismatch_setting()

    @cached_property
    def _trained(self) -> Trained[Priors] | None:
        return load_prior(self.prior) if self.prior else None

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        return super().prepared(run, upstream) if self._method(upstream) == "vts" else upstream

    def step(self, run: Run, upstream: Flow) -> Step:
        method = self._method(upstream)
        for name in self.changed():
            if name not in _METHODS[method] and any(name in own for own in _METHODS.values()):
                flag = self.parameters()[name].flag
                raise AsrkitError(f"{flag} has no effect on --method {method}. Leave it out.")
        settings = {name: getattr(self, name) for name in _METHODS[method]}
        reads = ("logmel",) if method == "vts" else ("logmel", "mask")
        last, *_ = map(upstream.stream, reversed(reads))
        record, inputs, trained = {"method": method} | settings, {}, self._trained
        if method == "gain":
            _note_unused(self.prior, "--method gain")
            solve = _singly(apply_gain)
        elif trained is None:
            raise AsrkitError(
                f"--method {method} needs a prior. Give --prior one from `train-prior`."
            )
        else:
            solve, record["prior"] = _solver(method, settings, trained)
            given, inputs = upstream.stream("logmel").front_end, {"prior": trained.provenance}
            check_front_end(
                given,
                upstream.name,
                trained.front_end,
                trained.name,
                allow_mismatch=self.allow_mismatch,
            )
        writes = {"restored": last.enhanced(self.command, record)}
        return Step(together("restored", solve, *reads), reads, writes, inputs=inputs)

    def packed(self) -> Self:
        return replace(super().packed(), prior=self._trained)

    def _method(self, upstream: Flow) -> str:
        """That with the fewest errors on development speech, of those that use what was given."""
        if self.method:
            return self.method
        has_mixture = bool(self._trained and self._trained.content.mixture)
        if (mask := upstream.schema.streams.get("mask")) is None:
            return "vts" if has_mixture else "joint"
        if list(mask.front_end.enhancement.values())[-1].get("method") == "learned":
            return "gain"
        return "bounded" if has_mixture and mask.front_end.uses_oracle else "joint"


def _solver(
    method: str, settings: Settings, trained: Trained[Priors]
) -> tuple[Callable[..., list[Array]], str]:
    """A function on lists of utterances' streams, and the fingerprint of the prior that it uses."""
    covariance, mixture = trained.content
    if method in ("joint", "clip"):
        solve: Callable[..., list[Array]] = joint_bound if method == "joint" else solve_and_clip
        return partial(solve, prior=covariance, **settings), covariance.fingerprint
    if mixture is None:
        raise AsrkitError(
            f"{trained.name} has no mixture, which --method {method} needs. Train it without "
            "--gaussians 0."
        )
    if method == "vts":
        return _singly(partial(vts, prior=mixture, **settings)), mixture.fingerprint
    return _singly(Bounded(mixture)), mixture.fingerprint


def _singly(solve: Callable[..., Array]) -> Callable[..., list[Array]]:
    return lambda *streams: list(map(solve, *streams, strict=True))


def _note_unused(prior: Any, method: str) -> None:
    if prior:
        warn(f"{getattr(prior, 'name', prior)} is not used by {method}")


class _ReconstructFunction(FileFunction, command="reconstruct", method="function"):
    reads, writes = ("logmel", "mask"), "restored"

    prior: Part[Priors] | None = setting(None, _PRIOR)  # recipes give it to every method

    def step(self, run: Run, upstream: Flow) -> Step:
        _note_unused(self.prior, "--function")
        return super().step(run, upstream)

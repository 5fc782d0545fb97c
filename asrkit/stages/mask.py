"""Mark the time-frequency cells that speech dominates.

A cell is reliable (1), dominated by noise (0), or in between. Most methods need IN from
`estimate-noise`. The learned and oracle masks also take audio or log-mel.

Example:
  asrkit estimate-noise noisy.h5 | asrkit mask -o mask.h5
"""

from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Self

from asrkit.archive.frontend import Settings, check_front_end
from asrkit.archive.trained import Part, Trained, load_trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend import masks
from asrkit.frontend.learned_mask import MaskNetwork
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Data, Run
from asrkit.pipeline.settings import REQUIRED, setting
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.stages.common.functions import FileFunction
from asrkit.stages.common.oracle import Oracle, threshold_setting
from asrkit.stages.common.spectra import SpectralTransform


class _RuleMask(Transform):
    reads, writes = ("logmel", "noise"), "mask"

    _: KW_ONLY
    quiet_margin: float = setting(
        masks.QUIET_MARGIN,
        "Mark a whole frame reliable if its noise is this many dB below the speech level. 1000 "
        "turns this off.",
        between=(0, 1000),
    )


class _SubtractingMask(_RuleMask):
    threshold: float = threshold_setting()
    floor: float = setting(
        masks.SUBTRACTION_FLOOR,
        "The spectral floor: the fraction of a cell's power that noise subtraction always leaves.",
        between=(0, 1),
    )


class CombinedMask(_SubtractingMask, command="mask", method="combined"):
    """Keep the cells that both snr and negative-energy keep."""

    def compute(self, logmel: Array, noise: Array) -> Array:
        return masks.combined_mask(logmel, noise, **self.own_settings())


class SnrMask(_SubtractingMask, command="mask", method="snr"):
    """Keep the cells whose estimated SNR is over the threshold."""

    def compute(self, logmel: Array, noise: Array) -> Array:
        return masks.snr_mask(logmel, noise, **self.own_settings())


class NegativeEnergyMask(_RuleMask, command="mask", method="negative-energy"):
    """Keep the cells that are louder than the noise."""

    def compute(self, logmel: Array, noise: Array) -> Array:
        return masks.negative_energy_mask(logmel, noise, **self.own_settings())


class LearnedMask(SpectralTransform, command="mask", method="learned"):
    """A neural network's soft mask."""

    reads, writes, implied_by = ("logmel",), "mask", "model"

    model: Part[MaskNetwork] = setting(REQUIRED, "A network from `train-mask`.")

    @cached_property
    def _trained(self) -> Trained[MaskNetwork]:
        return load_trained(self.model, "mask")

    def compute(self, logmel: Array) -> Array:
        return self._trained.content(logmel)

    def recorded(self) -> Settings:
        return {"method": self.method, "model": self._trained.content.fingerprint}

    def step(self, run: Run, upstream: Flow) -> Step:
        trained, given = self._trained, upstream.stream("logmel").front_end
        check_front_end(given, upstream.name, trained.front_end, trained.name, allow_mismatch=False)
        return replace(super().step(run, upstream), inputs={"model": trained.provenance})

    def packed(self) -> Self:
        return replace(super().packed(), model=self._trained)


class OracleMask(SpectralTransform, command="mask", method="oracle"):
    """The ideal mask, computed from the clean speech. Its results are labelled oracle."""

    clean: Data = setting(REQUIRED, "The clean archive that `add-noise` was run on.")
    threshold: float = threshold_setting()

    def step(self, run: Run, upstream: Flow) -> Step:
        clean, logmel = run.archive(self.clean), upstream.stream("logmel")
        oracle = Oracle(clean, logmel, self.threshold)
        mask = logmel.enhanced(self.command, {"method": self.method, "threshold": self.threshold})
        return Step(
            each(lambda utterance: utterance.streams.update(mask=oracle(utterance))),
            ["logmel"],
            {"mask": mask},
            inputs={"clean": clean.provenance},
        )

    def packed(self) -> Self:
        raise AsrkitError(
            "`mask --method oracle` needs more than a recording, so it cannot be part of a system. "
            "Use the stages in a pipe instead."
        )


class _MaskFunction(FileFunction, command="mask", method="function"):
    reads, writes = ("logmel", "noise"), "mask"

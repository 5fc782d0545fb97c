"""The record of how a stream was computed, and the checks against what was trained on it."""

from dataclasses import dataclass, field, replace
from typing import Any

from asrkit.errors import AsrkitError

Settings = dict[str, Any]


@dataclass(frozen=True)
class FrontEnd:
    """Every setting between the audio and a stream."""

    analysis: Settings = field(default_factory=dict)  # the rate, and `featurize`'s options
    enhancement: dict[str, Settings] = field(default_factory=dict)  # options by stage
    # What a system needs to repeat it, but a model need not match: `picture`, `encoder`, `rate`.
    hints: Settings = field(default_factory=dict, compare=False)

    def analysed(self, settings: Settings) -> FrontEnd:
        """This front end with more analysis settings."""
        return replace(self, analysis=self.analysis | settings)

    def enhanced(self, stage: str, settings: Settings) -> FrontEnd:
        """This front end with one more enhancement stage."""
        while stage in self.enhancement:  # a second round must not hide the first
            stage += " again"
        return replace(self, enhancement=self.enhancement | {stage: settings})

    @property
    def uses_oracle(self) -> bool:
        """Whether any stage saw the clean signal."""
        return any(stage.get("method") == "oracle" for stage in self.enhancement.values())


def differences(ours: Settings, theirs: Settings) -> str:
    """Each setting that differs, as ``--name OURS against THEIRS``; empty if none does."""
    return "; ".join(
        f"--{name.replace('_', '-')} {ours.get(name, 'unset')} against {theirs.get(name, 'unset')}"
        for name in ours | theirs
        if ours.get(name) != theirs.get(name)
    )


def enhancement_differences(ours: FrontEnd, theirs: FrontEnd) -> str:
    """How two enhancement chains differ; empty if they do not."""
    if list(ours.enhancement) != list(theirs.enhancement):
        chains = (" | ".join(side.enhancement) or "no enhancement" for side in (ours, theirs))
        return " against ".join(chains)
    return "; ".join(
        f"{stage} {found}"
        for stage, settings in ours.enhancement.items()
        if (found := differences(settings, theirs.enhancement[stage]))
    )


def check_front_end(
    given: FrontEnd, given_name: str, trained: FrontEnd, trained_name: str, *, allow_mismatch: bool
) -> None:
    """Refuse data that a trained file would misread.

    Something trained without enhancement accepts any, since that is what enhancement is for.
    """
    if found := differences(given.analysis, trained.analysis):
        raise AsrkitError(
            f"{given_name} comes from another front end than {trained_name}: {found}. Use the "
            "same settings for both (--rate belongs to `import`, the rest to `featurize`)."
        )
    found = enhancement_differences(given, trained)
    if found and trained.enhancement and not allow_mismatch:
        raise AsrkitError(
            f"{given_name} was not enhanced like the training data of {trained_name}: {found}. "
            "Use the same stages and settings, or pass --allow-mismatch."
        )

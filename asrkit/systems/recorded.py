"""The stages that a front end's record describes, for models and for version 1's systems."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from asrkit.archive.frontend import FrontEnd
from asrkit.archive.trained import Trained
from asrkit.errors import AsrkitError
from asrkit.frontend.cepstrum import Features
from asrkit.frontend.spectrum import Spectrum
from asrkit.pipeline.catalog import operations
from asrkit.pipeline.stage import Pipeline, Transform
from asrkit.stages.common.lip_features import lips_like
from asrkit.stages.featurize import EncoderFeatures, Logmel

# The settings under which a record has a trained file's fingerprint, and what makes such a file.
PART_MAKERS = {"model": "train-mask", "prior": "train-prior"}


def by_fingerprint(offered: list[Trained[Any]]) -> dict[str, Trained[Any]]:
    """Mask networks and priors, under the names by which a front end's record knows them."""
    known: dict[str, Trained[Any]] = {}
    for file in offered:
        if file.kind not in ("mask", "prior"):
            raise AsrkitError(
                f"{file.name} is not a mask network or a prior. Leave it out of --part."
            )
        content = file.content
        members = [content] if file.kind == "mask" else filter(None, content)
        known |= {member.fingerprint: file for member in members}
    return known


def stage_class(command: str, method: str) -> type[Transform]:
    """The class of a stage that a file names. It is never one that runs a user's code."""
    if method in ("function", "oracle"):
        raise AsrkitError(
            f"`{command} --{'method oracle' if method == 'oracle' else method}` needs more than "
            "a recording, and a system never runs code. Use the stages in a pipe instead."
        )
    for kind in operations(command):
        if issubclass(kind, Transform) and kind.method in (method, ""):
            return kind
    name = f"{command} {method}".strip()
    raise AsrkitError(f"there is no stage `{name}` that a system can run. Upgrade asrkit.")


def front_stages(front_end: FrontEnd, parts: Mapping[str, Trained[Any]]) -> Pipeline:
    """From audio or video to features. `parts` has the trained file of each stage that uses one."""
    analysis = front_end.analysis
    kind = analysis.get("kind", "function")
    if kind == "lips":
        return Pipeline(lips_like(front_end))
    if kind == "kaldi":
        raise AsrkitError("the model must be trained on features from `featurize`, not Kaldi's.")
    stages: list[Transform] = []
    for name, record in front_end.enhancement.items():
        stage = stage_class(name.split()[0], record.get("method", ""))
        settings = {x: y for x, y in record.items() if x in stage.parameters()}
        settings |= {x: parts[name] for x in PART_MAKERS if x in record}
        if "allow_mismatch" in stage.parameters():
            settings["allow_mismatch"] = True  # it was settled when the record was made
        if stages and stages[-1].command == "reconstruct":
            stages.append(Logmel())  # a second round starts from the first one's result
        stages.append(stage(**settings))
    if kind == "encoder":
        return Pipeline(*stages, EncoderFeatures(front_end.hints["encoder"], analysis["layer"]))
    spectrum = {x.name: analysis[x.name] for x in fields(Spectrum) if x.name != "rate"}
    own = {
        x.name: analysis[x.name] for x in fields(Features) if x.name in analysis.keys() - {"kind"}
    }
    return Pipeline(Logmel(**spectrum), *stages, stage_class("featurize", kind)(**own))

"""Opening a system by its path or name, and giving it other settings at the time of use."""

from dataclasses import replace
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

from asrkit.archive.container import Provenance, open_container
from asrkit.errors import AsrkitError
from asrkit.pipeline.stage import Pipeline
from asrkit.stages.decode import Decode
from asrkit.stages.featurize import EncoderFeatures
from asrkit.stages.fuse import Fuse
from asrkit.systems.files import read_system
from asrkit.systems.ready import READY


def load_system(source: Path | str) -> tuple[Pipeline, Provenance]:
    """The pipeline in a file, or of one of `READY`, and its history."""
    if isinstance(source, str) and source in READY:
        pipeline, provenance = stored_ready_system(source)
        return _with_local_encoder(pipeline), provenance
    with open_container(source, "system") as container:
        return read_system(container), container.provenance


def stored_ready_system(name: str) -> tuple[Pipeline, Provenance]:
    """One of `READY` as it is shipped, without loading its encoder."""
    with (
        as_file(files("asrkit") / "ready" / f"{name}.h5") as path,
        open_container(path, "system") as found,
    ):
        return read_system(replace(found, name=name)), found.provenance


def _with_local_encoder(pipeline: Pipeline) -> Pipeline:
    """A built-in system names a pinned encoder, whose int8 rounding may vary with the platform."""
    features, decode = pipeline.stages
    assert isinstance(features, EncoderFeatures) and isinstance(decode, Decode)
    features, model = features.packed(), decode.trained
    front_end = model.front_end.analysed({"encoder": features.trained.content.fingerprint})
    return features | replace(decode, model=replace(model, front_end=front_end, name="english"))


def split(pipeline: Pipeline) -> tuple[Pipeline, Decode | Fuse]:
    """A system's front end, and the stage that gives its words."""
    *front, last = pipeline.stages or [None]
    if not isinstance(last, Decode | Fuse):
        raise AsrkitError("a system must end in words. Make `decode` or `fuse` its last stage.")
    return Pipeline(*front), last


def with_settings(last: Decode | Fuse, settings: dict[str, Any]) -> Decode | Fuse:
    """A system's last stage with other settings. A grammar or n-grams replace its own."""
    if foreign := settings.keys() - last.parameters().keys():
        raise AsrkitError(
            f"--{min(foreign).replace('_', '-')} has no effect on this system. Leave it out."
        )
    if settings.get("grammar") or settings.get("lm") or settings.get("phones"):
        settings = {"grammar": None, "lm": None} | settings
    return replace(last, **settings)


def packed(pipeline: Pipeline) -> Pipeline:
    """A system's stages with all their parts loaded."""
    front, last = split(pipeline)
    last = last.packed()
    stages = [stage.packed() for stage in front]
    if stages and isinstance(encoder := stages[-1], EncoderFeatures) and isinstance(last, Decode):
        stages[-1] = replace(
            encoder, model=last.trained
        )  # a long recording's wide frames may not fit
    return Pipeline(*stages, last)

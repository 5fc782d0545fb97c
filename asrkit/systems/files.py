"""A system on disk: a list of stages with their settings, and the trained parts that these name."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from asrkit.archive import word_graphs
from asrkit.archive.container import Container, Provenance, create_container, member, reading
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.trained import Trained, read_front_end, read_trained, write_front_end
from asrkit.errors import AsrkitError
from asrkit.pipeline.operation import plain
from asrkit.pipeline.stage import Pipeline
from asrkit.stages.decode import Decode
from asrkit.stages.estimate_noise import RecursiveNoise
from asrkit.stages.fuse import Fuse
from asrkit.systems.recorded import front_stages, stage_class


def parts_of(pipeline: Pipeline) -> dict[str, Trained[Any]]:
    """Its trained parts, named for their settings. The last stage's have the plain names."""
    parts: dict[str, Trained[Any]] = {}
    for stage in reversed(pipeline.stages):
        for name, value in stage.changed().items():
            if isinstance(value, Trained) and not any(value is x for x in parts.values()):
                names = (f"{name}_{number}" if number > 1 else name for number in count(1))
                parts[next(x for x in names if x not in parts)] = value
    return parts


def save_system(
    path: Path | str | None, pipeline: Pipeline, front_end: FrontEnd, provenance: Provenance
) -> None:
    """Write a pipeline of `packed` stages; None means standard output."""
    parts = parts_of(pipeline)
    names = {id(part): name for name, part in parts.items()}

    def stored(value: Any) -> Any:
        return {"part": names[id(value)]} if isinstance(value, Trained) else plain(value)

    stages = [
        {
            "stage": stage.command,
            "method": type(stage).method,
            "settings": {name: stored(getattr(stage, name)) for name in stage.parameters()},
        }
        for stage in pipeline
    ]
    with create_container(path, "system", provenance) as root:
        write_front_end(root, front_end)
        root.attrs["pipeline"] = json.dumps(stages)
        for name, part in parts.items():
            part.write_part(root.create_group(f"parts/{name}"))


def read_system(container: Container) -> Pipeline:
    """The pipeline in an open system file."""
    root, name = container.root, container.name
    with reading(name):
        parts = {x: read_trained(member(group, name)) for x, group in root["parts"].items()}
        try:
            if container.version == 1:
                return _version_1(container, parts)
            return Pipeline(*(_stage(stage, parts) for stage in json.loads(root.attrs["pipeline"])))
        except AsrkitError as error:
            raise AsrkitError(f"{name}: {error}") from error


def _stage(stored: dict[str, Any], parts: dict[str, Trained[Any]]) -> Any:
    settings: dict[str, Any] = {
        x: parts[y["part"]] if isinstance(y, dict) else y for x, y in stored["settings"].items()
    }
    stage = stage_class(stored["stage"], stored["method"])(**settings)
    if any(isinstance(getattr(stage, name), Path) for name in settings):
        raise AsrkitError(
            "a stage names another file, and a system holds all that it needs. Make it again."
        )
    return stage


def _version_1(container: Container, parts: dict[str, Trained[Any]]) -> Pipeline:
    """It stored the front end's record, the options of `decode` or `fuse`, and a word graph."""
    root = container.root
    settings = json.loads(root.attrs["settings"]) | {
        "model": parts["model"],
        "allow_mismatch": True,
    }
    if "network" in root:
        graph = word_graphs.read(root)
        settings["grammar"] = Trained(graph, FrontEnd(), Provenance(), "graph", container.name)
    front = Pipeline(
        *(
            replace(stage, find_pause=False) if isinstance(stage, RecursiveNoise) else stage
            for stage in front_stages(read_front_end(root), parts)
        )
    )
    if "video_model" not in parts:
        return front | Decode(word_penalty=settings.pop("penalty"), **settings)
    if "policy" in parts:
        settings |= {"policy": parts["policy"], "weight": None}
    return front | Fuse(video_model=parts["video_model"], **settings | {"reject": False})

"""Describe an archive, or any trained file, and how it was made.

Example:
  asrkit info am.h5
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import h5py

from asrkit.archive.container import Container
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.reader import Archive
from asrkit.archive.trained import read_front_end, read_trained
from asrkit.errors import AsrkitError, a_kind
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.scratch import temporary_folder


class Description(dict[str, Any]):
    """A file's facts, and its "history". Printed, it is an outline."""

    def __repr__(self) -> str:
        facts = {name: value for name, value in self.items() if name != "history"}
        return "\n".join([*_outline(facts, ""), "history:", *history_lines(self["history"], "  ")])


class Info(Reduction[Description], command="info"):
    """Describe an archive or any file of asrkit's, and how it was made."""

    is_binary = False

    json: bool = setting(False, "Write JSON.")

    def result(self, run: Run, *inputs: Input) -> Description:
        container = container_of(run, *inputs)
        describe = {"utterances": _utterances, "system": _system}.get(container.kind, _trained)
        return Description(
            kind=container.kind,
            version=container.version,
            synthetic=container.provenance.synthetic,
            trained_on=len(container.provenance.trained_on),
            **describe(container),
            history=container.provenance.history,
        )

    def write(self, run: Run, *inputs: Input) -> None:
        facts = self.result(run, *inputs)
        run.write_text([json.dumps(facts, indent=2) if self.json else repr(facts), "\n"])


info = as_function("info", Info)


@runtime_checkable
class _Savable(Protocol):
    def save(self, path: Path) -> None: ...


def container_of(run: Run, given: object) -> Container:
    """Any asrkit file, or the one that a trained part, a system or a pipeline would be saved as."""
    if isinstance(given, _Savable) and not isinstance(given, Archive):
        path = run.enter_context(temporary_folder()) / "saved"
        given.save(path)
        if not h5py.is_hdf5(path):
            raise AsrkitError(f"{a_kind(type(given))} is not an asrkit file. Print it instead.")
        return replace(run.container(path), name=getattr(given, "name", "the system"))
    return run.container(given)  # type: ignore[arg-type]


def _utterances(container: Container) -> dict[str, Any]:
    archive = Archive(container)
    speakers, skipped, seconds, transcribed = set(), {}, 0.0, 0
    conditions: Counter[str] = Counter()
    measures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for utterance in archive.utterances():
        speakers.add(utterance.speaker)
        seconds += utterance.seconds
        transcribed += utterance.has_text
        conditions[utterance.condition] += 1
        if utterance.skipped:
            skipped[utterance.id] = utterance.skipped
        for name, value in utterance.measures.items():
            if not math.isnan(value):
                sums = measures[utterance.condition][f"mean_{name}"]
                sums[:] = sums[0] + value, sums[1] + 1
    streams = archive.schema.streams
    most_derived = list(streams.values())[-1].front_end
    return {
        "oracle": most_derived.uses_oracle,
        "utterances": len(archive),
        "transcribed": transcribed,
        "speakers": len(speakers - {""}),
        "seconds": round(seconds, 3),
        "streams": {
            name: {"rows": int(archive.offsets(name, range(len(archive), len(archive)))[0])}
            | ({"rate": stream.rate} if stream.rate else {"of": stream.content})
            | ({"columns": stream.shape[0]} if len(stream.shape) == 1 else {})
            for name, stream in streams.items()
        },
        "conditions": {
            condition: {"utterances": count}
            | {name: round(total / n, 2) for name, (total, n) in measures[condition].items()}
            for condition, count in conditions.items()
        },
        "skipped": skipped,
        **_front_end(most_derived),
    }


def _trained(container: Container) -> dict[str, Any]:
    trained = read_trained(container)
    return trained.describe() | _front_end(trained.front_end)


def _system(container: Container) -> dict[str, Any]:
    from asrkit.systems.files import parts_of, read_system  # imports numba

    pipeline = read_system(container)
    parts, last = parts_of(pipeline), pipeline.stages[-1]
    model = parts["model"]
    return {
        "pipeline": repr(pipeline),
        "parts": list(parts),
        "vocabulary": parts.get("grammar", model).describe()["vocabulary"],
        "decoding": model.describe()["decoding"],
        "settings": {x: y for x, y in last.changed().items() if x not in parts},
        **_front_end(read_front_end(container.root)),
    }


def _front_end(front_end: FrontEnd) -> dict[str, Any]:
    return {"analysis": front_end.analysis, "enhancement": front_end.enhancement}


def _outline(facts: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in facts.items():
        if value is False or (name == "trained_on" and not value) or value == {}:
            continue
        if not isinstance(value, dict):
            yield f"{indent}{name}: {'yes' if value is True else value}"
        elif indent:
            yield f"{indent}{name}: {_pairs(value)}"
        elif name in ("analysis", "decoding", "settings"):
            yield f"{name}: {_pairs(value)}"
        else:
            yield f"{name}:"
            yield from _outline(value, "  ")


def history_lines(history: list[dict[str, Any]], indent: str) -> Iterator[str]:
    """Each stage with its settings, and under it the histories of its other inputs."""
    for step in history:
        yield f"{indent}{step['stage']}: {_pairs(step['settings'])}"
        for name, earlier in step["inputs"].items():
            yield f"{indent}  {name}:"
            yield from history_lines(earlier, indent + "    ")


def _pairs(settings: dict[str, Any]) -> str:
    return " ".join(
        f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in settings.items()
        if value is not None and value != []
    )

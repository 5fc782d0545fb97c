"""What all trained files have in common: the front end that they were trained on, and a history."""

import json
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py

from asrkit.archive.container import (
    Container,
    Provenance,
    check_kind,
    create_container,
    open_container,
    reading,
    write_header,
)
from asrkit.archive.frontend import FrontEnd
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.perceptron import Perceptron

# Each kind's module has `read(group)`, `write(group, content)` and `describe(content)`. They are
# imported when needed, since some bring numba with them.
_MODULES = {
    "hmm": "models",
    "prior": "priors",
    "mask": "masks",
    "fusion": "policies",
    "graph": "word_graphs",
    "encoder": "encoders",
}


@dataclass(frozen=True, repr=False)
class Trained[Content]:
    """A model, prior, mask network or policy, with what it was trained on and how."""

    content: Content
    front_end: FrontEnd
    provenance: Provenance
    kind: str = "hmm"
    name: str = field(default="the model", compare=False)  # in messages

    def __repr__(self) -> str:
        facts = (f"{x}={y}" for x, y in self.describe().items() if not isinstance(y, dict))
        return f"Trained({self.kind}: {', '.join(facts)})"

    def describe(self) -> dict[str, Any]:
        """Its sizes and settings."""
        return dict(_module(self.kind).describe(self.content))

    def save(self, path: Path | str | None) -> None:
        """Write it; None means standard output."""
        with create_container(path, self.kind, self.provenance) as root:
            self._write(root)

    def write_part(self, group: h5py.Group) -> None:
        """Write it within a system, as it would stand in a file of its own."""
        write_header(group, self.kind, self.provenance)
        self._write(group)

    def _write(self, group: h5py.Group) -> None:
        write_front_end(group, self.front_end)
        _module(self.kind).write(group, self.content)


type Part[Content] = Trained[Content] | Path | str  # something trained, or its file


def read_trained(container: Container) -> Trained[Any]:
    """The contents of an open trained file of any kind."""
    root, name, kind = container.root, container.name, container.kind
    if kind not in _MODULES:
        raise AsrkitError(f"{name} holds {kind}, where a model, prior or the like should be.")
    with reading(name):
        return Trained(
            _module(kind).read(root), read_front_end(root), container.provenance, kind, name
        )


def load_trained[Content](part: Part[Content], kind: str | None) -> Trained[Content]:
    """Read a trained file of one kind, or any for None, unless it has been read already."""
    if isinstance(part, Trained):
        check_kind(part.name, part.kind, kind)
        return part
    with open_container(part, kind) as container:
        return read_trained(container)


def _module(kind: str) -> Any:
    return import_module(f"asrkit.archive.{_MODULES[kind]}")


def read_front_end(item: h5py.Group) -> FrontEnd:
    """The front end that a stream or a trained file records."""
    return FrontEnd(**json.loads(item.attrs["front_end"]))


def write_front_end(item: h5py.Group, front_end: FrontEnd) -> None:
    """Record a front end on a stream or a trained file."""
    item.attrs["front_end"] = json.dumps(asdict(front_end))


def read_arrays(group: h5py.Group) -> dict[str, Array]:
    """A group's datasets by name."""
    return {name: dataset[()] for name, dataset in group.items()}


def write_perceptron(group: h5py.Group, perceptron: Perceptron) -> None:
    """Store a network's layers in a group."""
    group.update({f"layers/{i}": layer for i, layer in enumerate(perceptron.layers)})


def read_perceptron(group: h5py.Group) -> Perceptron:
    """The network whose layers a group holds."""
    return Perceptron(tuple(group[f"layers/{i}"][()] for i in range(len(group["layers"]))))

"""What priors and models have in common on disk: the front end that they were trained on."""

import json
from dataclasses import asdict, dataclass
from typing import Generic, TypeVar

import h5py

from asrkit.archive.container import Container, Provenance
from asrkit.archive.frontend import FrontEnd
from asrkit.arrays import Array
from asrkit.frontend.perceptron import Perceptron

Content = TypeVar("Content")


@dataclass(frozen=True)
class Trained(Generic[Content]):
    """A prior or a model, with what it was trained on and how."""

    content: Content
    front_end: FrontEnd
    provenance: Provenance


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


def trained_from(container: Container, content: Content) -> Trained[Content]:
    """`content` with the records of the file that it came from."""
    return Trained(content, read_front_end(container.root), container.provenance)

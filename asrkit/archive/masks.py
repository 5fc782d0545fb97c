"""Mask networks on disk."""

from pathlib import Path

from asrkit.archive.container import Container, create_container, open_container, reading
from asrkit.archive.trained import Trained, trained_from, write_front_end
from asrkit.frontend.learned_mask import MaskNetwork
from asrkit.frontend.perceptron import Perceptron


def save_mask_network(path: Path | str | None, trained: Trained[MaskNetwork]) -> None:
    """Write a mask network; None means standard output."""
    with create_container(path, "mask", trained.provenance) as root:
        write_front_end(root, trained.front_end)
        root.update({f"layers/{i}": x for i, x in enumerate(trained.content.network.layers)})


def read_mask_network(container: Container) -> Trained[MaskNetwork]:
    """The mask network in an open file."""
    with reading(container.name):
        group = container.root["layers"]
        layers = tuple(group[str(i)][()] for i in range(len(group)))
        trained = trained_from(container, MaskNetwork(Perceptron(layers)))
        trained.content.check(trained.front_end.analysis["bands"])
        return trained


def load_mask_network(path: Path | str) -> Trained[MaskNetwork]:
    """Read a mask network."""
    with open_container(path, "mask") as container:
        return read_mask_network(container)

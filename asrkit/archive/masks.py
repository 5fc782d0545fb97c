"""Mask networks on disk."""

from pathlib import Path

from asrkit.archive.container import Container, create_container, open_container, reading
from asrkit.archive.trained import (
    Trained,
    read_perceptron,
    trained_from,
    write_front_end,
    write_perceptron,
)
from asrkit.frontend.learned_mask import MaskNetwork


def save_mask_network(path: Path | str | None, trained: Trained[MaskNetwork]) -> None:
    """Write a mask network; None means standard output."""
    with create_container(path, "mask", trained.provenance) as root:
        write_front_end(root, trained.front_end)
        write_perceptron(root, trained.content.network)


def read_mask_network(container: Container) -> Trained[MaskNetwork]:
    """The mask network in an open file."""
    with reading(container.name):
        trained = trained_from(container, MaskNetwork(read_perceptron(container.root)))
        trained.content.check(trained.front_end.analysis["bands"])
        return trained


def load_mask_network(path: Path | str) -> Trained[MaskNetwork]:
    """Read a mask network."""
    with open_container(path, "mask") as container:
        return read_mask_network(container)

"""Mask networks on disk."""

from typing import Any

import h5py

from asrkit.archive.trained import read_front_end, read_perceptron, write_perceptron
from asrkit.frontend.learned_mask import MaskNetwork


def write(root: h5py.Group, mask: MaskNetwork) -> None:
    """Store a mask network."""
    write_perceptron(root, mask.network)


def read(root: h5py.Group) -> MaskNetwork:
    """What `write` stored."""
    mask = MaskNetwork(read_perceptron(root))
    mask.check(read_front_end(root).analysis["bands"])
    return mask


def describe(mask: MaskNetwork) -> dict[str, Any]:
    """The sizes of its layers."""
    layers = mask.network.layers
    return {"layers": [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]}

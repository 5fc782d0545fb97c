"""A pretrained encoder's weights, as a system stores them."""

import json
from typing import Any

import h5py

from asrkit.archive.trained import read_arrays
from asrkit.encoder.model import Encoder


def write(root: h5py.Group, encoder: Encoder) -> None:
    """Store an encoder."""
    root.attrs["settings"] = json.dumps(encoder.settings)
    root.create_group("arrays").update(encoder.arrays)


def read(root: h5py.Group) -> Encoder:
    """What `write` stored."""
    return Encoder(read_arrays(root["arrays"]), **json.loads(root.attrs["settings"]))


def describe(encoder: Encoder) -> dict[str, Any]:
    """Where it came from, and what is taken from it."""
    return encoder.settings

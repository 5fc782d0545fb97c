"""Whole systems on disk: copies of trained files, and the settings that join them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from asrkit.archive.container import (
    TEXT,
    Container,
    Provenance,
    create_container,
    member,
    open_container,
    reading,
)
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.masks import read_mask_network
from asrkit.archive.models import read_model
from asrkit.archive.policies import read_policy
from asrkit.archive.priors import read_prior
from asrkit.archive.trained import Trained, read_front_end, write_front_end
from asrkit.language.word_graph import EMPTY, Arc, WordGraph

_READERS = {
    "hmm": read_model,
    "prior": read_prior,
    "mask": read_mask_network,
    "fusion": read_policy,
}
_ARCS = np.dtype([("source", "i8"), ("target", "i8"), ("word", "i8"), ("weight", "f8")])


@dataclass(frozen=True)
class Bundle:
    """All that lies between a recording and its words."""

    front_end: FrontEnd
    parts: dict[str, Trained[Any]]  # "model", "video_model", "policy", and enhancing stages' names
    network: WordGraph | None
    settings: dict[str, Any]  # options of `decode`, or of `fuse`


def read_part(container: Container) -> Trained[Any]:
    """The contents of a trained file of any kind."""
    trained: Trained[Any] = _READERS[container.kind](container)  # type: ignore[assignment]
    return trained


def save_system(
    path: Path | None, bundle: Bundle, files: dict[str, Container], provenance: Provenance
) -> None:
    """Write a system, whose parts are copied from the open `files`; None means standard output."""
    with create_container(path, "system", provenance) as root:
        write_front_end(root, bundle.front_end)
        root.attrs["settings"] = json.dumps(bundle.settings)
        for name, file in files.items():
            root.copy(file.root["/"], f"parts/{name}")
        group, network = root, bundle.network
        while network:  # a rough network lies within the one that it stands in for
            group = group.create_group("network")
            group.update(words=np.array(network.words, TEXT), arcs=np.array(network.arcs, _ARCS))
            group.attrs.update(nodes=network.nodes, is_ngram=network.is_ngram)
            network = network.rough


def read_system(container: Container) -> Bundle:
    """The system in an open file."""
    root = container.root
    with reading(container.name):
        parts = {
            name: read_part(member(group, container.name)) for name, group in root["parts"].items()
        }
        network = _read_network(root)
        return Bundle(read_front_end(root), parts, network, json.loads(root.attrs["settings"]))


def load_system(path: Path | str) -> Bundle:
    """Read a system."""
    with open_container(path, "system") as container:
        return read_system(container)


def _read_network(parent: h5py.Group) -> WordGraph | None:
    if (group := parent.get("network")) is None:
        return None
    words, arcs, nodes = list(group["words"].asstr()), group["arcs"][()], int(group.attrs["nodes"])
    limits = {"source": (0, nodes), "target": (0, nodes), "word": (EMPTY, len(words))}
    # The search's kernels check no index.
    if not all(((low <= arcs[x]) & (arcs[x] < high)).all() for x, (low, high) in limits.items()):
        raise ValueError("its grammar has arcs that lead nowhere")
    is_ngram, rough = bool(group.attrs["is_ngram"]), _read_network(group)
    return WordGraph(words, nodes, list(map(Arc._make, arcs.tolist())), is_ngram, rough)

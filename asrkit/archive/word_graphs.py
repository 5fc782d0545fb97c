"""Grammars and language models, as a system stores them."""

from typing import Any

import h5py
import numpy as np

from asrkit.archive.container import TEXT
from asrkit.language.word_graph import EMPTY, Arc, WordGraph

_ARCS = np.dtype([("source", "i8"), ("target", "i8"), ("word", "i8"), ("weight", "f8")])


def write(parent: h5py.Group, graph: WordGraph) -> None:
    """Store a graph. A rough one lies within the one that it stands in for."""
    group = parent.create_group("network")
    group.update(words=np.array(graph.words, TEXT), arcs=np.array(graph.arcs, _ARCS))
    group.attrs.update(nodes=graph.nodes, is_ngram=graph.is_ngram)
    if graph.rough:
        write(group, graph.rough)


def read(parent: h5py.Group) -> WordGraph:
    """What `write` stored."""
    group = parent["network"]
    words, arcs, nodes = list(group["words"].asstr()), group["arcs"][()], int(group.attrs["nodes"])
    limits = {"source": (0, nodes), "target": (0, nodes), "word": (EMPTY, len(words))}
    # The search's kernels check no index.
    if not all(((low <= arcs[x]) & (arcs[x] < high)).all() for x, (low, high) in limits.items()):
        raise ValueError("its grammar has arcs that lead nowhere")
    is_ngram, rough = bool(group.attrs["is_ngram"]), read(group) if "network" in group else None
    return WordGraph(words, nodes, list(map(Arc._make, arcs.tolist())), is_ngram, rough)


def describe(graph: WordGraph) -> dict[str, Any]:
    """Its size."""
    return {"vocabulary": len(graph.words), "arcs": len(graph.arcs)}

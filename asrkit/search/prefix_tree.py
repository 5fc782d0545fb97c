"""A graph laid out for the beam search, with the words that begin alike sharing their states.

After a pause any of thousands of words may start. As a tree they have only some hundred first
states. Each shared state carries the weight of the likeliest word below it, so that the beam
judges a path by the best that it may become.
"""

from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.search.graph import Graph

_LEAST_SHARING = 3  # words; fewer gain more from meeting other paths in their own states
_MOST_VARIANTS = 8  # a junction that only starts so few pronunciations is bypassed

# What a token needs of its node lies together. `step` leads to the next node. Its other arcs run
# from `arcs` to `stop`; those into junctions start at `instant`.
NODE = np.dtype(
    [(name, "f4") for name in ("stay", "step")]
    + [(name, "u4") for name in ("column", "arcs", "instant", "stop")]
)
ARC = np.dtype([("target", "u4"), ("weight", "f4")])


class PrefixTree(NamedTuple):
    """A `Graph`'s own nodes, and then the shared ones. Each node's arcs are sorted, best first."""

    junctions: int
    nodes: Array  # of NODE
    arcs: Array  # of ARC


class _Arcs(NamedTuple):
    source: Array
    target: Array
    weight: Array

    def where(self, chosen: Array) -> _Arcs:
        return _Arcs(*(field[chosen] for field in self))

    @classmethod
    def joined(cls, parts: list[_Arcs]) -> _Arcs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def prefix_tree(graph: Graph) -> PrefixTree:
    """A shared state has one word's durations, so scores are only nearly those of `graph`."""
    junctions, size = graph.junctions, len(graph.stay)
    arcs = _bypassed(_Arcs(graph.source, graph.target, graph.weight), junctions)
    is_entry = (arcs.source < junctions) & (arcs.target >= junctions)
    copied, branches = _shared(graph, arcs.where(is_entry))
    arcs = _Arcs.joined([arcs.where(~is_entry), *branches])

    nodes = np.zeros(size + len(copied), NODE)
    nodes["stay"][:junctions] = nodes["step"] = -np.inf
    nodes["stay"][junctions:] = np.append(graph.stay[junctions:], graph.stay[copied])
    nodes["step"][junctions : size - 1] = graph.step[junctions + 1 :]
    nodes["column"] = np.append(graph.column, graph.column[copied])
    keys = 2 * arcs.source + (arcs.target < junctions)
    bounds = np.append(0, np.bincount(keys, minlength=2 * len(nodes)).cumsum())
    nodes["arcs"], nodes["instant"], nodes["stop"] = bounds[:-1:2], bounds[1::2], bounds[2::2]
    arcs, listed = arcs.where(np.lexsort((-arcs.weight, keys))), np.empty(len(keys), ARC)
    listed["target"], listed["weight"] = arcs.target, arcs.weight
    return PrefixTree(junctions, nodes, listed)


def _bypassed(arcs: _Arcs, junctions: int) -> _Arcs:
    """An n-gram's empty arc leads to a junction before its last word. Let it enter the word."""
    leaving = arcs.where(arcs.source < junctions)
    leaving = leaving.where(leaving.source.argsort(kind="stable"))
    counts = np.bincount(leaving.source, minlength=junctions)
    only_starts = (counts > 0) & (counts <= _MOST_VARIANTS)
    only_starts[leaving.source[leaving.target < junctions]] = False
    is_bypassed = (arcs.source < junctions) & (arcs.target < junctions)
    is_bypassed[is_bypassed] = only_starts[arcs.target[is_bypassed]]
    empty, first = arcs.where(is_bypassed), counts.cumsum() - counts
    parts = [arcs.where(~is_bypassed)]
    for variant in range(_MOST_VARIANTS):
        empty = empty.where(counts[empty.target] > variant)
        entry = leaving.where(first[empty.target] + variant)
        parts.append(_Arcs(empty.source, entry.target, empty.weight + entry.weight))
    return _Arcs.joined(parts)


def _shared(graph: Graph, entries: _Arcs) -> tuple[Array, list[_Arcs]]:
    """The node that each new one copies, and the arcs that replace `entries`, level by level."""
    has_one_way_on = np.append(graph.step[1:] > -np.inf, False)
    has_one_way_on[graph.source] = False
    copied, branches, size = [], [], len(graph.stay)
    while True:
        # Nodes that can't be shared get keys of their own.
        keys = entries.source * len(graph.mixtures) + graph.column[entries.target]
        keys = np.where(has_one_way_on[entries.target], keys, -1 - np.arange(len(keys)))
        _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_shared = counts[group] >= _LEAST_SHARING
        branches.append(entries.where(~is_shared))
        order = np.lexsort((-entries.weight, keys))
        entries = entries.where(order := order[is_shared[order]])
        _, first, group = np.unique(keys[order], return_index=True, return_inverse=True)
        best = entries.where(first)
        copied.append(best.target)
        if not len(first):
            return np.concatenate(copied), branches
        branches.append(best._replace(target=size + np.arange(len(first))))
        remaining = entries.weight - best.weight[group] + graph.step[entries.target + 1]
        entries = _Arcs(size + group, entries.target + 1, remaining)
        size += len(first)

"""The one search: exact Viterbi, for training, alignment and decoding.

The forward pass keeps scores and no back-pointers, which lets it vectorise. The way back finds
each predecessor again, for just one node a frame.
"""

import math
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.jit import kernel
from asrkit.search.graph import Graph
from asrkit.search.scores import StateScores

TRELLIS_CELLS = 1 << 22  # scores held at once: 32 MB
KERNEL_STEPS = 1 << 25  # nodes and arcs visited in one call of a kernel, which Ctrl-C waits for
_RIVAL_SCALE = 0.06  # of scores; it makes the shares about as sure as they are right


class Trace(NamedTuple):
    """A path through a graph; every field has shape (frames,)."""

    nodes: Array
    begins: Array  # whether a word or a pause begins
    shares: Array  # in a word's last frame, its share among the words that could end there

    @classmethod
    def empty(cls, frames: int) -> Trace:
        """Room for a path."""
        return cls(np.zeros(frames, np.int64), np.zeros(frames, bool), np.zeros(frames))


def best_path(graph: Graph, scores: StateScores, cells: int) -> tuple[float, Trace]:
    """The best path and its log probability, which is -inf if none fits.

    When frames times nodes exceeds `cells`, only the scores at the start of each block of frames
    are kept, and blocks are computed again on the way back.
    """
    frames = len(scores)
    block = max(1, cells // len(graph.stay), math.isqrt(frames))
    spans = [slice(start, start + block) for start in range(0, frames, block)]
    saved: list[Array | None] = [None]
    for span in spans[:-1]:
        saved.append(all_scores(graph, scores(graph.mixtures, span), saved[-1])[-1].copy())
    trace, node, totals = Trace.empty(frames), graph.junctions - 1, []
    for span in reversed(spans):
        table = all_scores(graph, scores(graph.mixtures, span), saved.pop())
        totals.append(float(table[-1, node]))
        node = trace_back(graph, table, node, *(x[span] for x in trace))
    return totals[0], trace


def all_scores(graph: Graph, emissions: Array, initial: Array | None = None) -> Array:
    """The best score of being in each node after each number of frames: (frames + 1, nodes).

    `initial` gives the scores before these frames, unless they are the first.
    """
    scores = np.empty((len(emissions) + 1, len(graph.stay)))
    if initial is not None:
        scores[0] = initial
    block = 1 + KERNEL_STEPS // (len(graph.stay) + len(graph.source))
    for t in range(0, len(emissions), block):
        _forward(graph, emissions[t : t + block], scores[t:], t == 0 and initial is None)
    return scores


@kernel
def trace_back(
    graph: Graph, scores: Array, node: int, path: Array, begins: Array, shares: Array
) -> int:
    """Fill in a `Trace`, back from `node` after the last frame, and return where it starts."""
    if not scores[-1, node] > -np.inf:
        return node
    for t in range(len(path) - 1, -1, -1):
        ends = node < graph.junctions
        while node < graph.junctions:
            node = _predecessor(graph, scores[t + 1], node)
        if ends:
            shares[t] = _share(graph, scores[t + 1], graph.word[node])
        path[t] = node
        node = _predecessor(graph, scores[t], node)
        begins[t] = node < graph.junctions
    return node


@kernel
def _share(graph: Graph, scores: Array, word: int) -> float:
    """How much of the probability of leaving any word or pause belongs to this one."""
    best = -np.inf
    for node in range(graph.junctions):
        best = max(best, scores[node])
    own = total = 1e-300
    for arc in range(graph.first_arc[graph.junctions]):
        node = graph.source[arc]
        behind = _RIVAL_SCALE * (best - scores[node] - graph.weight[arc])
        if node >= graph.junctions and (behind < 15 or graph.word[node] == word):
            share = np.exp(-behind)
            total += share
            if graph.word[node] == word:
                own += share
    return own / total


@kernel
def _start(graph: Graph, scores: Array) -> None:
    for node in range(len(scores)):
        scores[node] = -np.inf
    scores[0] = 0
    _join(graph, scores)


@kernel
def _forward(graph: Graph, emissions: Array, scores: Array, starts: bool) -> None:
    """Fill `scores[t, node]`, the best score of being in a node after t of the frames."""
    if starts:
        _start(graph, scores[0])
    junctions = graph.junctions
    stay, step, column = graph.stay[junctions:], graph.step[junctions:], graph.column[junctions:]
    source, target, weight = graph.source, graph.target, graph.weight
    by_node = np.empty(len(graph.stay), emissions.dtype)
    own = by_node[junctions:]
    for t in range(len(emissions)):
        old, new, emission = scores[t], scores[t + 1], emissions[t]
        same, before, emitting = old[junctions:], old[junctions - 1 :], new[junctions:]
        # Unsigned indices spare numba's test for negative ones. A loop of its own for the lookups
        # lets the next one vectorise.
        for i in range(len(emitting)):
            own[i] = emission[np.uint64(column[i])]
        for i in range(len(emitting)):
            emitting[i] = max(same[i] + stay[i], before[i] + step[i]) + own[i]
        for arc in range(np.uint64(graph.first_arc[junctions]), np.uint64(len(source))):
            head = np.uint64(target[arc])
            arriving = old[np.uint64(source[arc])] + weight[arc] + by_node[head]
            new[head] = max(new[head], arriving)
        for i in range(junctions):
            new[i] = -np.inf
        _join(graph, new)


@kernel
def _join(graph: Graph, scores: Array) -> None:
    """Carry scores into the junctions, which takes no time."""
    first_arc, source, weight = graph.first_arc, graph.source, graph.weight
    for node in range(graph.junctions):
        best = scores[node]
        for arc in range(np.uint64(first_arc[node]), np.uint64(first_arc[node + 1])):
            best = max(best, scores[np.uint64(source[arc])] + weight[arc])
        scores[node] = best


@kernel
def _predecessor(graph: Graph, scores: Array, node: int) -> int:
    """The node from which `node` is best reached, given the scores that its arcs start from."""
    best, chosen = -np.inf, node
    if node >= graph.junctions:
        best = scores[node] + graph.stay[node]
        if scores[node - 1] + graph.step[node] > best:
            best, chosen = scores[node - 1] + graph.step[node], node - 1
    for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
        if scores[graph.source[arc]] + graph.weight[arc] > best:
            best, chosen = scores[graph.source[arc]] + graph.weight[arc], graph.source[arc]
    return chosen

"""The one search: exact Viterbi, for training, alignment and decoding.

The forward pass keeps scores and no back-pointers, which lets it vectorise. The way back finds
each predecessor again, for just one node a frame.
"""

import math

import numpy as np

from asrkit.arrays import Array
from asrkit.hmm.emissions import Scorer, log_likelihoods
from asrkit.hmm.graph import Graph
from asrkit.hmm.jit import kernel

TRELLIS_CELLS = 1 << 22  # scores held at once: 32 MB


@kernel
def best_path(
    graph: Graph, scorer: Scorer, frames: Array, cells: int
) -> tuple[float, Array, Array]:
    """The best path's log probability, its template node in each frame, and where words begin.

    The score is -inf if no path fits. When frames times nodes exceeds `cells`, only the scores
    at the start of each block of frames are kept, and blocks are computed again on the way back.
    """
    count, nodes = len(frames), len(graph.stay)
    block = max(1, min(count, max(cells // nodes, int(math.sqrt(count)))))
    blocks = (count + block - 1) // block
    scores = np.empty((block + 1, nodes), np.float64)
    saved = np.empty((blocks + 1, nodes), np.float64)
    _start(graph, saved[0])
    for i in range(blocks):
        part = frames[i * block : (i + 1) * block]
        _forward(graph, log_likelihoods(scorer, part, graph.mixtures), saved[i], scores)
        for node in range(nodes):
            saved[i + 1, node] = scores[len(part), node]

    node = graph.junctions - 1
    score = saved[blocks, node]
    path, begins = np.zeros(count, np.int64), np.zeros(count, np.bool_)
    if not score > -np.inf:
        return -np.inf, path, begins
    for i in range(blocks - 1, -1, -1):
        part = frames[i * block : (i + 1) * block]
        if i < blocks - 1:
            _forward(graph, log_likelihoods(scorer, part, graph.mixtures), saved[i], scores)
        span = slice(i * block, (i + 1) * block)
        node = trace_back(graph, scores, node, path[span], begins[span])
    for t in range(count):
        path[t] = graph.origin[path[t]]
    return score, path, begins


@kernel
def trace_back(graph: Graph, scores: Array, node: int, path: Array, begins: Array) -> int:
    """Fill in each frame's node, back from a reachable `node` after the last; return the start."""
    for t in range(len(path) - 1, -1, -1):
        while node < graph.junctions:
            node = _predecessor(graph, scores[t + 1], node)
        path[t] = node
        node = _predecessor(graph, scores[t], node)
        begins[t] = node < graph.junctions
    return node


@kernel
def all_scores(graph: Graph, emissions: Array) -> Array:
    """The best score of being in each node after each number of frames: (frames + 1, nodes)."""
    scores = np.empty((len(emissions) + 1, len(graph.stay)), np.float64)
    _start(graph, scores[0])
    _forward(graph, emissions, scores[0], scores)
    return scores


@kernel
def _start(graph: Graph, scores: Array) -> None:
    for node in range(len(scores)):
        scores[node] = -np.inf
    scores[0] = 0
    _join(graph, scores)


@kernel
def _forward(graph: Graph, emissions: Array, initial: Array, scores: Array) -> None:
    """Fill `scores[t, node]`, the best score of being in a node after t of the frames."""
    junctions = graph.junctions
    stay, step, column = graph.stay[junctions:], graph.step[junctions:], graph.column[junctions:]
    source, target, weight = graph.source, graph.target, graph.weight
    for node in range(len(initial)):
        scores[0, node] = initial[node]
    for t in range(len(emissions)):
        old, new, emission = scores[t], scores[t + 1], emissions[t]
        same, before, emitting = old[junctions:], old[junctions - 1 :], new[junctions:]
        for i in range(len(emitting)):
            emitting[i] = max(same[i] + stay[i], before[i] + step[i])
        # Unsigned indices spare numba's test for negative ones.
        for arc in range(np.uint64(graph.first_arc[junctions]), np.uint64(len(source))):
            head = np.uint64(target[arc])
            new[head] = max(new[head], old[np.uint64(source[arc])] + weight[arc])
        for i in range(len(emitting)):
            emitting[i] += emission[np.uint64(column[i])]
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

"""Beam pruning: a quick pass that finds which words of a large graph an utterance may hold.

The exact search then runs on those alone, so times, confidences and N-best lists need no code of
their own for large vocabularies.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.jit import kernel
from asrkit.language.word_graph import EMPTY
from asrkit.search.graph import Graph, counting_sort
from asrkit.search.paths import Spelled
from asrkit.search.scores import StateScores
from asrkit.search.viterbi import KERNEL_STEPS

_BLOCK_FRAMES = 1024
_WORD_BEAM = 0.5  # of the beam: how far a word's end may lie behind the frame's best one
_MAX_ACTIVE = 20_000  # nodes; the beam narrows while there are more
_BINS = 64


class _Outgoing(NamedTuple):
    """A graph's listed arcs, by source."""

    first: Array
    target: Array
    weight: Array


class Pruner:
    """Cuts a word graph down to the words that end within `beam` nats of the best path so far."""

    def __init__(self, spelled: Spelled, beam: float) -> None:
        graph, arcs = spelled.graph, spelled.arcs
        self._spelled, self._beam = spelled, float(beam)
        first, self._order = counting_sort(graph.source, len(graph.stay))
        self._outgoing = _Outgoing(first, graph.target[self._order], graph.weight[self._order])
        steps = _MAX_ACTIVE + graph.junctions + int(first[graph.junctions])  # in a busy frame
        self._block = min(_BLOCK_FRAMES, 1 + KERNEL_STEPS // steps)
        self._arc_of_node = np.arange(len(arcs)).repeat(spelled.vocabulary.sizes[arcs[:, 2]])
        self._empty = arcs[:, 2] == EMPTY
        # Back-off nodes lie between empty arcs, so no word marks them.
        self._always = np.intersect1d(*arcs[self._empty, :2].T)

    def reweighted(self, spelled: Spelled) -> "Pruner":
        """The pruner of a graph that differs from this one's in its weights alone."""
        other = copy(self)
        other._spelled = spelled
        other._outgoing = self._outgoing._replace(weight=spelled.graph.weight[self._order])
        return other

    def __call__(self, scores: StateScores) -> Spelled:
        """The part of the graph that is worth searching for an utterance."""
        vocabulary, graph, arcs, weights = self._spelled
        tokens, ended = np.full(len(graph.stay), -np.inf), np.zeros(len(graph.stay), bool)
        tokens[0] = 0
        for start in range(0, len(scores), self._block):
            emissions = scores(graph.mixtures, slice(start, start + self._block))
            _pass_tokens(graph, self._outgoing, emissions, self._beam, tokens, ended)
        kept = np.zeros(len(arcs), bool)
        kept[self._arc_of_node[ended[graph.junctions :]]] = True
        kept &= arcs[:, 2] != vocabulary.pause  # spelling puts these back
        live = np.zeros(graph.junctions, bool)
        live[arcs[kept, :2]] = live[self._always] = live[0] = live[-1] = True
        kept |= self._empty & live[arcs[:, 0]] & live[arcs[:, 1]]
        part = arcs[kept]
        part[:, :2] = (np.cumsum(live) - 1)[part[:, :2]]
        return vocabulary.spell(int(live.sum()), part, weights[kept])


@kernel
def _pass_tokens(
    graph: Graph, outgoing: _Outgoing, emissions: Array, beam: float, scores: Array, ended: Array
) -> None:
    """Advance `scores`, which are -inf outside the beam, and mark the nodes where words end."""
    junctions, nodes = graph.junctions, len(scores)
    first, target, weight = outgoing
    old, new = scores.copy(), np.full(nodes, -np.inf)
    active, reached = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    count, best = 0, -np.inf
    for node in range(nodes):
        best = max(best, old[node])
        if node >= junctions and old[node] > -np.inf:
            active[count] = node
            count += 1
    for emission in emissions:
        floor = _floor(old, active[:count], best, beam)
        found = 0
        for node in active[:count]:
            score, old[node] = old[node], -np.inf
            if score >= floor:
                found = _reach(new, reached, found, node, score + graph.stay[node])
                if node + 1 < nodes:
                    found = _reach(new, reached, found, node + 1, score + graph.step[node + 1])
                for arc in range(first[node], first[node + 1]):
                    if target[arc] >= junctions:
                        found = _reach(new, reached, found, target[arc], score + weight[arc])
        for node in range(junctions):
            score, old[node] = old[node], -np.inf
            # A word's whole cost falls due at its start, before any sound can speak for it.
            if score >= floor - _WORD_BEAM * beam:
                for arc in range(first[node], first[node + 1]):
                    if target[arc] < junctions:
                        old[target[arc]] = max(old[target[arc]], score + weight[arc])
                    elif score + weight[arc] >= floor - _WORD_BEAM * beam:
                        found = _reach(new, reached, found, target[arc], score + weight[arc])
        best = best_end = -np.inf
        for node in reached[:found]:
            new[node] += emission[graph.column[node]]
            best = max(best, new[node])
            for arc in range(first[node], first[node + 1]):
                if target[arc] < junctions:
                    best_end = max(best_end, new[node] + weight[arc])
        least = max(best - beam, best_end - _WORD_BEAM * beam)
        for node in reached[:found]:
            for arc in range(first[node], first[node + 1]):
                if target[arc] < junctions and new[node] + weight[arc] >= least:
                    new[target[arc]] = max(new[target[arc]], new[node] + weight[arc])
                    ended[node] = True
        old, new, active, reached, count = new, old, reached, active, found
    for node in range(nodes):
        scores[node] = old[node]


@kernel
def _reach(scores: Array, reached: Array, count: int, node: int, score: float) -> int:
    """Raise a node's score, list it if it is new, and return how many are listed."""
    if score > scores[node]:
        if scores[node] == -np.inf:
            reached[count] = node
            count += 1
        scores[node] = score
    return count


@kernel
def _floor(scores: Array, active: Array, best: float, beam: float) -> float:
    """The least score that stays: `beam` under the best, or more if too many would."""
    if len(active) > _MAX_ACTIVE:
        counts = np.zeros(_BINS + 1, np.int64)
        for node in active:
            counts[int(min((best - scores[node]) / beam, 1.0) * _BINS)] += 1
        total = 0
        for i in range(_BINS):
            total += counts[i]
            if total > _MAX_ACTIVE:
                return best - beam * (i + 1) / _BINS
    return best - beam

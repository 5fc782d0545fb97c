"""Beam pruning: a quick pass that finds which words of a large graph an utterance may hold.

The exact search then runs on those alone, so times, confidences and N-best lists need no code of
their own for large vocabularies.
"""

from typing import Any

import numpy as np

from asrkit.arrays import Array
from asrkit.jit import inlined, kernel
from asrkit.language.word_graph import EMPTY
from asrkit.search.paths import Spelled
from asrkit.search.prefix_tree import PrefixTree, prefix_tree
from asrkit.search.scores import StateScores

_BLOCK_FRAMES = 1024
_WORD_BEAM = 0.5  # of the beam: how far a word's end may lie behind the frame's best one
_LATTICE_BEAM = 0.3  # of the beam: how much worse than the best a word's own best path may be
_MAX_ACTIVE = 7000  # tokens; the beam narrows while there are more
_WIDENING = 0.03  # of the beam: what a narrowed one regains in a frame
_MAX_ENDS = 1 << 18  # held at once
_BINS = 64

# The best path into a node. `history` is its last word's place among the ends, or -1.
_TOKEN = np.dtype([("score", "f8"), ("node", "u4"), ("history", "i4")])
_END = np.dtype([("score", "f8"), ("node", "u4"), ("history", "i4"), ("frame", "i8")])


class Pruner:
    """Cuts a word graph down to the words on good paths, as a search with `beam` nats finds."""

    def __init__(self, spelled: Spelled, beam: float) -> None:
        arcs = spelled.arcs
        self._spelled, self._beam = spelled, float(beam)
        self._tree = prefix_tree(spelled.graph)
        self._arc_of_node = np.arange(len(arcs)).repeat(spelled.vocabulary.sizes[arcs[:, 2]])
        empty = np.flatnonzero(arcs[:, 2] == EMPTY)
        self._empty = empty[arcs[empty, 0].argsort(kind="stable")]

    def __call__(self, scores: StateScores) -> Spelled:
        """The part of the graph that is worth searching for an utterance."""
        vocabulary, graph, arcs, weights = self._spelled
        tokens, ended = np.array([(0, 0, -1)], _TOKEN), np.zeros(len(graph.stay), bool)
        for start in range(0, len(scores), _BLOCK_FRAMES):
            emissions = scores(graph.mixtures, slice(start, start + _BLOCK_FRAMES))
            while len(emissions) and len(tokens):
                tokens, ends, frames = _pass_tokens(
                    self._tree, emissions, self._beam, _MAX_ACTIVE, tokens
                )
                _mark_words(tokens, ends, frames, _LATTICE_BEAM * self._beam, ended)
                tokens["history"], emissions = -1, emissions[frames:]
        said = np.unique(self._arc_of_node[np.flatnonzero(ended[graph.junctions :])])
        said = said[arcs[said, 2] != vocabulary.pause]  # spelling puts these back
        kept = np.sort(np.append(said, _linking(arcs, said, self._empty, graph.junctions)))
        part = arcs[kept]
        live = np.union1d(part[:, :2], [0, graph.junctions - 1])
        part[:, :2] = live.searchsorted(part[:, :2])
        return vocabulary.spell(len(live), part, weights[kept])


@kernel
def _pass_tokens(
    tree: PrefixTree, emissions: Array, beam: float, max_active: int, tokens: Array
) -> tuple[Array, Array, int]:
    """The tokens after some frames, the words that ended, and the number of those frames.

    It stops early if it has no room for more ends.
    """
    junctions, nodes, arcs = tree
    old, new = np.empty(len(nodes), _TOKEN), np.empty(len(nodes), _TOKEN)
    ends, ended = np.empty(_MAX_ENDS + len(arcs), _END), 0
    # A node's place in the newest list, plus the sizes of all earlier lists, so none is cleared.
    places, base = np.zeros(len(nodes), np.int64), 1
    count, frames, emitting = 0, 0, 0
    for token in tokens:
        count = _reach(old, count, places, base, token.node, token.score, token.history)
        emitting += token.node >= junctions
    while frames < len(emissions) and ended < _MAX_ENDS and count:
        emission = emissions[frames]
        count = _follow_empty_arcs(tree, old, emitting, count, places, base)
        leader = old[old["score"][:count].argmax()]
        floor = _floor(old[:count], leader.score, beam, max_active)
        width = min(beam, leader.score - floor + _WIDENING * beam)
        first = nodes[leader.node]
        best = leader.score + first.stay + emission[first.column]
        base, found, highest = base + count, 0, emission.max()
        for i in range(count):
            token = old[i]
            if token.score < floor:
                continue
            node, history = nodes[token.node], token.history
            score = token.score + node.stay + emission[node.column]
            if score > best - width:
                found = _reach(new, found, places, base, token.node, score, history)
                best = max(best, score)
            if node.step > -np.inf:
                following = np.uint32(token.node + 1)
                score = token.score + node.step + emission[nodes[following].column]
                if score > best - width:
                    found = _reach(new, found, places, base, following, score, history)
                    best = max(best, score)
            for arc in range(np.uint64(node.arcs), np.uint64(node.instant)):
                target, score = arcs[arc].target, token.score + arcs[arc].weight
                if score + highest < best - width:
                    break
                score += emission[nodes[target].column]
                if score > best - width:
                    found = _reach(new, found, places, base, target, score, history)
                    best = max(best, score)
        least, emitting = best - beam, found
        for i in range(emitting):
            node = nodes[new[i].node]
            if node.instant < node.stop:
                least = max(least, new[i].score + arcs[node.instant].weight - _WORD_BEAM * beam)
        for i in range(emitting):
            token = new[i]
            node = nodes[token.node]
            for arc in range(np.uint64(node.instant), np.uint64(node.stop)):
                score = token.score + arcs[arc].weight
                if score >= least:
                    end = ends[ended]
                    end.score, end.node, end.history = score, token.node, token.history
                    end.frame = frames
                    found = _reach(new, found, places, base, arcs[arc].target, score, ended)
                    ended += 1
        old, new, count, frames = new, old, found, frames + 1
    return old[:count].copy(), ends[:ended], frames


@inlined
def _reach(
    tokens: Array, count: int, places: Array, base: int, node: Any, score: float, history: int
) -> int:
    """Give a node this token unless it has a better one, and return how many are listed."""
    place = places[node] - base
    is_new = place < 0
    place = count if is_new else place
    places[node], token = base + place, tokens[np.uint64(place)]
    # A branch here could not be predicted, and would keep numba counting the arrays' references.
    is_better = is_new | (score > token.score)
    token.history = history if is_better else token.history
    token.score, token.node = score if is_better else token.score, node
    return count + int(is_new)


@kernel
def _follow_empty_arcs(
    tree: PrefixTree, tokens: Array, first: int, count: int, places: Array, base: int
) -> int:
    """From the junctions, whose tokens are listed from `first` on; return the new count."""
    place = first
    while place < count:
        token, again = tokens[place], place + 1
        node = tree.nodes[token.node]
        for arc in tree.arcs[node.instant : node.stop]:
            score, earlier = token.score + arc.weight, places[arc.target] - base
            if 0 <= earlier < again and score > tokens[earlier].score:
                again = earlier  # its own arcs have been followed with a worse score
            count = _reach(tokens, count, places, base, arc.target, score, token.history)
        place = again
    return count


@kernel
def _floor(tokens: Array, best: float, beam: float, max_active: int) -> float:
    """The least score that stays: `beam` under the best, or more if too many would."""
    if len(tokens) > max_active:
        counts = np.zeros(_BINS + 1, np.int64)
        for token in tokens:
            counts[int(min((best - token.score) / beam, 1.0) * _BINS)] += 1
        total = 0
        for i in range(_BINS):
            total += counts[i]
            if total > max_active:
                return best - beam * (i + 1) / _BINS
    return best - beam


@kernel
def _mark_words(tokens: Array, ends: Array, frames: int, beam: float, ended: Array) -> None:
    """Mark the last nodes of the words that led to `tokens`, and of their rivals within `beam`.

    A rival ends in the same frame. What it loses there is taken from the beam for earlier words.
    """
    least = np.full(frames, np.inf)  # that a word which ends in each frame must score
    best = -np.inf
    for token in tokens:
        best = max(best, token.score)
    for token in tokens:
        if token.history >= 0:
            last, slack = ends[token.history], max(0.0, beam - (best - token.score))
            least[last.frame] = min(least[last.frame], last.score - slack)
    for end in ends[::-1]:
        slack = end.score - least[end.frame]
        if slack >= 0:
            ended[end.node] = True
            if end.history >= 0:
                last = ends[end.history]
                least[last.frame] = min(least[last.frame], last.score - min(slack, beam))


@kernel
def _linking(arcs: Array, words: Array, empty: Array, junctions: int) -> Array:
    """Of the `empty` arcs, sorted by source, those on a way from one of `words` to another."""
    after, before = np.zeros(junctions, np.bool_), np.zeros(junctions, np.bool_)
    after[0] = before[-1] = True
    for arc in words:
        before[arcs[arc, 0]] = after[arcs[arc, 1]] = True
    for arc in empty:
        after[arcs[arc, 1]] |= after[arcs[arc, 0]]
    kept, count = np.empty_like(empty), 0
    for arc in empty[::-1]:
        if after[arcs[arc, 0]] and before[arcs[arc, 1]]:
            before[arcs[arc, 0]], kept[count] = True, arc
            count += 1
    return kept[:count]

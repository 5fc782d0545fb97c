"""Word graphs: what may be said, before it is spelled out into HMM states."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.language.spellings import Spellings
from asrkit.text import bare

EMPTY = -1  # the word of an arc that takes no time


class Arc(NamedTuple):
    """One step through a graph."""

    source: int
    target: int
    word: int  # an index into the graph's words, or EMPTY
    weight: float = 0.0  # log probability


@dataclass(frozen=True)
class WordGraph:
    """A weighted acceptor from node 0 to its last node.

    Empty arcs lead only to higher nodes, so one pass in node order follows them all.
    """

    words: list[str]
    nodes: int
    arcs: list[Arc]
    is_ngram: bool = False  # whether the weights are statistics of text, and so deserve more trust
    rough: WordGraph | None = None  # a smaller graph, for the adaptation passes


def word_loop(words: Iterable[str]) -> WordGraph:
    """Any sequence of the words, each as likely as the others."""
    listed = list(words)
    return WordGraph(listed, 1, [Arc(0, 0, i, -math.log(len(listed))) for i in range(len(listed))])


def bigram(words: list[str], probabilities: Array) -> WordGraph:
    """Any sequence of the words, weighted by (words + 1) squared probabilities of next given last.

    The last row of `probabilities` starts a sentence and the last column ends one.
    """
    count = len(words)
    after = [*range(1, count + 1), 0]
    before = range(count + 1, 2 * count + 2)
    arcs = [Arc(before[i], after[i], i) for i in range(count)]
    arcs += [
        Arc(after[last], before[following], EMPTY, math.log(probabilities[last, following]))
        for last, following in np.argwhere(probabilities > 0).tolist()
    ]
    return WordGraph(words, 2 * count + 2, arcs)


def estimate_bigram(counts: Array) -> Array:
    """Witten-Bell probabilities from counts laid out as for `bigram`; no pair is impossible."""
    unigram = (counts.sum(axis=0) + 1) / (counts.sum() + len(counts))
    novelty = np.maximum((counts > 0).sum(axis=1, keepdims=True), 1)
    return np.asarray((counts + novelty * unigram) / (counts.sum(axis=1, keepdims=True) + novelty))


def acceptor(graph: WordGraph) -> Callable[[Iterable[str]], bool]:
    """A function that says whether the graph allows a sentence, however it is spelled."""
    spellings = Spellings(map(bare, graph.words))
    steps: dict[tuple[int, str | None], list[int]] = defaultdict(list)
    for source, target, word, _ in graph.arcs:
        steps[source, None if word == EMPTY else spellings[graph.words[word]]].append(target)

    def closed(nodes: Iterable[int]) -> set[int]:
        reached = set(nodes)
        pending = list(reached)
        while pending:
            fresh = set(steps.get((pending.pop(), None), ())) - reached
            reached |= fresh
            pending += fresh
        return reached

    def accepts(sentence: Iterable[str]) -> bool:
        nodes = closed([0])
        for key in map(spellings.find, sentence):
            if key is None:
                return False
            nodes = closed(target for node in nodes for target in steps.get((node, key), ()))
        return graph.nodes - 1 in nodes

    return accepts

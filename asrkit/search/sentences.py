"""One sentence of a word graph, spelled out on its own."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from asrkit.language.spellings import Spellings
from asrkit.language.word_graph import EMPTY
from asrkit.search.paths import Spelled


class SentenceGraphs:
    """Looks sentences up in a word graph, which takes no longer if that is large."""

    def __init__(self, spelled: Spelled) -> None:
        self._vocabulary, self._last = spelled.vocabulary, spelled.graph.junctions - 1
        self._spellings = Spellings(self._vocabulary.labels, merge=False)
        self._words = {label: i for i, label in enumerate(self._vocabulary.labels)}
        self._arcs: dict[tuple[int, int], list[tuple[int, float]]] = defaultdict(list)
        for (source, target, word), weight in zip(
            spelled.arcs.tolist(), spelled.weights.tolist(), strict=True
        ):
            self._arcs[source, word].append((target, weight))

    def __call__(self, sentence: Sequence[str]) -> tuple[Spelled, float] | None:
        """The sentence's own graph, and its best weight in the whole; None if that forbids it."""
        words = [self._words[self._spellings[word]] for word in sentence]
        reached = self._closed({0: 0.0})
        for word in words:
            onward: dict[int, float] = {}
            for node, total in reached.items():
                for target, weight in self._arcs.get((node, word), ()):
                    onward[target] = max(onward.get(target, -np.inf), total + weight)
            reached = self._closed(onward)
        if self._last not in reached:
            return None
        arcs = np.array([(i, i + 1, word) for i, word in enumerate(words)], np.int64).reshape(-1, 3)
        return self._vocabulary.spell(len(arcs) + 1, arcs, np.zeros(len(arcs))), reached[self._last]

    def _closed(self, reached: dict[int, float]) -> dict[int, float]:
        """Follow the empty arcs, which lead only to higher nodes."""
        pending = sorted(reached)
        while pending:
            node = heapq.heappop(pending)
            for target, weight in self._arcs.get((node, EMPTY), ()):
                if target not in reached:
                    heapq.heappush(pending, target)
                reached[target] = max(reached.get(target, -np.inf), reached[node] + weight)
        return reached

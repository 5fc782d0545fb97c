"""Exact N-best lists, and the exact score of any sentence, from one forward pass.

Sentences grow backwards from their last word. The forward scores tell exactly how well each
ending can be completed, so a best-first search meets whole sentences in order of score.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.jit import kernel
from asrkit.language.spellings import Spellings
from asrkit.language.word_graph import EMPTY
from asrkit.search.graph import ENTRY, EXIT
from asrkit.search.paths import Spelled
from asrkit.search.scores import StateScores
from asrkit.search.viterbi import Trace, all_scores, trace_back

MAX_CELLS = 1 << 26  # frames times states: 512 MB
_JUNCTION_CELLS = 100  # what a junction's scores cost in time, however few the frames
_DEPTH_BONUS = 1e-6  # nats; among equal scores, finishing a sentence beats starting another

Sentence = tuple[str, ...]
# By junction, the best score of going on from there after t frames: (frames + 1,).
_Remainders = dict[int, Array]


class Backwards:
    """A word graph, indexed by where its arcs end."""

    def __init__(self, spelled: Spelled) -> None:
        graph, vocabulary = spelled.graph, spelled.vocabulary
        self.spelled = spelled
        self.labels = vocabulary.labels
        self.words = {label: i for i, label in enumerate(self.labels)}
        self.spellings = Spellings(self.labels, merge=False)
        self.arcs: dict[tuple[int, int], list[tuple[int, float]]] = defaultdict(list)
        for (source, target, word), weight in zip(
            spelled.arcs.tolist(), spelled.weights.tolist(), strict=True
        ):
            self.arcs[target, word].append((source, weight))
        # For each junction, the nodes where words end before it: nodes, weights and words.
        self.endings: dict[int, tuple[Array, Array, list[int]]] = {}
        for junction in range(graph.junctions):
            arcs = np.arange(*graph.first_arc[junction : junction + 2])
            arcs = arcs[graph.source[arcs] >= graph.junctions]
            words = graph.word[graph.source[arcs]]
            if len(arcs := arcs[words != vocabulary.pause]):
                spoken = words[words != vocabulary.pause].tolist()
                self.endings[junction] = graph.source[arcs], graph.weight[arcs], spoken
        self._columns = np.zeros(vocabulary.templates.mixture_count, np.int64)
        self._columns[graph.mixtures] = np.arange(len(graph.mixtures))
        self.template = cache(self._template)

    def _template(self, word: int) -> tuple[Array, Array, Array, Array, Array, Array]:
        """A word's arguments for `_step_back`."""
        every = self.spelled.vocabulary.templates
        nodes, links = (slice(*x[word : word + 2]) for x in (every.first_node, every.first_arc))
        by_node = every.stay[nodes], every.step[nodes], self._columns[every.mixture[nodes]]
        return *by_node, every.source[links], every.target[links], every.weight[links]


class Trellis:
    """One utterance's scores in a graph. `trust`, (frames,), scales each frame's evidence."""

    def __init__(
        self, word_graph: Backwards, state_scores: StateScores, trust: Array | None
    ) -> None:
        graph, frames = word_graph.spelled.graph, len(state_scores)
        if frames * len(graph.stay) > MAX_CELLS:
            raise AsrkitError(
                f"{frames:,} frames times {len(graph.stay):,} states is over the limit of "
                f"{MAX_CELLS:,} for N-best lists. Cut the recording into shorter utterances."
            )
        self._word_graph = word_graph
        self._emissions = state_scores(graph.mixtures, slice(None))
        if trust is not None:
            self._emissions *= trust[:, None]
        scores = all_scores(graph, self._emissions)
        # In each frame, the best path's log-likelihood less that of the best state: at most 0.
        self.ratios = -self._emissions.max(axis=1)
        self.in_words = np.zeros(frames, bool)  # as opposed to pauses, on that path
        if scores[-1, graph.junctions - 1] > -np.inf:
            trace = Trace.empty(frames)
            trace_back(graph, scores, graph.junctions - 1, *trace)
            self.ratios += self._emissions[np.arange(frames), graph.column[trace.nodes]]
            self.in_words = graph.word[trace.nodes] != word_graph.spelled.vocabulary.pause
        self._ended = {
            j: (scores[:, nodes] + weights).T.copy()
            for j, (nodes, weights, _) in word_graph.endings.items()
        }
        self._cells = 0  # held for the endings of sentences
        finished = self._impossible()
        finished[-1] = 0
        self._endings: dict[tuple[int, ...], _Remainders] = {
            (): self._closed({graph.junctions - 1: finished})
        }

    def best(self, count: int) -> dict[Sentence, float]:
        """Up to `count` distinct sentences with their scores, best first."""
        labels = self._word_graph.labels
        return {
            tuple(labels[w] for w in words): score for words, score in islice(self._ranked(), count)
        }

    def score(self, sentence: Sentence) -> float:
        """The score of a sentence's best path; -inf if the grammar or the frames forbid it."""
        labels = (self._word_graph.spellings[word] for word in sentence)
        return self._whole(tuple(self._word_graph.words[label] for label in labels))

    def _ranked(self) -> Iterator[tuple[tuple[int, ...], float]]:
        queue: list[tuple[float, bool, tuple[int, ...]]] = [(0.0, True, ())]
        while queue:
            _, growing, words = heapq.heappop(queue)
            if not growing:
                yield words, self._whole(words)
                continue
            bonus = _DEPTH_BONUS * (len(words) + 1)
            if (whole := self._whole(words)) > -np.inf:
                heapq.heappush(queue, (-whole - bonus, False, words))
            before: dict[int, float] = {}
            for junction, remainder in self._remainders(words).items():
                if junction in self._ended:
                    scores = (self._ended[junction] + remainder).max(axis=1).tolist()
                    for word, score in zip(
                        self._word_graph.endings[junction][2], scores, strict=True
                    ):
                        if score > before.get(word, -np.inf):
                            before[word] = score
            for word, score in before.items():
                heapq.heappush(queue, (-score - bonus, True, (word, *words)))

    def _whole(self, words: tuple[int, ...]) -> float:
        remainders = self._remainders(words)
        return float(remainders[0][0]) if 0 in remainders else -np.inf

    def _remainders(self, words: tuple[int, ...]) -> _Remainders:
        """The scores of a sentence's ending, built on the longest ending that is known."""
        known = next(i for i in range(len(words) + 1) if words[i:] in self._endings)
        for i in reversed(range(known)):
            earlier: _Remainders = defaultdict(self._impossible)
            for junction, remainder in self._endings[words[i + 1 :]].items():
                self._say(words[i], junction, remainder, earlier)
            self._endings[words[i:]] = self._closed(dict(earlier))
        return self._endings[words]

    def _closed(self, remainders: _Remainders) -> _Remainders:
        """Add what can come before without a word: pauses, and empty arcs from lower junctions."""
        pending, pause = sorted(-j for j in remainders), self._word_graph.spelled.vocabulary.pause
        while pending:
            junction = -heapq.heappop(pending)
            if pause is not None:
                self._say(pause, junction, remainders[junction], remainders)
            for source, weight in self._word_graph.arcs.get((junction, EMPTY), ()):
                through = remainders[junction] + weight
                if source in remainders:
                    np.maximum(through, remainders[source], out=through)
                else:
                    heapq.heappush(pending, -source)
                remainders[source] = through
        self._cells += len(remainders) * (len(self._emissions) + _JUNCTION_CELLS)
        if self._cells > MAX_CELLS:
            raise AsrkitError(
                "too many sentences score alike for an N-best list. Ask for fewer, narrow "
                "--beam, or cut the recording into shorter utterances."
            )
        return remainders

    def _say(self, word: int, junction: int, after: Array, into: _Remainders) -> None:
        for source, weight in self._word_graph.arcs.get((junction, word), ()):
            _step_back(
                *self._word_graph.template(word), weight, self._emissions, after, into[source]
            )

    def _impossible(self) -> Array:
        return np.full(len(self._emissions) + 1, -np.inf)


@kernel
def _step_back(
    stay: Array,
    step: Array,
    column: Array,
    source: Array,
    target: Array,
    weight: Array,
    entry_weight: float,
    emissions: Array,
    after: Array,
    before: Array,
) -> None:
    """Raise `before` to the scores of saying one word, given by its template, and then `after`.

    For a word that loops, the two are one array.
    """
    size = len(stay)
    onward, emitted = np.empty(size + 1, np.float64), np.empty(size, np.float64)
    for node in range(size):
        onward[node] = -np.inf
    for t in range(len(emissions), 0, -1):
        for arc in range(len(source)):
            if target[arc] == EXIT:
                onward[source[arc]] = max(onward[source[arc]], weight[arc] + after[t])
        for node in range(size):
            emitted[node] = onward[node] + emissions[t - 1, np.uint64(column[node])]
        for node in range(size - 1):
            onward[node] = max(emitted[node] + stay[node], emitted[node + 1] + step[node + 1])
        onward[size - 1] = emitted[size - 1] + stay[size - 1]
        for arc in range(len(source)):
            if source[arc] == ENTRY:
                through = entry_weight + weight[arc] + emitted[target[arc]]
                before[t - 1] = max(before[t - 1], through)
            elif target[arc] != EXIT:
                onward[source[arc]] = max(onward[source[arc]], weight[arc] + emitted[target[arc]])

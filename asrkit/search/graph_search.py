"""The search of one graph, on state scores from any source."""

import math
from dataclasses import replace
from functools import cached_property

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.search.paths import Spelled, StatePath
from asrkit.search.pruning import Pruner
from asrkit.search.scores import ScoreTable, StateScores
from asrkit.search.sentences import SentenceGraphs
from asrkit.search.trellis import Backwards, Sentence, Trellis
from asrkit.search.viterbi import TRELLIS_CELLS, best_path

MAX_SEARCH_CELLS = 10**11  # frames times states: minutes of work, and about a gigabyte


class GraphSearch:
    """Finds paths in a graph. With a `beam`, in nats, a quick pass first picks the likely words."""

    def __init__(self, spelled: Spelled, beam: float = math.inf) -> None:
        self._spelled, self._beam = spelled, beam
        self._pruner = Pruner(spelled, beam) if beam < math.inf else None

    def reweighted(self, weights: Array) -> GraphSearch:
        """The same search with other weights on the word graph's arcs."""
        return GraphSearch(self._spelled.reweighted(weights), self._beam)

    def best_path(self, scores: StateScores) -> StatePath | None:
        """The best path; None if the frames are too few for any."""
        if self._pruner is None:
            return exact_path(self._spelled, scores)
        states = self._spelled.vocabulary.templates.mixture_count
        if len(scores) * states <= TRELLIS_CELLS:
            scores = ScoreTable.of(scores, states)  # both passes need them
        # The beam can lose every path that finishes a grammar's sentence.
        return exact_path(self._pruner(scores), scores) or exact_path(self._spelled, scores)

    def trellis(self, scores: StateScores, trust: Array | None = None) -> Trellis:
        """The scores of all sentences within the beam, for N-best lists and rescoring."""
        backwards = Backwards(self._pruner(scores)) if self._pruner else self._backwards
        return Trellis(backwards, scores, trust)

    def path_of(self, scores: StateScores, sentence: Sentence) -> StatePath | None:
        """The best path that says a sentence, whatever the beam; None if there is none."""
        found = self._sentences(sentence)
        path = exact_path(found[0], scores) if found else None
        return replace(path, score=path.score + found[1]) if found and path else None

    @property
    def prunes(self) -> bool:
        """Whether a trellis may lack sentences that the graph allows."""
        return self._pruner is not None

    @cached_property
    def _sentences(self) -> SentenceGraphs:
        return SentenceGraphs(self._spelled)

    @cached_property
    def _backwards(self) -> Backwards:
        return Backwards(self._spelled)


def exact_path(spelled: Spelled, scores: StateScores) -> StatePath | None:
    """The best of all paths through a graph; None if the frames are too few for any."""
    graph = spelled.graph
    if len(scores) * len(graph.stay) > MAX_SEARCH_CELLS:
        raise AsrkitError(
            f"{len(scores):,} frames times {len(graph.stay):,} states is over the limit of "
            f"{MAX_SEARCH_CELLS:,}. Cut the recording into shorter utterances."
        )
    score, trace = best_path(graph, scores, TRELLIS_CELLS)
    if score == -math.inf:
        return None
    return StatePath(spelled.vocabulary, score, graph.origin[trace.nodes], *trace[1:])

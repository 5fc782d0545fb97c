"""Decoding and forced alignment of one utterance at a time."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from asrkit.acoustic.adaptation import adapted, estimate_map
from asrkit.acoustic.model import Model
from asrkit.arrays import Array, offsets_of
from asrkit.errors import AsrkitError
from asrkit.language.word_graph import EMPTY, WordGraph, bigram, word_loop
from asrkit.search.paths import Spelled, StatePath, Vocabulary
from asrkit.search.pruning import Pruner
from asrkit.search.trellis import Backwards, Trellis
from asrkit.search.viterbi import TRELLIS_CELLS, best_path

MAX_SEARCH_CELLS = 10**11  # frames times states: minutes of work, and about a gigabyte
_FIRST_FRAMES = 1500
BEAM = 200.0  # nats
PRUNED_NODES = 10_000  # a smaller graph is searched whole, which is then quicker too

# For some mixtures and frames, the log-likelihoods: float32 (frames, mixtures).
Scores = Callable[[Array, slice], Array]


class Decoder:
    """Finds the best words in a network: by default, a loop over the training vocabulary.

    With `phones`, or for a model of phone labels, it is the phone bigram. `penalty` (nats for each
    word or phone) and the weights default to the model's own.
    """

    def __init__(
        self,
        model: Model,
        network: WordGraph | None = None,
        *,
        phones: bool = False,
        penalty: float | None = None,
        lm_weight: float | None = None,
        transition_weight: float | None = None,
        beam: float = BEAM,
    ) -> None:
        if transition_weight is None:
            transition_weight = model.decoding.transition_weight
        if phones := phones or (network is None and model.lexicon.of_phones):
            if model.phone_bigram is None:
                raise AsrkitError("a whole-word model has no phones. Train one with --lexicon.")
            network = bigram(model.phones, model.phone_bigram)
            vocabulary = Vocabulary.of_phones(model, transition_weight)
        else:
            network = network or word_loop(model.vocabulary)
            vocabulary = Vocabulary.of_words(model, network.words, transition_weight)
        self.model = model
        self.task = "phones" if phones else "ngram" if network.is_ngram else "words"
        stored = model.decoding.of(self.task)
        self.penalty = stored[0] if penalty is None else penalty
        self.lm_weight = stored[1] if lm_weight is None else lm_weight
        alike = partial(Decoder, model, penalty=self.penalty, lm_weight=self.lm_weight, beam=beam)
        self._make_rough = partial(alike, network.rough) if network.rough else None
        table = np.array(network.arcs, float).reshape(-1, 4)
        arcs = table[:, :3].astype(np.int64)
        weights = self.lm_weight * table[:, 3] - self.penalty * (arcs[:, 2] != EMPTY)
        self._spelled = vocabulary.spell(network.nodes, arcs, weights)
        is_large = len(self._spelled.graph.stay) > PRUNED_NODES
        self._pruner = Pruner(self._spelled, beam) if is_large and beam < math.inf else None

    def decode(self, features: Array, adaptation: Array | None = None) -> StatePath | None:
        """The best path for features of shape (frames, dims); None if they are too few for any."""
        return self.search(_scores(self.model, features, adaptation), len(features))

    def search(self, scores: Scores, frames: int) -> StatePath | None:
        """The best path for frames that are already scored."""
        if self._pruner and frames * len(self.model.mixtures) <= TRELLIS_CELLS:
            scores = tabulated(scores, len(self.model.mixtures))  # both passes need them
        part = self._part(scores, frames)
        path = _search(part, scores, frames)
        # The beam can lose every path that finishes a grammar's sentence.
        return path if path or part is self._spelled else _search(self._spelled, scores, frames)

    def trellis(
        self, features: Array, trust: Array | None = None, adaptation: Array | None = None
    ) -> Trellis:
        """The scores of all sentences within the beam, for N-best lists and rescoring."""
        scores = _scores(self.model, features, adaptation)
        part = self._part(scores, len(features))
        backwards = self._backwards if part is self._spelled else Backwards(part)
        return Trellis(backwards, partial(scores, part.graph.mixtures), len(features), trust)

    def adapt(self, utterances: list[Array], passes: int) -> Array | None:
        """The `adaptation` to one speaker's features, from that many rounds of decoding them."""
        plain = list(map(self.model.observations, utterances))
        adaptation = None
        before = offsets_of(plain)
        for remaining in reversed(range(passes)):
            found = []
            # A rough map is enough to decode with once more.
            for frames in plain[: before.searchsorted(_FIRST_FRAMES) if remaining else None]:
                current = adapted(frames, adaptation)
                if path := self._adapter.search(
                    partial(_rough_scores, self.model, current), len(frames)
                ):
                    found.append((frames, current, path.states))
            adaptation = estimate_map(self.model, found)
        return adaptation

    def _part(self, scores: Scores, frames: int) -> Spelled:
        if self._pruner is None:
            return self._spelled
        return self._pruner(partial(scores, self._spelled.graph.mixtures), frames)

    @cached_property
    def _adapter(self) -> "Decoder":
        """What decodes for adaptation."""
        return self._make_rough() if self._make_rough else self

    @cached_property
    def _backwards(self) -> Backwards:
        return Backwards(self._spelled)


class Aligner:
    """Aligns transcripts that are made of the given words, choosing variants and pauses."""

    def __init__(self, model: Model, words: list[str]) -> None:
        self._headword = model.lexicon.headword
        distinct = {self._headword(word): word for word in words}
        self.vocabulary = Vocabulary.of_words(model, list(distinct.values()), 1.0)
        self._index = {key: i for i, key in enumerate(distinct)}

    def align(
        self, features: Array, words: list[str], adaptation: Array | None = None
    ) -> StatePath:
        """The best path through `words` for features of shape (frames, dims)."""
        steps = [(i, i + 1, self._index[self._headword(word)]) for i, word in enumerate(words)]
        arcs = np.array(steps, np.int64).reshape(-1, 3)
        spelled = self.vocabulary.spell(len(words) + 1, arcs, np.zeros(len(words)))
        scores = _scores(self.vocabulary.model, features, adaptation)
        if (path := _search(spelled, scores, len(features))) is None:
            raise AsrkitError(too_short(len(features), words))
        return path


def too_short(frames: int, words: list[str]) -> str:
    """The message for an utterance with fewer frames than its transcript has states."""
    return (
        f"too short for its transcript (frames: {frames}, words: {len(words)}). "
        "Check that the recording is whole and that the transcript belongs to it."
    )


def tabulated(scores: Scores, mixtures: int) -> Scores:
    """The same scores, computed once for all frames and mixtures."""
    table = scores(np.arange(mixtures), slice(None))
    return lambda wanted, span: table[span].take(wanted, axis=1)


def _scores(model: Model, features: Array, adaptation: Array | None) -> Scores:
    return partial(model.scores, adapted(model.observations(features), adaptation))


def _rough_scores(model: Model, observations: Array, mixtures: Array, span: slice) -> Array:
    """Each second frame's scores stand for the next one's too, which is enough to adapt by."""
    frames = observations[span]
    scores = model.gaussian_scores(frames[::2].copy(), mixtures, slice(None))
    return scores.repeat(2, axis=0)[: len(frames)]


def _search(spelled: Spelled, scores: Scores, frames: int) -> StatePath | None:
    graph = spelled.graph
    if frames * len(graph.stay) > MAX_SEARCH_CELLS:
        raise AsrkitError(
            f"{frames:,} frames times {len(graph.stay):,} states is over the limit of "
            f"{MAX_SEARCH_CELLS:,}. Cut the recording into shorter utterances."
        )
    score, trace = best_path(graph, partial(scores, graph.mixtures), frames, TRELLIS_CELLS)
    if score == -math.inf:
        return None
    return StatePath(spelled.vocabulary, score, graph.origin[trace.nodes], *trace[1:])

"""Decoding and forced alignment of an utterance's features: a model scores them for the search."""

import math
from functools import cached_property, partial

import numpy as np

from asrkit.acoustic.adaptation import adapted, estimate_map
from asrkit.acoustic.model import Model
from asrkit.acoustic.scores import ModelScores, RoughScores
from asrkit.arrays import Array, offsets_of
from asrkit.errors import AsrkitError, require_type
from asrkit.language.word_graph import EMPTY, WordGraph, bigram, word_loop
from asrkit.search.graph_search import GraphSearch, exact_path
from asrkit.search.paths import StatePath, Vocabulary
from asrkit.search.scores import StateScores
from asrkit.search.trellis import Trellis

_FIRST_FRAMES = 1500
BEAM = 200.0  # nats
PRUNED_NODES = 10_000  # a smaller graph is searched whole, which is then quicker too


class Decoder:
    """Finds the best words in a word graph: by default, a loop over the training vocabulary.

    With `phones`, or for a model of phone labels, it is the phone bigram. `penalty` (nats for each
    word or phone) and the weights default to the model's own.
    """

    def __init__(
        self,
        model: Model,
        word_graph: WordGraph | None = None,
        *,
        phones: bool = False,
        penalty: float | None = None,
        lm_weight: float | None = None,
        transition_weight: float | None = None,
        beam: float = BEAM,
    ) -> None:
        require_type("the model", model, Model, "Give a trained model's `content`.")
        if word_graph is not None:
            require_type("the graph", word_graph, WordGraph, "For a grammar, use `asrkit.Decode`.")
        if transition_weight is None:
            transition_weight = model.decoding.transition_weight
        if phones := phones or (word_graph is None and model.lexicon.of_phones):
            if model.phone_bigram is None:
                raise AsrkitError("a whole-word model has no phones. Train one with --lexicon.")
            word_graph = bigram(model.phones, model.phone_bigram)
            vocabulary = Vocabulary.of_phones(model, transition_weight)
        else:
            word_graph = word_graph or word_loop(model.vocabulary)
            vocabulary = Vocabulary.of_words(model, word_graph.words, transition_weight)
        self.model, self.word_graph = model, word_graph
        self.task = "phones" if phones else "ngram" if word_graph.is_ngram else "words"
        stored = model.decoding.of(self.task)
        self.penalty = stored[0] if penalty is None else penalty
        self.lm_weight = stored[1] if lm_weight is None else lm_weight
        alike = partial(Decoder, model, penalty=self.penalty, lm_weight=self.lm_weight, beam=beam)
        self._make_rough = partial(alike, word_graph.rough) if word_graph.rough else None
        table = np.array(word_graph.arcs, float).reshape(-1, 4)
        arcs = table[:, :3].astype(np.int64)
        self._log_probabilities, self._says_word = table[:, 3].copy(), arcs[:, 2] != EMPTY
        weights = self._weights(self.penalty, self.lm_weight)
        spelled = vocabulary.spell(word_graph.nodes, arcs, weights)
        is_large = len(spelled.graph.stay) > PRUNED_NODES
        self.graph_search = GraphSearch(spelled, beam if is_large else math.inf)

    def decode(self, features: Array, adaptation: Array | None = None) -> StatePath | None:
        """The best path for features of shape (frames, dims); None if they are too few for any."""
        return self.search(ModelScores.of(self.model, features, adaptation))

    def search(self, scores: StateScores) -> StatePath | None:
        """The best path for frames that are scored in any way."""
        return self.graph_search.best_path(scores)

    def search_with(self, penalty: float, lm_weight: float) -> GraphSearch:
        """The search at other settings, without building the graph again."""
        return self.graph_search.reweighted(self._weights(penalty, lm_weight))

    def trellis(
        self, features: Array, trust: Array | None = None, adaptation: Array | None = None
    ) -> Trellis:
        """The scores of all sentences within the beam, for N-best lists and rescoring."""
        return self.graph_search.trellis(ModelScores.of(self.model, features, adaptation), trust)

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
                if path := self._adapter.search(RoughScores(self.model, current)):
                    found.append((frames, current, path.states))
            adaptation = estimate_map(self.model, found)
        return adaptation

    def _weights(self, penalty: float, lm_weight: float) -> Array:
        penalties = np.where(self._says_word, penalty, 0)
        return np.asarray(lm_weight * self._log_probabilities - penalties)

    @cached_property
    def _adapter(self) -> Decoder:
        """What decodes for adaptation."""
        return self._make_rough() if self._make_rough else self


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
        return self.search(ModelScores.of(self.vocabulary.model, features, adaptation), words)

    def search(self, scores: StateScores, words: list[str]) -> StatePath:
        """The best path through `words` for frames that are scored in any way."""
        steps = [(i, i + 1, self._index[self._headword(word)]) for i, word in enumerate(words)]
        arcs = np.array(steps, np.int64).reshape(-1, 3)
        spelled = self.vocabulary.spell(len(words) + 1, arcs, np.zeros(len(words)))
        if (path := exact_path(spelled, scores)) is None:
            raise AsrkitError(too_short(len(scores), words))
        return path


def too_short(frames: int, words: list[str]) -> str:
    """The message for an utterance with fewer frames than its transcript has states."""
    return (
        f"too short for its transcript (frames: {frames}, words: {len(words)}). "
        "Check that the recording is whole and that the transcript belongs to it."
    )

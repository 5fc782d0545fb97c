"""Decoding and forced alignment of one utterance at a time."""

import math
from functools import cached_property

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.hmm.model import Model
from asrkit.hmm.network import EMPTY, Network, bigram, word_loop
from asrkit.hmm.paths import Spelled, StatePath, Vocabulary
from asrkit.hmm.search import TRELLIS_CELLS, best_path
from asrkit.hmm.trellis import Backwards, Trellis
from asrkit.text import word_key

MAX_SEARCH_CELLS = 10**11  # frames times states: minutes of work, and about a gigabyte


class Decoder:
    """Finds the best words in a network: by default, a loop over the training vocabulary.

    With `phones`, the network is the model's phone bigram. `penalty` (nats for each word or
    phone) and the weights default to the model's own.
    """

    def __init__(
        self,
        model: Model,
        network: Network | None = None,
        *,
        phones: bool = False,
        penalty: float | None = None,
        lm_weight: float | None = None,
        transition_weight: float | None = None,
    ) -> None:
        if transition_weight is None:
            transition_weight = model.decoding.transition_weight
        if phones:
            if model.phone_bigram is None:
                raise AsrkitError("a whole-word model has no phones. Train one with --lexicon.")
            network = bigram(model.phones, model.phone_bigram)
            vocabulary = Vocabulary.of_phones(model, transition_weight)
            stored = model.decoding.phone_penalty, model.decoding.phone_lm_weight
        else:
            network = network or word_loop(model.vocabulary)
            vocabulary = Vocabulary.of_words(model, network.words, transition_weight)
            stored = model.decoding.word_penalty, model.decoding.lm_weight
        penalty = stored[0] if penalty is None else penalty
        lm_weight = stored[1] if lm_weight is None else lm_weight
        self._spelled = vocabulary.spell(
            network.nodes,
            [(arc.source, arc.target, arc.word) for arc in network.arcs],
            [lm_weight * a.weight - penalty * (a.word != EMPTY) for a in network.arcs],
        )

    def decode(self, features: Array) -> StatePath | None:
        """The best path for features of shape (frames, dims); None if they are too few for any."""
        return _search(self._spelled, features)

    def trellis(self, features: Array, trust: Array | None = None) -> Trellis:
        """The scores of all sentences, for N-best lists and rescoring."""
        return Trellis(self._backwards, features, trust)

    @cached_property
    def _backwards(self) -> Backwards:
        return Backwards(self._spelled)


class Aligner:
    """Aligns transcripts that are made of the given words, choosing variants and pauses."""

    def __init__(self, model: Model, words: list[str]) -> None:
        distinct = {word_key(word): word for word in words}
        self.vocabulary = Vocabulary.of_words(model, list(distinct.values()), 1.0)
        self._index = {key: i for i, key in enumerate(distinct)}

    def align(self, features: Array, words: list[str]) -> StatePath:
        """The best path through `words` for features of shape (frames, dims)."""
        arcs = [(i, i + 1, self._index[word_key(word)]) for i, word in enumerate(words)]
        spelled = self.vocabulary.spell(len(words) + 1, arcs, [0.0] * len(words))
        if (path := _search(spelled, features)) is None:
            raise AsrkitError(too_short(len(features), words))
        return path


def too_short(frames: int, words: list[str]) -> str:
    """The message for an utterance with fewer frames than its transcript has states."""
    return (
        f"too short for its transcript (frames: {frames}, words: {len(words)}). "
        "Check that the recording is whole and that the transcript belongs to it."
    )


def _search(spelled: Spelled, features: Array) -> StatePath | None:
    vocabulary, graph = spelled.vocabulary, spelled.graph
    if len(features) * len(graph.stay) > MAX_SEARCH_CELLS:
        raise AsrkitError(
            f"{len(features):,} frames times {len(graph.stay):,} states is over the limit of "
            f"{MAX_SEARCH_CELLS:,}. Cut the recording into shorter utterances."
        )
    model = vocabulary.model
    score, nodes, begins = best_path(
        graph, model.scorer, model.observations(features), TRELLIS_CELLS
    )
    return StatePath(vocabulary, score, nodes, begins) if score > -math.inf else None

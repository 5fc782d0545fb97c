"""Words as the search sees them, and its paths read back as words, phones and states."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.arrays import Array
from asrkit.errors import AsrkitError, some_of
from asrkit.jit import kernel
from asrkit.language.lexicon import SILENCE
from asrkit.search.graph import Graph, build_templates, expand

MAX_GRAPH_NODES = 5_000_000


class Segment(NamedTuple):
    """A labelled stretch of an utterance, in frames."""

    label: str
    start: int
    stop: int


class Segments(NamedTuple):
    """Many segments; every field has shape (segments,)."""

    labels: Array  # of str objects
    starts: Array
    stops: Array

    @classmethod
    def of(cls, segments: list[Segment]) -> Segments:
        """From single ones."""
        labels, starts, stops = np.array(segments, object).reshape(-1, 3).T
        return cls(labels, starts.astype(np.int64), stops.astype(np.int64))

    def listed(self) -> list[Segment]:
        """As single ones."""
        return list(map(Segment, *(field.tolist() for field in self), strict=True))


class Vocabulary:
    """The templates of some words, and after them that of silence if the model has one."""

    def __init__(
        self,
        model: Model,
        labels: list[str],
        variants: list[list[list[int]]],
        transition_weight: float,
    ) -> None:
        self.model = model
        self.pause = None if model.silence is None else len(labels)
        if model.silence is not None:
            labels, variants = [*labels, SILENCE], [*variants, [[model.silence]]]
        self.labels = labels
        self.templates, self.places = build_templates(model, variants, transition_weight)
        self.sizes = np.append(np.diff(self.templates.first_node), 0)  # 0 for the EMPTY word

    @cached_property
    def node_labels(self) -> dict[str, Array]:
        """For "word", "phone" and "state", the label of each template node."""
        return {
            "word": np.array(self.labels, object)[self.places.word],
            "phone": np.array([unit.label for unit in self.model.units], object)[self.places.unit],
            "state": np.array(self.model.state_names, object)[self.places.state],
        }

    @classmethod
    def of_words(cls, model: Model, words: list[str], transition_weight: float) -> Vocabulary:
        """Words from the model's lexicon, with all their pronunciations."""
        check_known(model, words)
        variants = [[model.units_of(phones) for phones in model.lexicon[word]] for word in words]
        return cls(
            model, [model.lexicon.spelling(word) for word in words], variants, transition_weight
        )

    @classmethod
    def of_phones(cls, model: Model, transition_weight: float) -> Vocabulary:
        """The model's phones, each said by its unit for any position."""
        variants = [
            [[i] for i, unit in enumerate(model.units) if unit.label == phone]
            for phone in model.phones
        ]
        return cls(model, model.phones, variants, transition_weight)

    def spell(self, nodes: int, arcs: Array, weights: Array) -> Spelled:
        """Spell out a word graph, allowing a pause at its start and after every word.

        `arcs`, (arcs, 3), are source, target and word.
        """
        if self.pause is not None:
            arcs, weights = _with_pauses(nodes, arcs, weights, self.pause)
        if (size := self.sizes[arcs[:, 2]].sum()) > MAX_GRAPH_NODES:
            raise AsrkitError(
                f"the search graph would have {size:,} states, over the limit of "
                f"{MAX_GRAPH_NODES:,}. Use a smaller grammar or language model, or shorter "
                "utterances."
            )
        return Spelled(self, expand(self.templates, nodes, arcs, weights), arcs, weights)


@kernel
def _with_pauses(nodes: int, arcs: Array, weights: Array, pause: int) -> tuple[Array, Array]:
    """The arcs and their weights, followed by a loop at the start and after each word."""
    has_loop, count = np.zeros(nodes, np.bool_), len(arcs)
    has_loop[0] = True
    for arc in range(len(arcs)):
        has_loop[arcs[arc, 1]] |= arcs[arc, 2] >= 0
    more, weighted = np.empty((count + nodes, 3), np.int64), np.zeros(count + nodes, np.float64)
    for arc in range(len(arcs)):
        weighted[arc] = weights[arc]
        for field in range(3):
            more[arc, field] = arcs[arc, field]
    for node in range(nodes):
        if has_loop[node]:
            more[count, 0], more[count, 1], more[count, 2] = node, node, pause
            count += 1
    return more[:count], weighted[:count]


class Spelled(NamedTuple):
    """A graph, and the word graph that it spells out."""

    vocabulary: Vocabulary
    graph: Graph
    arcs: Array  # (arcs, 3): source, target and word, pauses included
    weights: Array  # (arcs,)

    def reweighted(self, weights: Array) -> Spelled:
        """The same graph with other weights on the arcs that `spell` was given."""
        weights = np.append(weights, self.weights[len(weights) :])
        change = np.append(weights - self.weights, 0)[self.graph.word_arc]
        graph = self.graph._replace(weight=self.graph.weight + change)
        return self._replace(graph=graph, weights=weights)


def check_known(model: Model, words: list[str]) -> None:
    """Refuse words that the model cannot say."""
    if missing := dict.fromkeys(word for word in words if word not in model.lexicon):
        raise AsrkitError(
            f"not in the model's lexicon: {some_of(missing, 100)}. Correct the spelling, or add "
            "to the lexicon or training data and train again."
        )


@dataclass(frozen=True)
class StatePath:
    """The best way through a graph."""

    vocabulary: Vocabulary
    score: float  # log probability, penalties included
    nodes: Array  # (frames,): template nodes
    word_begins: Array  # (frames,): whether a word or a pause begins
    shares: Array  # (frames,): in a word's last frame, its confidence

    def __repr__(self) -> str:
        said = " ".join(word.label for word in self.words())
        return f"StatePath({said!r}, {len(self.nodes)} frames, score {self.score:.1f})"

    @classmethod
    def joined(cls, paths: list[StatePath]) -> StatePath:
        """Paths of one vocabulary, one after another."""
        fields = zip(*((x.nodes, x.word_begins, x.shares) for x in paths), strict=True)
        return cls(paths[0].vocabulary, sum(x.score for x in paths), *map(np.concatenate, fields))

    @property
    def states(self) -> Array:
        """The model's state in each frame."""
        return np.asarray(self.vocabulary.places.state[self.nodes])

    @cached_property
    def phone_begins(self) -> Array:
        """Whether a unit begins in each frame."""
        return self._begins_or_changes(self.vocabulary.places.slot)

    def words(self) -> list[Segment]:
        """The words, without pauses."""
        return self.segments("word").listed()

    def confidences(self) -> list[float]:
        """For each of `words`, from 0 to 1: its share among the words that could end with it."""
        return [float(self.shares[word.stop - 1]) for word in self.words()]

    def phones(self) -> list[Segment]:
        """The phones and pauses."""
        return self.segments("phone").listed()

    def segments(self, level: str) -> Segments:
        """Those of the level "word", "phone" or "state".

        A stay in a state is labelled like ``AH/begin/0``, or ``AH/0`` with no position.
        """
        begins = self.word_begins if level == "word" else self.phone_begins
        if level == "state":
            begins = begins | self._begins_or_changes(self.vocabulary.places.state)
        bounds = np.concatenate([begins, [True]]).nonzero()[0]
        starts, stops = bounds[:-1], bounds[1:]
        labels = self.vocabulary.node_labels[level][self.nodes[starts]]
        kept = labels != SILENCE if level == "word" else slice(None)
        return Segments(labels[kept], starts[kept], stops[kept])

    def _begins_or_changes(self, by_node: Array) -> Array:
        values, begins = by_node[self.nodes], self.word_begins.copy()
        begins[:1] = True
        begins[1:] |= values[1:] != values[:-1]
        return begins

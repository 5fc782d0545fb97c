"""Finding the sentences in an endless stream: a grammar is searched beside a filler and pauses.

Whatever is said, a sentence or other speech, has a pause on each side. So a word within chatter
is no sentence, unless calling its neighbours a pause costs less than the word gains on the filler.
Scores and costs are in the filler's `spread`, which makes them alike for all models.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model, Unit, left_to_right
from asrkit.arrays import Array
from asrkit.frontend.activity import Activity
from asrkit.language.word_graph import EMPTY, WordGraph
from asrkit.search.filler import ranked
from asrkit.search.graph_search import exact_path
from asrkit.search.paths import Vocabulary
from asrkit.search.scores import StateScores

_OTHER, _GAP, _REST = "<other speech>", "<gap>", "<rest>"
_OTHER_SECONDS = 0.08  # at least
_LONGEST_GAP = 1.0  # seconds in the graph; longer pauses are counted outside it
_TRANSITION_WEIGHT = 1e-3  # the filler has no durations, so words must not pay for theirs
_WORD_COST = 0.5
_WORD_FRAME_COST = 0.1  # so that only a good fit beats the filler
_INNER_PAUSE_COST = 0.02  # for each within a sentence, so that it is cut wherever it may be
_MOST_COST = 10.0  # for a frame of pause, as where a model has no pauses
_BACKGROUND_COST = 0.5  # for each frame of steady background that is taken for speech
_PATIENCE = 1.5  # seconds of pause after which other speech no longer begins a sentence
_MAX_GRAMMAR_STATES = 4000  # a larger grammar is too slow to search over and over


class _Costs(NamedTuple):
    span: float  # of each stretch of speech
    bridge: float  # of each frame of pause within other speech
    pause: float  # of each frame of pause
    loud_pause: float  # more for one whose level stands out
    lull: float = 0.0  # less for one that is near the floor beside a loud voice


# A model of a few words takes much chatter for pauses, which would set its words off.
_BESIDE_GRAMMAR = _Costs(3.0, 0.15, 0.1, 0.7)
# Without a grammar it is better to take babble for speech than a weak word for a pause: words that
# are only background can be dropped once they are recognised.
_ALL_SPEECH = _Costs(12.0, 0.25, 0.2, 0.4, 0.4)


class Span(NamedTuple):
    """Speech between pauses, in frames."""

    start: int
    stop: int
    is_sentence: bool  # whether the grammar explains it; without one, all speech is


@dataclass(frozen=True)
class _Columns:
    """A table of only some tied states' scores, as `StateScores`."""

    table: Array
    states: Array  # sorted

    def __len__(self) -> int:
        return len(self.table)

    def __call__(self, states: Array, span: slice) -> Array:
        return self.table[span].take(self.states.searchsorted(states), axis=1)


class Spotter:
    """The search for a model at `rate` frames a second. Threads may share it."""

    def __init__(
        self, model: Model, grammar: WordGraph | None, rate: float, min_pause: float
    ) -> None:
        self.rate, self.pause, self._model = rate, max(1, round(min_pause * rate)), model
        variants = [
            [model.units_of(phones) for phones in model.lexicon[word]]
            for word in (grammar.words if grammar else ())
        ]
        sizes = [sum(len(model.units[x]) for units in word for x in units) for word in variants]
        if (
            grammar
            and sum(sizes[arc.word] for arc in grammar.arcs if arc.word != EMPTY)
            > _MAX_GRAMMAR_STATES
        ):
            grammar, variants = None, []
        self._has_grammar = grammar is not None
        # Bridging a whole pause must cost as much as a new span, or short ones would never part.
        bridge = max(_ALL_SPEECH.bridge, _ALL_SPEECH.span / self.pause)
        self._costs = _BESIDE_GRAMMAR if grammar else _ALL_SPEECH._replace(bridge=bridge)
        lengths = {
            _OTHER: max(1, round(_OTHER_SECONDS * rate)),
            _GAP: min(self.pause, round(_LONGEST_GAP * rate)),
            _REST: 1,
        }
        units = [Unit(x, "", left_to_right(np.full(n, 0.5))) for x, n in lengths.items()]
        tied = len(model.mixtures) + np.repeat([0, 1, 1], list(lengths.values()))
        extended = replace(
            model, units=[*model.units, *units], state_mixture=np.append(model.state_mixture, tied)
        )
        labels = ["word"] * len(variants) + list(lengths)
        variants += [[[len(model.units) + i]] for i in range(len(units))]
        vocabulary = Vocabulary(extended, labels, variants, _TRANSITION_WEIGHT)
        self._spelled = vocabulary.spell(*_graph(grammar, self._costs.span))
        self._states = np.unique(extended.state_mixture[vocabulary.places.state])
        silent = np.empty(0, int) if model.silence is None else model.states_of([model.silence])
        self._is_pause = np.isin(self._states[:-2], model.state_mixture[silent])

    def table(self, scores: StateScores, sound: Activity) -> Array:
        """All that the search needs of some frames: (frames, columns).

        Where the sound is only its background it is a pause, whatever the model says: features
        that are normalised over a window make a lone background as loud as speech.
        """
        filler, spreads, pause = ranked(self._model, scores)
        own = (scores(self._states[:-2], slice(None)) - filler[:, None]) / spreads[:, None]
        loud = sound.prominence if self._has_grammar else sound.clearness
        doubt = self._costs.pause + self._costs.loud_pause * loud - self._costs.lull * sound.lull
        own += np.where(self._is_pause, -doubt[:, None] - _INNER_PAUSE_COST, -_WORD_FRAME_COST)
        pause = np.maximum((pause - filler) / spreads - doubt, -_MOST_COST)
        table = np.column_stack([own, np.maximum(pause - self._costs.bridge, 0), pause])
        table[sound.is_background] = self.background(1)
        return table.astype(np.float32)

    def background(self, frames: int) -> Array:
        """The `table` of that many frames of steady background."""
        own = np.where(self._is_pause, -_INNER_PAUSE_COST, -_BACKGROUND_COST)
        return np.tile(np.float32(np.append(own, [-_BACKGROUND_COST, 0])), (frames, 1))

    def spans(self, table: Array) -> list[Span]:
        """The speech in a table that follows a pause. The last span may be unfinished."""
        path = exact_path(self._spelled, _Columns(table, self._states)) if len(table) else None
        spans: list[Span] = []
        is_new = True
        for label, start, stop in path.words() if path else ():
            if label in (_GAP, _REST):
                is_new = True
                continue
            is_sentence = label != _OTHER or not self._has_grammar
            if spans and not (is_new and start - spans[-1].stop >= self.pause):
                start, _, was_sentence = spans.pop()
                is_sentence &= was_sentence
            spans.append(Span(start, stop, is_sentence))
            is_new = False
        return spans


def _graph(grammar: WordGraph | None, span_cost: float) -> tuple[int, Array, Array]:
    """Nodes, arcs and weights. Node 0 lies in a pause, and the grammar's nodes follow it."""
    words, nodes = (len(grammar.words), grammar.nodes) if grammar else (0, 0)
    other, gap, rest = range(words, words + 3)
    said, end = nodes + 1, nodes + 2
    arcs = [
        (0, 0, rest, 0.0),
        (0, said, other, -span_cost),
        (said, 0, gap, 0.0),
        (said, end, rest, 0.0),
        (said, end, EMPTY, 0.0),
        (0, end, EMPTY, 0.0),
    ]
    if grammar:
        arcs += [(0, 1, EMPTY, -span_cost), (nodes, said, EMPTY, 0.0)]
        arcs += [
            (source + 1, target + 1, word, 0.0 if word == EMPTY else -_WORD_COST)
            for source, target, word, _ in grammar.arcs
        ]
    table = np.array(arcs)
    return end + 1, table[:, :3].astype(np.int64), table[:, 3].copy()


class Tracker:
    """A `Spotter` on one stream. It keeps only the frames that are still in question."""

    def __init__(self, spotter: Spotter, longest: float) -> None:
        """Speech is cut after `longest` seconds, where it is most like a pause."""
        self._spotter, self._longest = spotter, round(longest * spotter.rate)
        self._patience = spotter.pause + round(_PATIENCE * spotter.rate)
        self._table = spotter.background(0)
        self.first = 0  # the stream's frame at which the table begins
        self.speech_end: int | None = None  # of a sentence that awaits the rest of its pause

    def add(self, first: int, table: Array, *, is_last: bool = False) -> list[Span]:
        """The spans that are settled by the frames from `first` on, which replace any known."""
        kept = self._table[: max(0, first - self.first)]
        self._table = table = np.concatenate([kept, table[max(0, self.first - first) :]])
        spans, pause = self._spotter.spans(table), self._spotter.pause
        settled = len(spans) if is_last else 0
        for count, (_, stop, is_sentence) in enumerate(spans, 1):
            if len(table) - stop >= (pause if is_sentence else self._patience):
                settled = max(settled, count)
        done, pending = spans[:settled], spans[settled:]
        # Enough is kept to tell whether what follows is set off by a pause.
        used = (pending[0].start if pending else len(table)) - self._patience
        used = max(used, done[-1].stop + pause if done else 0)
        done = [part for span in done for part in self._parts(span)]
        if pending and len(parts := self._parts(pending[0])) > 1:
            done, used = done + parts[:-1], parts[-1].start
        offset, used = self.first, min(used, len(table))
        self.speech_end = offset + pending[-1].stop if pending and pending[-1].is_sentence else None
        self.first, self._table = offset + used, table[used:]
        return [Span(offset + start, offset + stop, kind) for start, stop, kind in done]

    def _parts(self, span: Span) -> list[Span]:
        parts, width = [], max(1, self._longest // 150)
        while span.stop - span.start > self._longest:
            earliest = span.start + self._longest // 2
            latest = span.start + self._longest - width
            lulls = self._table[earliest:latest, -1] - self._table[earliest:latest, -2]
            cut = earliest + int(np.convolve(lulls, np.ones(width), "valid").argmax()) + width // 2
            parts.append(span._replace(stop=cut))
            span = span._replace(start=cut)
        return [*parts, span]

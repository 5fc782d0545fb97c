"""One stream's best sentences, its score for any other, and how well the stream is doing."""

import math
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from asrkit.acoustic.scores import ModelScores
from asrkit.arrays import Array
from asrkit.fusion.likeness import Likeness
from asrkit.fusion.timing import TimedScores, TimedWord
from asrkit.search.graph_search import GraphSearch
from asrkit.search.paths import StatePath
from asrkit.search.recognition import Decoder
from asrkit.search.scores import StateScores
from asrkit.search.trellis import Sentence, Trellis

_WORST_SHARE = 0.2
_RIVALS = 9


@dataclass(frozen=True)
class Reading:
    """One stream's view of an utterance."""

    features: Array
    adaptation: Array | None
    scores: ModelScores
    best: dict[Sentence, float]
    # In nats. The ratios are of the best path's likelihood to the best state's.
    worst_ratio: float  # in the worst frames, since noise that comes and goes spoils only some
    word_ratio: float  # in the frames of words
    margin: float  # of the best sentence over the next ones
    likeness: float  # of the frames of words to their states, as `Likeness` gives it
    _search: GraphSearch
    _trellis: Trellis
    _trusted: StateScores
    _times: Array  # in seconds: of each frame's start, and of the last one's end
    _timed: dict[Sentence, list[TimedWord]] = field(default_factory=dict)  # noisy copies ask alike

    def score(self, sentence: Sentence) -> float:
        """The score of any sentence; -inf if the frames are too few for it."""
        if not self._search.prunes:
            return self._trellis.score(sentence)
        path = self.path(sentence)
        return path.score if path else -math.inf

    def path(self, sentence: Sentence) -> StatePath | None:
        """The best path that says a sentence."""
        return self._search.path_of(self._trusted, sentence)

    def timed(self, sentence: Sentence) -> list[TimedWord]:
        """The words of that path with their times; none if there is no path."""
        if sentence not in self._timed:
            path = self.path(sentence)
            words = path.words() if path else []
            self._timed[sentence] = [TimedWord(x, *self._times[[a, b]]) for x, a, b in words]
        return self._timed[sentence]

    def path_timed_by(self, other: Reading, sentence: Sentence) -> StatePath | None:
        """The best path that says a sentence, with each word where the other stream has it."""
        words = other.timed(sentence)
        scores = TimedScores(self._trusted, self._times[:-1], self.scores.model, words)
        return self._search.path_of(scores, sentence)


class Reader:
    """Makes a stream's `Reading`s, each with `count` sentences.

    Its frames come `rate` times a second, from `start` seconds on.
    """

    def __init__(self, decoder: Decoder, count: int, rate: float, start: float) -> None:
        self._rate, self._start = rate, start
        self._model, self._search, self._count = decoder.model, decoder.graph_search, count
        self._likeness = Likeness(decoder.model)

    def __call__(
        self, features: Array, adaptation: Array | None = None, trust: Array | None = None
    ) -> Reading | None:
        """None if no sentence fits. `trust`, (frames,), scales each frame's evidence."""
        scores = ModelScores.of(self._model, features, adaptation).tabulated()
        trust = np.ones(len(scores), np.float32) if trust is None else trust
        if not (counted := trust > 0).any():
            return None
        trellis = self._search.trellis(trusted := _Trusted(scores, trust))
        if not (best := trellis.best(max(self._count, 1 + _RIVALS))):
            return None
        path = self._search.path_of(trusted, next(iter(best)))
        assert path
        spoken = counted & trellis.in_words
        spoken = spoken if spoken.any() else counted
        ratios = trellis.ratios / np.where(counted, trust, 1)
        worst = np.sort(ratios[counted])[: math.ceil(_WORST_SHARE * counted.sum())]
        top, *rivals = islice(best.values(), 1 + _RIVALS)
        return Reading(
            features,
            adaptation,
            scores,
            dict(islice(best.items(), self._count)),
            float(worst.mean()),
            float(ratios[spoken].mean()),
            top - float(np.mean(rivals or [top])),
            self._likeness(scores.observations[spoken], path.states[spoken]),
            self._search,
            trellis,
            trusted,
            self._start + np.arange(len(scores) + 1) / self._rate,
        )


@dataclass(frozen=True)
class _Trusted:
    scores: ModelScores
    trust: Array

    def __len__(self) -> int:
        return len(self.scores)

    def __call__(self, states: Array, span: slice) -> Array:
        scores = self.scores(states, span)
        scores *= self.trust[span, None]
        return scores

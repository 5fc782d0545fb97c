"""Holding the audio's words to the times at which the lips say them.

Left to itself, a sentence's path through loud noise puts each word wherever the noise suits it,
and its score then says little about what was said.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.arrays import Array
from asrkit.search.scores import StateScores

_SLACK = 0.04  # seconds by which a word may begin sooner or end later
_STRAYING = 1000.0  # nats a frame beyond that; finite, so that a hurried word still has a path


class TimedWord(NamedTuple):
    """A word, and its times in seconds."""

    word: str
    start: float
    end: float


class TimedScores:
    """Scores in which a word's states pay for lying outside the word, and a pause's inside one.

    `times`, (frames,), are those of the scores' frames, in seconds. A state that several of the
    words share is free in any of them.
    """

    def __init__(
        self, scores: StateScores, times: Array, model: Model, words: Sequence[TimedWord]
    ) -> None:
        self._scores, self._times = scores, times
        edges = [-np.inf, *(time for word in words for time in word[1:]), np.inf]
        self._starts, self._ends = np.array(edges[:-1]) - _SLACK, np.array(edges[1:]) + _SLACK
        # The stretches are pauses, which may have no length, and words by turns.
        self._belongs = np.zeros((len(edges) - 1, len(model.mixtures)), bool)
        for row, (word, _, _) in zip(self._belongs[1::2], words, strict=True):
            for phones in model.lexicon[word]:
                row[model.state_mixture[model.states_of(model.units_of(phones))]] = True
        if model.silence is not None:
            self._belongs[::2, model.state_mixture[model.states_of([model.silence])]] = True

    def __len__(self) -> int:
        return len(self._scores)

    def __call__(self, states: Array, span: slice) -> Array:
        times, scores = self._times[span, None], self._scores(states, span)
        during = ((self._starts <= times) & (times <= self._ends)).astype(np.float32)
        scores[during @ self._belongs[:, states].astype(np.float32) == 0] -= _STRAYING
        return scores

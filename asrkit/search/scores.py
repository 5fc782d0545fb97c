"""All that the search knows about a recording: how well each state fits each frame."""

from typing import Protocol

import numpy as np

from asrkit.arrays import Array


class StateScores(Protocol):
    """An utterance's scores, computed on demand, like Kaldi's DecodableInterface.

    Tied states score alike, so a state goes by the number of its mixture, `Model.state_mixture`.
    """

    def __len__(self) -> int:
        """The number of frames."""

    def __call__(self, states: Array, span: slice, /) -> Array:
        """Log-likelihoods up to a constant for each frame: a new float32 (frames, states)."""


class ScoreTable:
    """Scores that are already computed, as (frames, tied states)."""

    def __init__(self, table: Array) -> None:
        self._table = np.asarray(table, np.float32)

    @classmethod
    def of(cls, scores: StateScores, states: int) -> ScoreTable:
        """The scores of all of a model's tied states, computed once for several searches."""
        return cls(scores(np.arange(states), slice(None)))

    def __len__(self) -> int:
        return len(self._table)

    def __call__(self, states: Array, span: slice) -> Array:
        return self._table[span].take(states, axis=1)

"""A model's scores for an utterance, in the form that the search asks for (`StateScores`)."""

from dataclasses import dataclass

import numpy as np

from asrkit.acoustic.adaptation import adapted
from asrkit.acoustic.model import Model
from asrkit.arrays import Array

_TABLE_CELLS = 1 << 22
_BLOCK_FRAMES = 3072  # a kernel cannot be interrupted, so Ctrl-C waits for one block


@dataclass(frozen=True)
class ModelScores:
    """The scores of `observations`, (frames, dims), under a model's mixtures and network."""

    model: Model
    observations: Array

    @classmethod
    def of(cls, model: Model, features: Array, adaptation: Array | None = None) -> ModelScores:
        """From features as the front end gives them, and a speaker's map if there is one."""
        return cls(model, adapted(model.observations(features), adaptation))

    def __len__(self) -> int:
        return len(self.observations)

    def __call__(self, states: Array, span: slice) -> Array:
        start, stop, _ = span.indices(len(self))
        if stop - start <= _BLOCK_FRAMES:
            return self._block(states, span)
        scores = np.empty((stop - start, len(states)), np.float32)
        for first in range(start, stop, _BLOCK_FRAMES):
            last = min(first + _BLOCK_FRAMES, stop)
            scores[first - start : last - start] = self._block(states, slice(first, last))
        return scores

    def _block(self, states: Array, span: slice) -> Array:
        return self.model.scores(self.observations, states, span)

    def tabulated(self) -> ModelScores:
        """The same with every state's computed once, for two users; unless they are too many."""
        states = len(self.model.mixtures)
        if len(self) * states > _TABLE_CELLS:
            return self
        return _Tabulated(self.model, self.observations, self(np.arange(states), slice(None)))


@dataclass(frozen=True)
class _Tabulated(ModelScores):
    table: Array  # (frames, tied states)

    def _block(self, states: Array, span: slice) -> Array:
        return self.table[span].take(states, axis=1)


class RoughScores(ModelScores):
    """The Gaussians alone, each second frame standing for the next too: enough to adapt by."""

    def _block(self, states: Array, span: slice) -> Array:
        frames = self.observations[span]
        scores = self.model.gaussian_scores(frames[::2].copy(), states, slice(None))
        return scores.repeat(2, axis=0)[: len(frames)]

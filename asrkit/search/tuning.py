"""Choosing the penalty and the language-model weight by the errors on development speech."""

from itertools import product

import numpy as np

from asrkit.acoustic.scores import ModelScores
from asrkit.arrays import Array
from asrkit.search.recognition import Decoder
from asrkit.search.scores import ScoreTable

_PENALTY_STEPS = np.array([-50, -30, -15, 0, 15, 30, 60])  # nats
_WEIGHT_FACTORS = np.array([0.5, 0.7, 1, 1.4, 2])


class Grid:
    """Settings around a decoder's own, which lie in the middle."""

    def __init__(self, decoder: Decoder) -> None:
        # In a loop or a grammar the weight does little that the penalty does not.
        factors = np.ones(1) if decoder.task == "words" else _WEIGHT_FACTORS
        self._decoder = decoder
        self._axes = decoder.penalty + _PENALTY_STEPS, (decoder.lm_weight * factors).round(3)
        self.shape = len(_PENALTY_STEPS), len(factors)

    def decode(self, features: Array, adaptation: Array | None) -> list[list[str]]:
        """The words at each setting, row by row. The Gaussians are scored once for all."""
        model = self._decoder.model
        scores = ScoreTable.of(ModelScores.of(model, features, adaptation), len(model.mixtures))
        searches = (self._decoder.search_with(*setting) for setting in product(*self._axes))
        paths = (search.best_path(scores) for search in searches)
        return [[word.label for word in path.words()] if path else [] for path in paths]

    def best(self, errors: Array) -> tuple[float, float, int, int]:
        """The penalty and weight to use, and the errors before and after.

        A setting is judged with its neighbours, so that a lucky one does not win; of equals, the
        nearest to the present one does.
        """
        padded = np.pad(errors, 1, "edge")
        around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
        middle = np.array(self.shape) // 2
        distance = np.abs(np.indices(self.shape).T - middle).sum(axis=-1).T
        before = errors[*middle]
        cost = np.where(errors <= before, errors + around / 4 + 1e-3 * distance, np.inf)
        i, j = np.unravel_index(cost.argmin(), self.shape)
        return float(self._axes[0][i]), float(self._axes[1][j]), int(before), int(errors[i, j])

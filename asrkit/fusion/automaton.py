"""Choosing a weight for one noise level: the paper's learning automaton, and grid search."""

import numpy as np

from asrkit.arrays import Array

WEIGHTS = np.linspace(0, 1, 11)
_RESOLUTION = 100  # the paper's c
_STEPS = 3000
_TIE = 1e-3  # words


def automaton(errors: Array, rng: np.random.Generator) -> int:
    """The index into WEIGHTS that the automaton settles on, given each one's development errors.

    An action is drawn in proportion to its estimate d, and d moves by 1/c within [0, 1]. The
    paper starts every d at 0, where none can be drawn; here they start at 0.5. An action is
    rewarded if it does as well as any so far.
    """
    estimates = np.full(len(errors), _RESOLUTION // 2)
    fewest = np.inf
    for draw in rng.random(_STEPS):
        shares = np.cumsum(estimates)
        action = np.searchsorted(shares, draw * shares[-1], side="right")
        fewest = min(fewest, errors[action])
        change = 1 if errors[action] <= fewest + _TIE else -1
        estimates[action] = min(max(estimates[action] + change, 0), _RESOLUTION)
    return grid_search(-estimates)


def grid_search(errors: Array) -> int:
    """The index with the fewest errors; of several, the middle one, which is the safest."""
    best = np.flatnonzero(errors <= errors.min() + _TIE)
    return int(best[len(best) // 2])

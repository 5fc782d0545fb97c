"""Choosing a weight for one noise level: the paper's learning automaton, and grid search."""

import numpy as np

from asrkit.arrays import Array

WEIGHTS = np.linspace(0, 1, 11)
_RESOLUTION = 100  # the paper's c
STEPS = 3000
_RECORDED_EVERY = 25  # steps
_TIE = 1e-3  # words


def automaton(errors: Array, rng: np.random.Generator) -> tuple[int, Array]:
    """The index into WEIGHTS that the automaton settles on, given each one's development errors.

    An action is drawn in proportion to its estimate d, and d moves by 1/c within [0, 1]. The
    paper starts every d at 0, where none can be drawn; here they start at 0.5. An action is
    rewarded if it does as well as any so far. The second result is the probabilities on the way:
    (moments, weights).
    """
    estimates = np.full(len(errors), _RESOLUTION // 2)
    fewest, history = np.inf, [estimates / estimates.sum()]
    for step, draw in enumerate(rng.random(STEPS), 1):
        shares = np.cumsum(estimates)
        action = np.searchsorted(shares, draw * shares[-1], side="right")
        fewest = min(fewest, errors[action])
        change = 1 if errors[action] <= fewest + _TIE else -1
        estimates[action] = min(max(estimates[action] + change, 0), _RESOLUTION)
        if not step % _RECORDED_EVERY:
            history.append(estimates / estimates.sum())
    return grid_search(-estimates), np.array(history, np.float32)


def grid_search(errors: Array) -> int:
    """The index with the fewest errors; of several, the middle one, which is the safest."""
    best = np.flatnonzero(errors <= errors.min() + _TIE)
    return int(best[len(best) // 2])

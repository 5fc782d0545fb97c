"""Telling a command from noise and from other speech, against a filler model."""

import numpy as np

from asrkit.acoustic.adaptation import adapted
from asrkit.arrays import Array
from asrkit.search.paths import StatePath

NO_WORDS = -1e6
_PAUSE_WEIGHT = 1.5
_BLOCK_FRAMES = 4096


def command_score(path: StatePath, features: Array, adaptation: Array | None) -> float:
    """How much better a path's words explain the sound than fillers do, in nats a frame.

    Three ratios are added. Against the best of all states, other words show; against pauses,
    noise does; and against a flat density, whatever is unlike all that was trained on.
    """
    model = path.vocabulary.model
    if not (words := path.words()):
        return NO_WORDS
    frames = adapted(model.observations(features), adaptation)
    mixtures, every = model.state_mixture[path.states], np.arange(len(model.mixtures))
    # A model without pauses has the best of all states stand in for them.
    silent = None if model.silence is None else model.states_of([model.silence])
    pauses = every if silent is None else model.state_mixture[silent]
    parts = []
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        scores = model.gaussian_scores(frames, every, block)
        best, pause = scores.max(axis=1), scores[:, pauses].max(axis=1)
        parts.append([scores[np.arange(len(scores)), mixtures[block]], best, pause])
    own, best, pause = np.concatenate(parts, axis=1)
    spoken = np.concatenate([np.arange(start, stop) for _, start, stop in words])
    # Every state has an equal say, or one that fits could hide the others by lasting long.
    lengths = np.bincount(mixtures[spoken])
    fit = np.average(own[spoken], weights=1 / lengths[mixtures[spoken]])
    ratios = (own - best).sum() + _PAUSE_WEIGHT * (own - pause)[spoken].sum()
    return float(fit + ratios / len(spoken))

"""Telling a command from noise and from other speech, against a filler model."""

import numpy as np

from asrkit.arrays import Array
from asrkit.hmm.adaptation import adapted
from asrkit.hmm.paths import StatePath

NO_WORDS = -1000.0


def command_score(path: StatePath, features: Array, adaptation: Array | None) -> float:
    """The log-likelihood of a path's words less the filler's, in nats a frame: at most 0."""
    model = path.vocabulary.model
    if not (words := path.words()):
        return NO_WORDS
    frames = adapted(model.observations(features), adaptation)
    mixtures, every = model.state_mixture[path.states], np.arange(len(model.mixtures))
    ratios = []
    for _, start, stop in words:
        scores = model.scores(frames, every, slice(start, stop))
        ratios.append(scores[np.arange(stop - start), mixtures[start:stop]] - scores.max(axis=1))
    return float(np.concatenate(ratios).mean())

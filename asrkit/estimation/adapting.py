"""Adapting a model of an encoder's frames to a little more speech, without forgetting the rest.

Only the means of the states that are heard move. The network stays as it is, and so keeps telling
the recorded words from all others.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.estimation.encoded import Batch

_PRIOR_FRAMES = 100  # that a mean is worth; copies of one recording count in full


def adapt_to_frames(model: Model, batches: Sequence[Batch]) -> Model:
    """The model with the MAP estimates of its means."""
    assert model.projection
    means = model.mixtures.means[:, 0]
    sums, counts = _PRIOR_FRAMES * means.astype(float), np.full(len(means), _PRIOR_FRAMES)
    for frames, states in batches:
        labels = model.state_mixture[states]
        np.add.at(sums, labels, model.projection.reduced(frames))
        counts += np.bincount(labels, minlength=len(means))
    adapted = (sums / counts[:, None]).astype(means.dtype)
    return replace(model, mixtures=replace(model.mixtures, means=adapted[:, None]))

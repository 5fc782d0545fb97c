"""Adapting a lip model to a new talker from a few clips.

Only the model's first transform changes. It is moved so that the talker's frames land on the means
of the states that the sound says they belong to. Gaussians and network then serve as they are.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.acoustic.transforms import Transform
from asrkit.arrays import Array, spliced

_PAUSE_WEIGHT = 0.1
# Frames' worth of belief in the old transform: against any change, and against a remix of its
# own outputs. Both were chosen on one new talker.
_PRIOR_FRAMES, _OUTPUT_PRIOR_FRAMES = 300.0, 1000.0


class Sums(NamedTuple):
    """What least squares needs to know of some frames."""

    inputs: Array  # (inputs, inputs): the products of the spliced features and a 1
    errors: Array  # (inputs, outputs): their products with what the transform falls short by
    frames: float

    def plus(self, other: Sums) -> Sums:
        """Of both sets of frames."""
        return Sums(
            self.inputs + other.inputs, self.errors + other.errors, self.frames + other.frames
        )


def even_states(model: Model, words: Iterable[tuple[str, float, float]], frames: int) -> Array:
    """Each frame's state, from words with their first and last frames. The rest is pause: -1."""
    states = np.full(frames, -1)
    for word, start, end in words:
        own = model.states_of(model.units_of(model.lexicon[word][0]))
        span = states[max(0, round(start)) : round(end)]
        span[:] = own[np.arange(len(span)) * len(own) // max(len(span), 1)]
    return states


def sums_of(model: Model, features: Array, states: Array, trust: Array) -> Sums:
    """From a clip's features, (frames, dims), its `even_states` and its tracking confidence."""
    first, mixtures = _first(model, features.shape[1]), model.mixtures
    means = np.einsum("mg,mgd->md", mixtures.weights, mixtures.means)[model.state_mixture]
    means = means[:, : first.matrix.shape[1]]  # any deltas come after these
    targets, weights = means[states], trust.astype(float)
    if model.silence is not None:
        targets[states < 0] = means[model.states_of([model.silence])].mean(axis=0)
    weights[states < 0] *= 0 if model.silence is None else _PAUSE_WEIGHT
    inputs = np.column_stack([spliced(features, first.offsets), np.ones(len(features))])
    weighted = inputs.T * weights
    return Sums(weighted @ inputs, weighted @ (targets - first(features)), float(weights.sum()))


def for_talker(model: Model, parts: Iterable[Sums], dims: int) -> Model:
    """The model with its first transform fitted to a talker whose features have `dims` values."""
    inputs, errors, frames = reduce(Sums.plus, parts)
    first = _first(model, dims)
    old = first.matrix.astype(float)
    # The change to the matrix has a Gaussian prior, which is widest along its own columns.
    power = np.trace(inputs[:-1, :-1]) / (frames * (len(old) - 1))
    prior = np.eye(len(old)) / (_PRIOR_FRAMES * power) + old @ old.T / _OUTPUT_PRIOR_FRAMES
    prior[-1, -1] += 1
    matrix = old + np.linalg.solve(prior @ inputs + np.eye(len(old)), prior @ errors)
    moved = Transform(first.offsets, matrix.astype(np.float32))
    return replace(model, transforms=(moved, *model.transforms[1:]))


def _first(model: Model, dims: int) -> Transform:
    unchanged = Transform(np.array([0]), np.eye(dims + 1, dims, dtype=np.float32))
    return model.transforms[0] if model.transforms else unchanged

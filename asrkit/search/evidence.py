"""How like the recognised words an utterance is: what rejection and confidences go by."""

from typing import NamedTuple

import numpy as np

from asrkit.acoustic.scores import ModelScores
from asrkit.acoustic.verifier import logit
from asrkit.arrays import Array
from asrkit.search.paths import StatePath

_POINTS = 20  # for a cosine of one, so that a point is about a nat of log odds
_PART_STATES = 4  # pooled, which averages noise away and forgives a boundary that is a little off
_STRETCH_PARTS = 3  # about a short word
_SURE_SPEECH = 8.0  # nats a frame by which some state beats every pause
_FREE_FRAMES, _FRAMES_PER_POINT = 20, 12  # of speech that no word accounts for
_BLOCK_FRAMES = 2048


class Evidence(NamedTuple):
    """For a path with words. A likeness is in points, of which 20 is a perfect match."""

    likeness: float  # of the sentence
    penalty: float  # for speech outside its words
    words: Array  # (words,): the likeness of each
    shares: Array  # (words,): of each among its rivals in the search

    @property
    def score(self) -> float:
        """The measure `command_score`, before any allowance for noise."""
        return self.likeness - self.penalty

    @property
    def cues(self) -> Array:
        """What a `Calibration` weighs: (words, 3)."""
        score = np.full(len(self.words), max(self.score, 0.0))
        return np.column_stack([logit(self.shares), self.words, score])


def evidence_for(path: StatePath, scores: ModelScores, centre: Array, *, alone: bool) -> Evidence:
    """Compare the observations with the means of the states that the path gives them.

    The angle between the two, seen from `centre`, tells other words better than a likelihood does,
    since noise and new voices change their lengths more than their directions. With `alone`, the
    sentence should be all that is said.
    """
    model, words = scores.model, path.words()
    mixtures = model.state_mixture[path.states]
    used = model.mixtures.weights[mixtures, :, None]
    scale = (used * model.mixtures.variances[mixtures]).sum(axis=1).mean(axis=0) ** -0.5
    heard = (scores.observations - centre) * scale
    expected = ((used * model.mixtures.means[mixtures]).sum(axis=1) - centre) * scale
    products = [
        _products(heard[start:stop], expected[start:stop], path.nodes[start:stop])
        for _, start, stop in words
    ]
    parts = np.concatenate(products)
    width = min(_STRETCH_PARTS, len(parts))
    stretches = np.lib.stride_tricks.sliding_window_view(parts, width, axis=0).sum(axis=2)
    # One wrong word must tell on a long sentence.
    likeness = (_likeness(parts.sum(axis=0)) + _likeness(stretches).min()) / 2
    stray = _stray_frames(path, scores) if alone else 0.0
    return Evidence(
        float(likeness),
        max(0.0, stray - _FREE_FRAMES) / _FRAMES_PER_POINT,
        _likeness(np.array([x.sum(axis=0) for x in products])),
        np.array(path.confidences()),
    )


def _products(heard: Array, expected: Array, nodes: Array) -> Array:
    """For each part of a word: heard times expected, and each times itself: (parts, 3)."""
    starts = np.flatnonzero(np.diff(nodes, prepend=-1))
    count = max(1, round(len(starts) / _PART_STATES))
    parts = np.arange(count) * len(starts) // count
    # Every state has an equal say, or one that fits could hide the others by lasting long.
    lengths = np.diff(starts, append=len(nodes))[:, None]
    x, y = (np.add.reduceat(np.add.reduceat(z, starts) / lengths, parts) for z in (heard, expected))
    return np.column_stack([(x * y).sum(axis=1), (x * x).sum(axis=1), (y * y).sum(axis=1)])


def _likeness(products: Array) -> Array:
    lengths = np.sqrt(products[..., 1] * products[..., 2])
    return np.asarray(_POINTS * products[..., 0] / np.maximum(lengths, 1e-12))


def _stray_frames(path: StatePath, scores: ModelScores) -> float:
    """How many frames of the path's pauses sound like speech."""
    model = scores.model
    if model.silence is None:
        return 0.0
    pauses = model.state_mixture[model.states_of([model.silence])]
    edges = [0, *(edge for _, *span in path.words() for edge in span), len(scores)]
    total = 0.0
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        for first in range(start, stop, _BLOCK_FRAMES):
            span = slice(first, min(first + _BLOCK_FRAMES, stop))
            block = scores(np.arange(len(model.mixtures)), span)
            leads = block.max(axis=1) - block[:, pauses].max(axis=1)
            total += float(np.minimum(leads / _SURE_SPEECH, 1).sum())
    return total

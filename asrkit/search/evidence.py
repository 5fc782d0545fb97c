"""How like the recognised words an utterance is: what rejection and confidences go by."""

from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.acoustic.scores import ModelScores
from asrkit.acoustic.verifier import logit
from asrkit.arrays import Array
from asrkit.search.paths import StatePath

_POINTS = 20  # for a cosine of one, so that a point is about a nat of log odds
_PART_STATES = 4  # pooled, which averages noise away and forgives a boundary that is a little off
_STRETCH_PARTS = 3  # about a short word
# Nats a frame by which some state beats every pause. Where a model needs a phonetic view, it also
# has few states that other speech could match.
_SURE_SPEECH, _SURE_WITH_VIEW = 8.0, 3.5
_FREE_FRAMES, _FRAMES_PER_POINT = 20, 12  # of speech that no word accounts for
_LEAST_FRAMES, _BREVITY_COST = 20, 0.4  # a click can be very like a word that is said in no time
_LEAST_SCORE = -20.0  # a lower one says no more
_BLOCK_FRAMES = 2048

_Pair = tuple[Array, Array]


class Evidence(NamedTuple):
    """For a path with words. A likeness is in points, of which 20 is a perfect match."""

    likeness: float  # of the sentence
    penalty: float  # for speech outside its words, and for being too brief
    words: Array  # (words,): the likeness of each
    shares: Array  # (words,): of each among its rivals in the search

    @property
    def score(self) -> float:
        """The measure `command_score`, before any allowance for noise."""
        return self.likeness - self.penalty

    @property
    def cues(self) -> Array:
        """What a `Calibration` weighs: (words, 3)."""
        score = np.full(len(self.words), max(self.score, _LEAST_SCORE))
        return np.column_stack([logit(self.shares), self.words, score])


def compared_frames(model: Model, features: Array, observations: Array) -> list[Array]:
    """What a likeness is measured on: the observations, and any phonetic frames of the features."""
    if model.verifier is None or model.verifier.phonetic_means is None:
        return [observations]
    assert model.projection
    return [observations, model.projection.phonetic_frames(features)]


def evidence_for(path: StatePath, scores: ModelScores, features: Array, *, alone: bool) -> Evidence:
    """Compare the frames with the means of the states that the path gives them.

    A likeness adds their cosine, seen from the verifier's centre, and the path's log-likelihood
    ratio against the best of all states. The first tells most in a model of a few words, and the
    second in one that knows every phone. With `alone`, the sentence should be all that is said.
    """
    model, words = scores.model, path.words()
    mixtures = model.state_mixture[path.states]
    pairs = _heard_and_expected(scores, features, mixtures)
    shortfalls, leads = _ratios(scores, mixtures)
    totals = [_totals(pairs, shortfalls, path.nodes, slice(a, b)) for _, a, b in words]
    parts = np.concatenate(totals)
    width = min(_STRETCH_PARTS, len(parts))
    stretches = np.lib.stride_tricks.sliding_window_view(parts, width, axis=0).sum(axis=2)
    # One wrong word must tell on a long sentence.
    likeness = (_likeness(parts.sum(axis=0)) + _likeness(stretches).min()) / 2
    for _, start, stop in words:
        leads[start:stop] = 0
    sure = _SURE_SPEECH if len(pairs) == 1 else _SURE_WITH_VIEW
    stray = float(np.minimum(leads / sure, 1).sum()) if alone else 0.0
    spoken = sum(stop - start for _, start, stop in words)
    brevity = max(0, _LEAST_FRAMES - spoken) * _BREVITY_COST
    return Evidence(
        float(likeness),
        max(0.0, stray - _FREE_FRAMES) / _FRAMES_PER_POINT + brevity,
        _likeness(np.array([x.sum(axis=0) for x in totals])),
        np.array(path.confidences()),
    )


def _heard_and_expected(scores: ModelScores, features: Array, mixtures: Array) -> list[_Pair]:
    """For each kind of `compared_frames`, those and their states' means, less the centre."""
    model, dims = scores.model, scores.observations.shape[1]
    verifier = model.verifier
    assert verifier
    observations, *phonetic = compared_frames(model, features, scores.observations)
    used = model.mixtures.weights[mixtures, :, None]
    scale = (used * model.mixtures.variances[mixtures]).sum(axis=1).mean(axis=0) ** -0.5
    means, centre = (used * model.mixtures.means[mixtures]).sum(axis=1), verifier.centre[:dims]
    pairs = [((observations - centre) * scale, (means - centre) * scale)]
    if verifier.phonetic_means is not None:
        centre = verifier.centre[dims:]
        pairs.append((phonetic[0] - centre, verifier.phonetic_means[mixtures] - centre))
    return pairs


def _ratios(scores: ModelScores, mixtures: Array) -> tuple[Array, Array]:
    """In each frame, how far the best of all states lies over the path's, and over a pause."""
    model, every = scores.model, np.arange(len(scores.model.mixtures))
    silent = None if model.silence is None else model.states_of([model.silence])
    pauses = every if silent is None else model.state_mixture[silent]
    shortfalls, leads = np.empty((2, len(scores)))
    for start in range(0, len(scores), _BLOCK_FRAMES):
        span = slice(start, start + _BLOCK_FRAMES)
        block = scores(every, span)
        best = block.max(axis=1)
        shortfalls[span] = best - block[np.arange(len(block)), mixtures[span]]
        leads[span] = best - block[:, pauses].max(axis=1)
    return shortfalls, leads


def _totals(pairs: list[_Pair], shortfalls: Array, nodes: Array, word: slice) -> Array:
    """A row for each part of a word: three products for each pair's cosine, shortfall, frames."""
    starts = np.flatnonzero(np.diff(nodes[word], prepend=-1))
    count = max(1, round(len(starts) / _PART_STATES))
    parts = np.arange(count) * len(starts) // count
    # Every state has an equal say, or one that fits could hide the others by lasting long.
    lengths = np.diff(starts, append=word.stop - word.start)
    products = []
    for pair in pairs:
        x, y = (
            np.add.reduceat(np.add.reduceat(z[word], starts) / lengths[:, None], parts)
            for z in pair
        )
        products += [(a * b).sum(axis=1) for a, b in ((x, y), (x, x), (y, y))]
    sums = np.add.reduceat(shortfalls[word], starts[parts]), np.add.reduceat(lengths, parts)
    return np.column_stack([*products, *sums])


def _likeness(totals: Array) -> Array:
    product, heard, expected = (totals[..., i:-2:3] for i in range(3))
    cosines = product / np.maximum(np.sqrt(heard * expected), 1e-12)
    return np.asarray(_POINTS * cosines.mean(axis=-1) - totals[..., -2] / totals[..., -1])

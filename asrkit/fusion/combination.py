"""Both streams' best sentences, each scored by both models."""

from dataclasses import dataclass

import numpy as np

from asrkit.arrays import Array
from asrkit.hmm.trellis import Sentence, Trellis
from asrkit.text import word_key

_IMPOSSIBLE = -1e30  # finite, so that a weight of zero still silences a stream
_NEAR_TIE = 8.0  # nats


@dataclass(frozen=True)
class Reading:
    """One stream's view of an utterance."""

    trellis: Trellis
    best: dict[Sentence, float]
    ratio: float  # the best sentence against the best state in each frame, in nats per frame
    confidence: float  # the share of the frames that count, from 0 to 1

    @classmethod
    def of(cls, trellis: Trellis, count: int, trust: Array) -> "Reading | None":
        """With its `count` best sentences; None if it has none. `trust` has shape (frames,)."""
        if not trust.any() or not (best := trellis.best(count)):
            return None
        return cls(trellis, best, -trellis.shortfall / float(trust.sum()), float(trust.mean()))


@dataclass(frozen=True)
class Candidates:
    """The union of the streams' lists."""

    sentences: list[Sentence]
    scores: Array  # (2, sentences): by the audio, and by the video; zeros for an absent stream

    @classmethod
    def of(cls, audio: Reading | None, video: Reading | None) -> "Candidates":
        """Rescore each stream's sentences with the other's model."""
        listed = [s for reading in (video, audio) if reading for s in reading.best]
        sentences = list({tuple(map(word_key, s)): s for s in listed}.values())
        scores = [
            [reading.trellis.score(s) if reading else 0.0 for s in sentences]
            for reading in (audio, video)
        ]
        return cls(sentences, np.maximum(scores, _IMPOSSIBLE))

    def combined(self, weights: Array | float) -> Array:
        """(1 - weight) * audio + weight * video, for each weight and sentence."""
        weight = np.asarray(weights)[..., None]
        return np.asarray((1 - weight) * self.scores[0] + weight * self.scores[1])

    def chances(self, weights: Array) -> Array:
        """Each sentence's share of the win at each weight: (weights, sentences).

        Sharing near ties makes the errors change smoothly with the weight, so that a small
        development set is enough to find the best one.
        """
        scores = self.combined(weights)
        shares = np.exp((scores - scores.max(axis=1, keepdims=True)) / _NEAR_TIE)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

"""Both streams' best sentences, each scored by both models."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrkit.arrays import Array
from asrkit.search.trellis import Sentence, Trellis
from asrkit.text import word_key

_IMPOSSIBLE = -1e9  # finite, so that a weight of zero still silences a stream
_WORST_SHARE = 0.2
_CASTING_VOTE = 1e-6
_RIVALS = 9
_NEAR_TIE = 8.0  # nats


@dataclass(frozen=True)
class Reading:
    """One stream's view of an utterance."""

    trellis: Trellis
    best: dict[Sentence, float]
    # How well the stream is doing, in nats. The ratios are of the best path to the best state.
    worst_ratio: float  # in the worst frames, since noise that comes and goes spoils only some
    word_ratio: float  # in the frames of words
    margin: float  # of the best sentence over the next ones

    @classmethod
    def of(cls, trellis: Trellis, count: int, trust: Array) -> "Reading | None":
        """With its `count` best sentences; None if it has none. `trust` has shape (frames,)."""
        counted = trust > 0
        if not counted.any() or not (best := trellis.best(max(count, 1 + _RIVALS))):
            return None
        ratios, in_words = trellis.ratios[counted] / trust[counted], trellis.in_words[counted]
        worst = float(np.sort(ratios)[: math.ceil(_WORST_SHARE * len(ratios))].mean())
        spoken = float(ratios[in_words].mean()) if in_words.any() else worst
        top, *rivals = islice(best.values(), 1 + _RIVALS)
        margin = top - float(np.mean(rivals or [top]))
        return cls(trellis, dict(islice(best.items(), count)), worst, spoken, margin)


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
        # Where the mouth was hidden the lips tie, and the audio must have the casting vote.
        weight = np.minimum(weights, 1 - _CASTING_VOTE)[..., None]
        return np.asarray((1 - weight) * self.scores[0] + weight * self.scores[1])

    def chances(self, weights: Array) -> Array:
        """Each sentence's share of the win at each weight: (weights, sentences).

        Sharing near ties makes the errors change smoothly with the weight, so that a small
        development set is enough to find the best one.
        """
        scores = self.combined(weights)
        shares = np.exp((scores - scores.max(axis=1, keepdims=True)) / _NEAR_TIE)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def confidences(self, weight: float, sentence: Sentence) -> list[float]:
        """For each of a sentence's words, the summed chances of the sentences that agree on it."""
        keys, agreed = list(map(word_key, sentence)), np.zeros(len(sentence))
        for other, chance in zip(self.sentences, self.chances(np.array([weight]))[0], strict=True):
            if chance > 1e-3:
                edits = Levenshtein.editops(keys, list(map(word_key, other)))
                for block in edits.as_matching_blocks():
                    agreed[block.a : block.a + block.size] += chance
        return list(np.minimum(agreed, 1))

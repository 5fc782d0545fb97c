"""Both streams' best sentences, each scored by both models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrkit.arrays import Array
from asrkit.fusion.reading import Reading
from asrkit.search.trellis import Sentence
from asrkit.text import word_key

_IMPOSSIBLE = -1e9  # finite, so that a weight of zero still silences a stream
_CASTING_VOTE = 1e-6
_NEAR_TIE = 8.0  # nats
_LEAST_CHANCE = 1e-4


@dataclass(frozen=True)
class Candidates:
    """The union of the streams' lists."""

    sentences: list[Sentence]
    scores: Array  # (2, sentences): by the audio, and by the video; zeros for an absent stream

    @classmethod
    def of(
        cls, audio: Reading | None, video: Reading | None, *, in_step: bool = False
    ) -> Candidates:
        """Rescore each stream's sentences with the other's model.

        `in_step`, the audio is scored with each word where the video has it.
        """
        listed = [s for reading in (video, audio) if reading for s in reading.best]
        sentences = list({tuple(map(word_key, s)): s for s in listed}.values())
        seen = [video.score(s) if video else 0.0 for s in sentences]
        if audio and video and in_step:
            paths = (audio.path_timed_by(video, s) for s in sentences)
            heard = [path.score if path else _IMPOSSIBLE for path in paths]
        else:
            heard = [audio.score(s) if audio else 0.0 for s in sentences]
        return cls(sentences, np.maximum([heard, seen], _IMPOSSIBLE))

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

    def ranked(self, weight: float) -> dict[Sentence, float]:
        """The sentences with their combined scores, best first."""
        scores = self.combined(weight)
        return {self.sentences[i]: scores[i] for i in np.argsort(-scores, kind="stable")}

    def shares(self, weight: float, sentence: Sentence) -> Array:
        """For each of a sentence's words, the summed chances of the sentences that agree on it."""
        agreed = np.zeros(len(sentence))
        for other, chance in zip(self.sentences, self.chances(np.array([weight]))[0], strict=True):
            if chance > _LEAST_CHANCE:
                agreed += chance * agreement(sentence, other)
        return np.minimum(agreed, 1)


def agreement(sentence: Sequence[str], other: Sequence[str]) -> Array:
    """Whether each of a sentence's words is in the other too, once the two are aligned."""
    agreed = np.zeros(len(sentence), bool)
    edits = Levenshtein.editops(*(list(map(word_key, words)) for words in (sentence, other)))
    for block in edits.as_matching_blocks():
        agreed[block.a : block.a + block.size] = True
    return agreed

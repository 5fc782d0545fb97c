"""What a model has learned for judging its own answers."""

from dataclasses import dataclass, field

import numpy as np

from asrkit.arrays import Array

_LEAST_PROBABILITY = 1e-4
_NOISY_AND_CLEAN = (15, 30)  # dB of contrast


def logit(probability: Array | float) -> Array:
    """The log odds, kept finite."""
    held = np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.asarray(np.log(held / (1 - held)))


def logistic(weights: Array, cues: Array) -> Array:
    """Probabilities from cues, (..., n), and weights, (n + 1,), whose last is the bias."""
    return np.asarray(0.5 + 0.5 * np.tanh((cues @ weights[:-1] + weights[-1]) / 2))


@dataclass(frozen=True)
class Calibration:
    """Logistic curves, from evidence to the probability of being right."""

    word: Array  # weights of a word's cues
    sentence: Array  # (2,): of the log odds that all its words are right, were they independent
    # (2,): of `command_score`, for the probability that the sound is a command at all. Without
    # these the word's weights allow for other sound.
    command: Array | None = None

    def __call__(self, cues: Array, score: float = 0.0) -> tuple[Array, float]:
        """Each word's probability and the sentence's, from cues of shape (words, n)."""
        words = logistic(self.word, cues)
        whole = logistic(self.sentence, logit(words.prod())[None])
        sentence = min(whole, words.min()) if len(words) > 1 else words[0]
        is_command = 1.0 if self.command is None else logistic(self.command, np.array([score]))
        return words * is_command, float(sentence * is_command)


@dataclass(frozen=True)
class Verifier:
    """The origin from which likeness to the states is measured, and what a likeness is worth."""

    centre: Array  # the mean observation of speech at large, and then any mean phonetic frame
    calibrations: dict[str, Calibration] = field(default_factory=dict)  # by the decoder's task
    allowance: float = 0.0  # points added to a score in noise, where all likenesses are lower
    phonetic_means: Array | None = None  # (tied states, dims) of the projection's phonetic frames

    def allowance_at(self, contrast: float) -> float:
        """What is added for a recording whose loudest moment is that many dB over its noise."""
        return float(np.interp(contrast, _NOISY_AND_CLEAN, (self.allowance, 0)))

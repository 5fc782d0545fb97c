"""From the combined scores to the probability that each word is right."""

from collections.abc import Sequence

import numpy as np

from asrkit.acoustic.verifier import Calibration, logit
from asrkit.arrays import Array
from asrkit.estimation.verification import calibration_of
from asrkit.fusion.combination import Candidates, agreement
from asrkit.fusion.policy import Cues, Policy
from asrkit.search.trellis import Sentence

_WORD, _SENTENCE = "word_calibration", "sentence_calibration"
_LEAST_ANSWERS = 10


def calibrated(policy: Policy, trials: Sequence[tuple[Cues, Candidates, list[str]]]) -> Policy:
    """The policy with what its answers to some utterances, whose words are given, show."""
    answers = []
    for cues, candidates, said in trials:
        weight = policy.choose(cues).video_weight
        if words := next(iter(candidates.ranked(weight))):
            right = agreement(words, said)
            is_right = bool(right.all()) and len(words) == len(said)
            answers.append((_word_cues(cues, candidates, weight, words), right, is_right))
    if len(answers) < _LEAST_ANSWERS:
        return policy
    fitted = calibration_of(answers, np.ones(len(answers)))
    return Policy(policy.method, policy.arrays | {_WORD: fitted.word, _SENTENCE: fitted.sentence})


def is_calibrated(policy: Policy) -> bool:
    """Whether it can give probabilities."""
    return _WORD in policy.arrays


def probabilities(
    policy: Policy, cues: Cues, candidates: Candidates, weight: float, words: Sentence
) -> tuple[Array, float]:
    """That each of the words is right, and that all are."""
    calibration = Calibration(policy.arrays[_WORD], policy.arrays[_SENTENCE])
    return calibration(_word_cues(cues, candidates, weight, words))


def _word_cues(cues: Cues, candidates: Candidates, weight: float, words: Sentence) -> Array:
    """A word's share among its rivals, and how well each stream fits, as far as it has a say."""
    fits = [(1 - weight) * cues.likeness, weight * cues.video_likeness, weight]
    return np.column_stack(
        [logit(candidates.shares(weight, words)), np.tile(fits, (len(words), 1))]
    )

"""From a system's answers on speech that it was not trained on, its confidences and threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.verifier import Calibration, logistic, logit
from asrkit.arrays import Array
from asrkit.search.evidence import Evidence

_ACCEPTED = 6  # per cent of other speech, which the threshold lets through at most
_NEAR_WORDS = 0.85  # of the commands' median score: words that only resemble one end about here
_LOUD_NOISE = 0.4  # of the same: bursts of noise end about here, even if other speech scores less
_MOST_ALLOWANCE = 2.0  # points; noise at 10 dB lowers the poorer commands by about this much
# The log odds that a sound is a command, as found for English and Arabic words among others.
_ODDS_PER_POINT, _EVEN_ODDS = 1.1, -2.4  # the second is in points from the threshold
_MISSED, _MOST_MISSED = 10, 20  # per cent of the commands: what it may cost, and what it never does
_LEAST_TRIALS = 10
_FEW_AND_AMPLE = (25, 100)  # commands


class Trial(NamedTuple):
    """An answer with words, and which of them were right."""

    evidence: Evidence
    right: Array  # (words,)
    is_right: bool  # the whole sentence


def fit_calibration(groups: Sequence[tuple[float, Sequence[Trial]]]) -> Calibration:
    """From kinds of trial, each with the share of all sound that it is expected to have in use."""
    trials = [trial for _, group in groups for trial in group]
    weights = np.array([share / len(group) for share, group in groups for _ in group])
    return calibration_of([(x.evidence.cues, x.right, x.is_right) for x in trials], weights)


def calibration_of(answers: Sequence[tuple[Array, Array, bool]], weights: Array) -> Calibration:
    """From each answer's cues, (words, n), which words were right, and whether all of it was."""
    cues, right, is_right = zip(*answers, strict=True)
    word = _fit(np.concatenate(cues), np.concatenate(right), weights.repeat(list(map(len, cues))))
    jointly = logit(np.array([[logistic(word, x).prod()] for x in cues]))
    return Calibration(word, _fit(jointly, np.array(is_right), weights))


def _fit(cues: Array, right: Array, weights: Array) -> Array:
    """Logistic regression with Platt's targets, which leave doubt where nothing was wrong."""
    from sklearn.linear_model import LogisticRegression

    targets = np.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))
    mean, scale = cues.mean(axis=0), cues.std(axis=0) + 1e-3
    fitted = LogisticRegression().fit(
        np.tile((cues - mean) / scale, (2, 1)),
        np.repeat([1, 0], len(cues)),
        np.concatenate([targets * weights, (1 - targets) * weights]) / weights.mean(),
    )
    slopes = fitted.coef_[0] / scale
    return np.append(slopes, fitted.intercept_[0] - mean @ slopes)


def command_curve(threshold: float) -> Array:
    """The `command` of a `Calibration`, for likenesses that have a phonetic view.

    It is not fitted, since a user's recordings have no words that only resemble a command.
    """
    return np.array([_ODDS_PER_POINT, -_ODDS_PER_POINT * (threshold + _EVEN_ODDS)])


def choose_thresholds(
    commands: Sequence[float], others: Sequence[Sequence[float]], *, new_voices: bool
) -> tuple[float, float]:
    """For noisy sound and for clean, from commands' scores and each kind of other speech's.

    Pieces of other speech give the first. Clean words that resemble a command score higher than
    they do, so the second is raised as far as the commands of new voices leave room.
    """
    floors = [np.percentile(x, 100 - _ACCEPTED) for x in others if len(x) >= _LEAST_TRIALS]
    noisy, ranked = float(max(floors, default=0.0)), np.sort(commands)
    if len(ranked) < _LEAST_TRIALS:
        return noisy, noisy
    if new_voices:
        noisy = max(noisy, _LOUD_NOISE * float(np.median(ranked)))
    noisy = min(noisy, float(ranked[_MOST_MISSED * len(ranked) // 100]))
    highest = min(np.percentile(ranked, _MISSED), _NEAR_WORDS * np.median(ranked))
    # A few commands say little of the worst ones.
    trust = np.interp(len(ranked), _FEW_AND_AMPLE, (0, 1)) if new_voices else 0
    clean = noisy + float(trust * max(0, highest - noisy))
    return max(noisy, clean - _MOST_ALLOWANCE), clean

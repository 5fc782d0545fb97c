"""Policies: from blind cues about an utterance to the video's weight."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.fusion.automaton import STEPS, WEIGHTS, automaton, grid_search
from asrkit.fusion.reliability import csmaf_snr, imm_snr, percentile_snr

SNR_ESTIMATORS: dict[str, Callable[[Array, float], float]] = {
    "automaton": percentile_snr,
    "grid": percentile_snr,
    "imm": imm_snr,
    "csmaf": csmaf_snr,
    "nn": percentile_snr,
}
_QUANTILES = np.linspace(0, 1, 101)
_LEVEL_REACH = 0.08  # of the range of reliability
# Misfits that part the video's states. Past the last the lips have no say at all, whatever the
# development data shows: it has no strangers, whose lips can be read confidently and wrongly.
_STATE_EDGES = (2.0, 3.5, 5.0)
_STATE_BELIEFS = (0.5, 0.15)  # what the scores of doubtful lips are worth if there are no examples
_LEAST_EXAMPLES = 10  # videos in a doubtful state, to learn its weights from
_LEAST_SPREAD = 0.04  # of the usual likeness; a tiny development set may show next to none
_ANY_MODEL = (1.0, 0.06)  # the usual likeness and its spread, for a policy that has not stored them
_NOISY_SNR = 10  # dB, as estimated
_FITTING = 0.9  # the likeness of a stream that can be trusted to find the times of words
_HIDDEN_UNITS = 16


class Cues(NamedTuple):
    """What is known of an utterance without its transcript or its true SNR."""

    snr: float  # dB, by the method's estimator
    worst_ratio: float  # these four are the audio's, as in `reading.Reading`
    word_ratio: float
    margin: float
    likeness: float
    video_ratio: float  # the video's worst ratio
    video_likeness: float

    @property
    def needs_video_times(self) -> bool:
        """Whether the lips can tell when each word is said, and the audio cannot."""
        return self.likeness < _FITTING <= self.video_likeness


_AUDIO_CUES = Cues._fields.index("video_ratio")
_RANKED = [Cues._fields.index(name) for name in ("snr", "likeness")]


class Distrust(IntEnum):
    """Why a stream had little say or none: the measure `distrust`."""

    NONE, NO_VIDEO, NO_SOUND, STRANGE_LIPS, DOUBTFUL_LIPS, NOISY_SOUND, UNFAMILIAR_SOUND = range(7)

    @property
    def reason(self) -> str:
        """In words."""
        return (
            "both streams are trusted",
            "it has no usable video, so the audio decides",
            "it has no usable sound, so the lips decide",
            "its lips are unlike those that the model was trained on, so the audio decides",
            "its lips fit their model worse than usual, so they have less say",
            "its sound is noisy, so the lips have more say",
            "its sound fits its model badly, so the lips have more say",
        )[self]


class Choice(NamedTuple):
    """The video's weight for an utterance, and the grounds for it. NaN is unknown."""

    video_weight: float
    distrust: Distrust = Distrust.NONE
    audio_reliability: float = math.nan  # its rank among the development data, from 0 to 1
    video_misfit: float = math.nan  # spreads by which its likeness falls short of the usual


class Trials(NamedTuple):
    """Development utterances, each paired with one video."""

    cues: Array  # (trials, len(Cues))
    errors: Array  # (trials, len(WEIGHTS)): words
    spoiled: Array  # (trials,): whether the video was spoiled on purpose


@dataclass(frozen=True)
class Policy:
    """A method and the arrays that it learned."""

    method: str
    arrays: dict[str, Array]

    @property
    def is_synchronous(self) -> bool:
        """Whether it was trained on audio that takes the video's word times when it needs them."""
        return "synchronous" in self.arrays

    def as_synchronous(self) -> Policy:
        """The same weights, marked so."""
        return Policy(self.method, self.arrays | {"synchronous": np.ones(1, np.int8)})

    def choose(self, cues: Cues) -> Choice:
        """The weight for the audio's level of reliability and the video's state."""
        arrays, reliability = self.arrays, math.nan
        misfit = float(_misfit(arrays, cues.video_likeness))
        state = int(np.searchsorted(_STATE_EDGES, misfit))
        if self.method == "nn":
            hidden = np.tanh(np.append(cues[: len(arrays["hidden"]) - 1], 1) @ arrays["hidden"])
            usual = WEIGHTS[np.argmin(np.append(hidden, 1) @ arrays["output"])]
            by_state = [usual, *_faded(usual)]
        else:
            reliability = float(_reliability(arrays, np.array([cues]))[0])
            level = np.searchsorted(arrays["edges"], reliability)
            doubtful = arrays.get("doubtful_weights", _faded(arrays["weights"]))
            by_state = [arrays["weights"][level], *doubtful[:, level]]
        weight, distrust = float([*by_state, 0][state]), Distrust.NONE
        if state == len(_STATE_EDGES):
            distrust = Distrust.STRANGE_LIPS
        elif weight < by_state[0]:
            distrust = Distrust.DOUBTFUL_LIPS
        elif weight > 0.5 or (weight and cues.needs_video_times):
            distrust = Distrust.NOISY_SOUND if cues.snr < _NOISY_SNR else Distrust.UNFAMILIAR_SOUND
        return Choice(weight, distrust, reliability, misfit)


def train_policy(method: str, trials: Trials, *, levels: int, caution: float, seed: int) -> Policy:
    """Learn the weights. `caution` is the words charged for trusting the audio alone."""
    cues, errors, spoiled = trials
    likeness = cues[:, -1] if spoiled.all() else cues[~spoiled, -1]
    usual = np.median(likeness)
    deviation = 1.4826 * np.median(np.abs(likeness - usual))  # scaled to a Gaussian's
    spread = max(deviation, _LEAST_SPREAD * abs(usual), 1e-3)
    arrays = {"video_likeness": np.array([usual, spread])}
    states = np.searchsorted(_STATE_EDGES, _misfit(arrays, cues[:, -1]))
    if method == "nn":
        familiar = states == 0
        network = _train_network(cues[familiar, :_AUDIO_CUES], errors[familiar], seed)
        return Policy(method, arrays | network)

    # The Kalman trackers are judged by their SNR alone.
    arrays["cues"] = np.array(_RANKED[:1] if method in ("imm", "csmaf") else _RANKED)
    arrays["quantiles"] = np.quantile(cues[:, arrays["cues"]], _QUANTILES, axis=0)
    arrays["edges"] = np.arange(1, levels) / levels
    reliability, rng = _reliability(arrays, cues), np.random.default_rng(seed)

    def learned(state: int, caution: float) -> Array:
        """The weight at each level."""
        own, middles = states == state, (np.arange(levels) + 0.5) / levels
        # A level also learns from the utterances of its neighbours, the less the farther they lie.
        nearness = -(((middles[:, None] - reliability[own]) / _LEVEL_REACH) ** 2) / 2
        totals = np.exp(nearness - nearness.max(axis=1, keepdims=True)) @ (
            errors[own] + caution * (1 - WEIGHTS)
        )
        chosen = list(map(grid_search, totals))
        if method == "automaton":
            chosen, histories = map(list, zip(*(automaton(x, rng) for x in totals), strict=True))
            if not state:
                arrays.update(probabilities=np.array(histories), steps=np.array(STEPS))
        # Worse audio never earns a greater say than better audio.
        return np.asarray(np.maximum.accumulate(WEIGHTS[chosen][::-1])[::-1])

    table = [weights := learned(0, caution), *_faded(weights)]
    for state in range(1, len(table)):
        if len(np.unique(cues[states == state, -1])) >= _LEAST_EXAMPLES:
            table[state] = learned(state, 0)  # these lips are not the safer stream
    doubtful = np.minimum.accumulate(table)[1:]  # nor do worse lips earn a greater say
    return Policy(method, arrays | {"weights": weights, "doubtful_weights": doubtful})


def _misfit(arrays: dict[str, Array], likeness: Array | float) -> Array:
    usual, spread = arrays.get("video_likeness", _ANY_MODEL)
    return np.asarray((usual - likeness) / spread)


def _faded(weights: Array) -> Array:
    """For each doubtful state, the weights as if the video's scores were scaled down."""
    scaled = np.multiply.outer(_STATE_BELIEFS, weights)
    return np.asarray(scaled / (scaled + 1 - weights))


def _reliability(arrays: dict[str, Array], cues: Array) -> Array:
    """The lowest of an utterance's ranks by each cue among the development data, from 0 to 1.

    Each cue has a blind spot (the SNR takes a crying baby for speech), so the gloomiest counts.
    """
    quantiles = arrays["quantiles"].T
    ranked = cues.T[arrays.get("cues", slice(len(quantiles)))]  # an older policy ranks the first
    ranks = [np.interp(x, known, _QUANTILES) for x, known in zip(ranked, quantiles, strict=True)]
    return np.asarray(np.min(ranks, axis=0))


def _train_network(cues: Array, errors: Array, seed: int) -> dict[str, Array]:
    """A network that predicts how many errors each weight adds to those of the best one."""
    from sklearn.neural_network import MLPRegressor

    mean, scale = cues.mean(axis=0), cues.std(axis=0) + 1e-6
    network = MLPRegressor(
        hidden_layer_sizes=(_HIDDEN_UNITS,),
        activation="tanh",
        solver="sgd",
        learning_rate="adaptive",
        learning_rate_init=0.05,
        max_iter=5000,
        random_state=seed,
    ).fit((cues - mean) / scale, np.log1p(errors - errors.min(axis=1, keepdims=True)))
    (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
    first = first / scale[:, None]
    return {
        "hidden": np.vstack([first, first_bias - mean @ first]),
        "output": np.vstack([second, second_bias]),
    }

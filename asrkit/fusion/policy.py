"""Policies: from blind cues about an utterance to the video's weight."""

from collections.abc import Callable
from dataclasses import dataclass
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
_DOUBTED, _DISBELIEVED = 4.0, 8.0  # spreads by which the video's ratio falls short of the usual
_LEVEL_REACH = 0.08  # of the range of reliability
_LEAST_BELIEF = 0.01
_HIDDEN_UNITS = 16


class Cues(NamedTuple):
    """What is known of an utterance without its transcript or its true SNR."""

    snr: float  # dB, by the method's estimator
    worst_ratio: float  # these three are the audio's, as in `combination.Reading`
    word_ratio: float
    margin: float
    video_ratio: float  # the video's worst ratio


@dataclass(frozen=True)
class Policy:
    """A method and the arrays that it learned."""

    method: str
    arrays: dict[str, Array]

    def weight(self, cues: Cues) -> float:
        """The video's weight. It fades where the lips fit the model far worse than usual."""
        usual, spread = self.arrays["video_ratio"]
        belief = np.interp(
            (usual - cues.video_ratio) / spread, [_DOUBTED, _DISBELIEVED], [1, _LEAST_BELIEF]
        )
        if self.method == "nn":
            hidden = np.tanh(np.append(cues[:-1], 1) @ self.arrays["hidden"])
            chosen = WEIGHTS[np.argmin(np.append(hidden, 1) @ self.arrays["output"])]
        else:
            reliability = _reliability(self.arrays["quantiles"], np.array([cues]))[0]
            chosen = self.arrays["weights"][np.searchsorted(self.arrays["edges"], reliability)]
        # As if the video's scores were scaled: doubtful lips still beat sound that is useless.
        return float(belief * chosen / (belief * chosen + 1 - chosen))


def train_policy(
    method: str, cues: Array, errors: Array, *, levels: int, caution: float, seed: int
) -> Policy:
    """Learn from development utterances' `Cues`, (utterances, 5), and errors at each of WEIGHTS.

    `caution` is the words charged for trusting the audio alone.
    """
    usual = np.median(cues[:, -1])
    # The median deviation, scaled to a Gaussian's; a tiny development set may show next to none.
    spread = max(1.4826 * np.median(np.abs(cues[:, -1] - usual)), 0.1 * abs(usual), 1e-3)
    arrays = {"video_ratio": np.array([usual, spread])}
    if method == "nn":
        return Policy(method, arrays | _train_network(cues[:, :-1], errors, seed))

    errors = errors + caution * (1 - WEIGHTS)
    # The Kalman trackers are judged by their SNR alone.
    quantiles = np.quantile(cues[:, : 1 if method in ("imm", "csmaf") else -1], _QUANTILES, axis=0)
    reliability = _reliability(quantiles, cues)
    edges, middles = np.arange(1, levels) / levels, (np.arange(levels) + 0.5) / levels
    # A level also learns from the utterances of its neighbours, the less the farther they lie.
    nearness = -(((middles[:, None] - reliability) / _LEVEL_REACH) ** 2) / 2
    totals = np.exp(nearness - nearness.max(axis=1, keepdims=True)) @ errors
    rng = np.random.default_rng(seed)
    chosen = list(map(grid_search, totals))
    if method == "automaton":
        chosen, histories = map(list, zip(*(automaton(x, rng) for x in totals), strict=True))
        arrays |= {"probabilities": np.array(histories), "steps": np.array(STEPS)}
    # Worse audio never earns a greater say than better audio.
    weights = np.maximum.accumulate(WEIGHTS[chosen][::-1])[::-1]
    return Policy(method, arrays | {"quantiles": quantiles, "edges": edges, "weights": weights})


def _reliability(quantiles: Array, cues: Array) -> Array:
    """The lowest of an utterance's ranks by each cue among the development data, from 0 to 1.

    Each cue has a blind spot (the SNR takes a crying baby for speech), so the gloomiest counts.
    """
    ranks = [
        np.interp(cue, known, _QUANTILES) for cue, known in zip(cues.T, quantiles.T, strict=False)
    ]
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

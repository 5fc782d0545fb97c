"""How like a model's states some frames are, on a scale that is the same for any model."""

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.arrays import Array


class Likeness:
    """The cosine between frames and their states' means, over what the model expects it to be.

    Speech like the training data gives about 1, and frames that have nothing to do with their
    states give 0. A likelihood cannot tell this: a strange face moves little along the directions
    that the model has learned, and so lies near the middle of every state.
    """

    def __init__(self, model: Model) -> None:
        mixtures, self._centre = model.mixtures, model.scorer.centre
        weights = mixtures.weights[:, :, None]
        means = (weights * mixtures.means).sum(axis=1)
        spreads = mixtures.variances + (mixtures.means - means[:, None]) ** 2
        variances = (weights * spreads).sum(axis=1)
        self._scale = variances.mean(axis=0) ** -0.5
        self._means = ((means - self._centre) * self._scale)[model.state_mixture]
        self._scatter = (variances @ self._scale**2)[model.state_mixture]

    def __call__(self, observations: Array, states: Array) -> float:
        """For (frames, dims) and the state of each frame."""
        seen, expected = (observations - self._centre) * self._scale, self._means[states]
        power = np.square(expected).sum()
        cosine = (seen * expected).sum() / np.sqrt(np.square(seen).sum() * power + 1e-12)
        return float(cosine * np.sqrt(1 + self._scatter[states].sum() / (power + 1e-12)))

"""A network that estimates the speech's share of each cell's power."""

import math
from dataclasses import dataclass

import numpy as np

from asrkit.arrays import Array, fingerprint, spliced
from asrkit.frontend.perceptron import Perceptron
from asrkit.frontend.prior import speech_level

OFFSETS = np.array([-14, -9, -6, -4, -2, -1, 0, 1, 2, 4, 6, 9, 14])
LEAST_SHARE = 0.003
_QUANTILES = np.array([0.03, 0.15, 0.35, 0.7, 0.95])
_SEGMENT_FRAMES = 800  # the bands' statistics are taken afresh this often
_INPUT_SCALE, _TARGET_SCALE = 0.5, 0.5  # bring both near unit size
_TYPICAL_LEVEL = -6.0  # nats of a cell under the speech level


@dataclass(frozen=True)
class MaskNetwork:
    """Maps `mask_inputs` to `mask_targets`."""

    network: Perceptron

    @property
    def fingerprint(self) -> str:
        """A short name that tells this network from others."""
        return fingerprint(self.network.layers[-1])

    def check(self, bands: int) -> None:
        """Raise ValueError unless the layers fit together and suit that many bands."""
        probe = np.zeros((1, bands), np.float32)
        if (mask := self(probe)).shape != probe.shape or not np.isfinite(mask).all():
            raise ValueError("its layers do not give a mask")

    def __call__(self, logmel: Array) -> Array:
        """A soft mask, from LEAST_SHARE to 1, with the log-mel's shape: (frames, bands)."""
        parts = [self.network(mask_inputs(logmel, rows)) for rows in segments(len(logmel))]
        shares = np.exp(np.minimum(np.concatenate(parts), 0) / _TARGET_SCALE)
        return np.asarray(np.maximum(shares, LEAST_SHARE))


def segments(frames: int) -> list[Array]:
    """The frames of each stretch that has its own statistics."""
    return np.array_split(np.arange(frames), math.ceil(frames / _SEGMENT_FRAMES))


def mask_inputs(logmel: Array, segment: Array, chosen: Array | None = None) -> Array:
    """A segment's frames, or the `chosen` of them, each with its neighbours and band quantiles.

    Everything is relative to the segment's own levels, so the recording's gain does not matter.
    """
    own = logmel[segment[0] : segment[-1] + 1]
    centre = own.mean(axis=0)
    quantiles = np.sort(own, axis=0)[np.round(_QUANTILES * (len(own) - 1)).astype(int)]
    summary = np.append(quantiles - centre, centre - (speech_level(own) + _TYPICAL_LEVEL))
    context = spliced(logmel, OFFSETS, segment if chosen is None else chosen)
    context -= np.tile(centre, len(OFFSETS))
    inputs = np.hstack([context, np.broadcast_to(summary, (len(context), len(summary)))])
    inputs *= _INPUT_SCALE
    return inputs


def mask_targets(noisy: Array, clean: Array) -> Array:
    """The scaled log of the gain that would restore each cell, from both log-mels."""
    return np.asarray(np.clip(clean - noisy, math.log(LEAST_SHARE), 0) * np.float32(_TARGET_SCALE))


def apply_gain(logmel: Array, mask: Array) -> Array:
    """The log-mel with each cell's power multiplied by its mask."""
    return np.asarray(logmel + np.log(np.maximum(mask, LEAST_SHARE)))

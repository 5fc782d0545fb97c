"""Telling speech from pauses before there is any model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from asrkit.arrays import Array, true_runs

_SPEECH_THRESHOLD = 0.35  # of the way from an utterance's quiet frames to its loud ones
_MIN_PAUSE_SECONDS = 0.15  # shorter gaps are taken for stop closures


@dataclass(frozen=True)
class Endpointer:
    """Finds the frames whose level stands out."""

    level: Callable[[Array], Array]  # from (frames, dims) to a log energy, or the like
    frame_rate: float

    def __call__(self, features: Array) -> Array:
        """Whether each frame is speech."""
        level = self.level(features)
        quiet, loud = np.sort(level)[[len(level) // 20, -1 - len(level) // 20]]
        speech = np.asarray(level >= quiet + _SPEECH_THRESHOLD * (loud - quiet))
        shortest = self.frame_rate * _MIN_PAUSE_SECONDS
        for start, stop in true_runs(~speech).tolist():
            if start > 0 and stop < len(speech) and stop - start < shortest:
                speech[start:stop] = True
        return speech


def movement(features: Array) -> Array:
    """A level for features that have no loudness: how fast they change. Shape (frames,)."""
    change = np.diff(features, axis=0, prepend=features[:1])
    return np.asarray(np.sqrt((change**2).sum(axis=1)))

"""From an encoder's wide frames to the few values, twice as often, that a model scores."""

from dataclasses import dataclass

import numpy as np

from asrkit.arrays import Array

# A phone has three states, so at the encoder's own 50 Hz none could be shorter than 60 ms.
REPEATS = 2


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine map of single frames, so it may be applied to a recording block by block."""

    matrix: Array  # float32 (dims in + 1, dims out): the last row is the bias

    def __call__(self, frames: Array) -> Array:
        """The model's features, (REPEATS * frames, dims out), from (frames, dims in)."""
        return self.reduced(frames).repeat(REPEATS, axis=0)

    def reduced(self, frames: Array) -> Array:
        """The same at the encoder's rate: (frames, dims out)."""
        return np.asarray(
            frames.astype(np.float32, copy=False) @ self.matrix[:-1] + self.matrix[-1]
        )

"""From an encoder's wide frames to the few values, twice as often, that a model scores."""

from dataclasses import dataclass

import numpy as np

from asrkit.arrays import Array, fingerprint
from asrkit.errors import AsrkitError

# A phone has three states, so at the encoder's own 50 Hz none could be shorter than 60 ms.
REPEATS = 2
_BLOCK_FRAMES = 4096


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine map of single frames, so it may be applied to a recording block by block."""

    matrix: Array  # float32 (dims in + 1, dims out): the last row is the bias

    def __call__(self, frames: Array) -> Array:
        """The model's features, (REPEATS * frames, dims out), from (frames, dims in)."""
        return self.reduced(frames).repeat(REPEATS, axis=0)

    def reduced(self, frames: Array) -> Array:
        """The same at the encoder's rate: (frames, dims out)."""
        reduced = np.empty((len(frames), self.matrix.shape[1]), np.float32)
        for start in range(0, len(frames), _BLOCK_FRAMES):  # or float16 frames would all be widened
            block = slice(start, start + _BLOCK_FRAMES)
            reduced[block] = frames[block].astype(np.float32, copy=False) @ self.matrix[:-1]
        reduced += self.matrix[-1]
        return reduced

    def observations(self, frames: Array) -> Array:
        """As a call does, but the frames may have been `reduced` already."""
        wide, narrow = len(self.matrix) - 1, self.matrix.shape[1]
        if frames.ndim != 2 or frames.shape[1] not in (wide, narrow):
            raise AsrkitError(f"the features have shape {frames.shape}. Give (frames, {wide}).")
        return self(frames) if frames.shape[1] == wide else frames.repeat(REPEATS, axis=0)

    @property
    def fingerprint(self) -> str:
        """A short name that tells this projection from others."""
        return fingerprint(self.matrix)

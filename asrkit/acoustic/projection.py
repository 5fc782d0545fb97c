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
    phonetic: Array | None = None  # a second such map, whose output only rejection uses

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

    @property
    def kept_dims(self) -> int:
        """The values in a frame that is `kept`."""
        return int(self.matrix.shape[1] + (0 if self.phonetic is None else self.phonetic.shape[1]))

    def kept(self, frames: Array) -> Array:
        """All that is needed of the frames: the `reduced` values, and then any phonetic ones."""
        reduced = self.reduced(frames)
        if self.phonetic is None:
            return reduced
        return np.hstack([reduced, Projection(self.phonetic).reduced(frames)])

    def observations(self, frames: Array) -> Array:
        """As a call does, but the frames may be those that were `kept`."""
        wide, narrow = len(self.matrix) - 1, self.matrix.shape[1]
        if frames.ndim != 2 or frames.shape[1] not in (wide, self.kept_dims):
            raise AsrkitError(f"the features have shape {frames.shape}. Give (frames, {wide}).")
        return self(frames) if frames.shape[1] == wide else frames[:, :narrow].repeat(REPEATS, 0)

    def phonetic_frames(self, frames: Array) -> Array:
        """The second map's output at the model's rate, from wide frames or those `kept`."""
        assert self.phonetic is not None
        is_wide = frames.shape[1] == len(self.matrix) - 1
        given = frames if is_wide else frames[:, self.matrix.shape[1] :]
        return Projection(self.phonetic).observations(given)

    @property
    def fingerprint(self) -> str:
        """A short name that tells this projection from others."""
        return fingerprint(
            self.matrix if self.phonetic is None else np.hstack([self.matrix, self.phonetic])
        )

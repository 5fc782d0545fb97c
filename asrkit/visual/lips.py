"""From a video's frames to lip features, on the same 100 Hz time grid as audio features."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
from scipy.fft import dct

from asrkit.arrays import Array
from asrkit.frontend.cepstrum import with_deltas
from asrkit.visual import FRAME_RATE
from asrkit.visual.tracking import CROP, Track, track_mouth, whole_frames

TRUSTED = 0.5  # the least confidence of a frame that is used
_CHUNK_SECONDS = 4.0  # the face is looked for afresh this often, which also bounds memory
_MAX_MOUTH_PICTURE = 160  # pixels; a faceless picture no larger is taken for a mouth crop
_MAX_GAP = 0.1  # seconds from a picture that a feature frame can be, and still be trusted
_MIN_SEEN = 0.4  # the least share of trusted frames in a clip that is used
_MIN_MOTION = 0.2  # grey levels; less is a frozen picture
_COEFFICIENTS = {"dct": 150, "profiles": 32}


@dataclass(frozen=True)
class Lips:
    """How mouth crops become features."""

    lip_features: str = "dct"  # or "profiles", the paper's
    deltas: int = 0

    @property
    def dims(self) -> int:
        """The size of a feature vector."""
        return _COEFFICIENTS[self.lip_features] * (self.deltas + 1)

    def __call__(
        self, pictures: Iterable[tuple[float, Array]], seconds: float, picture: str = "auto"
    ) -> tuple[Array | None, Array]:
        """Features, (frames, dims), and the tracking confidence, (frames,), from timed pictures.

        `picture` says what the video shows: "face", "mouth" or "auto". Frames that cannot be
        trusted are bridged from their neighbours; if too few can, there are no features.
        """
        grid = np.arange(max(1, round(seconds * FRAME_RATE))) / FRAME_RATE
        chunk_seconds = max(seconds, 0.1) / (seconds // _CHUNK_SECONDS + 1)
        chunks = groupby(
            pictures, lambda shown: (max(shown[0], 0) // chunk_seconds, shown[1].shape)
        )
        parts = [self._describe(list(chunk), picture) for _, chunk in chunks]
        if not parts:
            return None, np.zeros(len(grid), np.float32)
        times, values, confidence = map(np.concatenate, zip(*parts, strict=True))
        times, order = np.unique(times, return_index=True)
        values, confidence = values[order], confidence[order]

        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, grid)
        on_grid = (confidence[nearest] * (np.abs(times[nearest] - grid) <= _MAX_GAP)).astype("f")
        if (on_grid >= TRUSTED).mean() < _MIN_SEEN:
            return None, on_grid
        trusted = confidence >= TRUSTED
        static = [np.interp(grid, times[trusted], column) for column in values[trusted].T]
        return with_deltas(np.array(static, np.float32).T, self.deltas), on_grid

    def _describe(
        self, chunk: list[tuple[float, Array]], picture: str
    ) -> tuple[Array, Array, Array]:
        """The times, features and confidence of a few seconds of pictures."""
        times, frames = map(np.array, zip(*chunk, strict=True))
        track = find_mouth(frames, times, picture)
        basis = _basis(self.lip_features)
        if track and len(trusted := track.crops[track.confidence >= TRUSTED]):
            # Without the talker's resting face and the lighting's contrast, movement remains.
            resting = trusted.mean(axis=0)
            if trusted.std(axis=0).mean() > _MIN_MOTION:
                movement = (track.crops - resting) / trusted.std()
                return times, movement.reshape(len(times), -1) @ basis, track.confidence
        return times, np.zeros((len(times), basis.shape[1])), np.zeros(len(times))


def find_mouth(frames: Array, times: Array, picture: str) -> Track | None:
    """The mouth in a few seconds of a video that shows a "face", a "mouth" or either ("auto")."""
    track = None if picture == "mouth" else track_mouth(frames, times)
    small = max(frames.shape[1:]) <= _MAX_MOUTH_PICTURE
    faceless = not track or track.confidence.max() < TRUSTED
    if faceless and (picture == "mouth" or (picture == "auto" and small)):
        track = whole_frames(frames)
    return track


@cache
def _basis(kind: str) -> Array:
    """From a flattened crop to its coefficients: (pixels, coefficients)."""
    rows, columns = CROP
    down, across = (dct(np.eye(size), norm="ortho") for size in CROP)  # (pixel, frequency)
    count = _COEFFICIENTS[kind]
    if kind == "dct":
        pairs = sorted(np.ndindex(rows, columns), key=lambda pair: math.hypot(*pair))[:count]
        patterns = [np.outer(down[:, i], across[:, j]) for i, j in pairs]
    else:
        # The paper's strips, 121 by 3 and 31 by 11 pixels, scaled so that the first spans the crop.
        scale = columns / 121
        height = count // 2  # 12 would be to scale, but 16 coefficients need 16 samples
        upright = np.pad(dct(np.eye(height), norm="ortho"), (((rows - height) // 2,) * 2, (0, 0)))
        patterns = [np.outer(_band(rows, 3 * scale), across[:, j]) for j in range(count // 2)]
        patterns += [np.outer(upright[:, i], _band(columns, 11 * scale)) for i in range(count // 2)]
    return np.array(patterns, np.float32).reshape(count, -1).T


def _band(size: int, width: float) -> Array:
    """Weights that average a central band of pixels."""
    cover = np.clip(width / 2 + 0.5 - np.abs(np.arange(size) - (size - 1) / 2), 0, 1)
    return np.asarray(cover / cover.sum())

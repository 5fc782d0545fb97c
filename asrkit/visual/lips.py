"""From a video's frames to lip features, on the same 100 Hz time grid as audio features."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from asrkit.arrays import Array
from asrkit.frontend.cepstrum import with_deltas
from asrkit.visual import FRAME_RATE
from asrkit.visual.images import blurred, points
from asrkit.visual.spoiling import jitter
from asrkit.visual.tracking import MOUTH, TRUSTED, Track, track_mouths, whole_frames

_CHUNK_SECONDS = 4.0  # the face is looked for afresh this often, which also bounds memory
_MAX_MOUTH_PICTURE = 160  # pixels; a faceless picture no larger is taken for a mouth crop
_MAX_GAP = 0.1  # seconds from a picture that a feature frame can be, and still be trusted
_MIN_SEEN = 0.4  # the least share of trusted frames in a clip that is used
_MIN_MOTION = 0.2  # grey levels; less is a frozen picture
_COEFFICIENTS = {"symmetric": 150, "dct": 150, "profiles": 32}
_FOCUS, _FOCUS_SIZE = -5.5j, (26, 20)  # pixels of a crop: the lips count more than its edges
_SHADING = 6.0  # pixels of a crop; what is smoother is taken for light


class Copy(NamedTuple):
    """What may differ between utterances that show the same pictures."""

    level: Array | None = None  # the sound's, in dB at 100 frames a second
    rng: np.random.Generator | None = None  # spoils the crops at random, to train on


class _Part(NamedTuple):
    """A few seconds of pictures, described."""

    times: Array
    values: Array
    confidence: Array


@dataclass(frozen=True)
class Lips:
    """How mouth crops become features."""

    lip_features: str = "symmetric"  # or "dct", of the mouth alone; or "profiles", the paper's
    deltas: int = 0

    @property
    def dims(self) -> int:
        """The size of a feature vector."""
        return _COEFFICIENTS[self.lip_features] * (self.deltas + 1)

    def __call__(
        self,
        pictures: Iterable[tuple[float, Array]],
        seconds: float,
        picture: str = "auto",
        level: Array | None = None,
    ) -> tuple[Array | None, Array]:
        """Features, (frames, dims), and the tracking confidence, (frames,), from timed pictures.

        `picture` says what the video shows: "face", "mouth" or "auto". Among several faces, the
        sound's `level`, in dB at 100 frames a second, tells who talks. Frames that cannot be
        trusted are bridged from their neighbours; if too few can, there are no features.
        """
        return self.of_copies(pictures, seconds, picture, [Copy(level)])[0]

    def of_copies(
        self,
        pictures: Iterable[tuple[float, Array]],
        seconds: float,
        picture: str,
        copies: Sequence[Copy],
    ) -> list[tuple[Array | None, Array]]:
        """The same for each of some copies, with the faces followed only once."""
        parts = [self._watch(*chunk, picture, copies) for chunk in in_chunks(pictures, seconds)]
        return [self._joined([part[i] for part in parts], seconds) for i in range(len(copies))]

    def _joined(self, parts: list[_Part], seconds: float) -> tuple[Array | None, Array]:
        grid = np.arange(max(1, round(seconds * FRAME_RATE))) / FRAME_RATE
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
        static = np.empty((len(grid), values.shape[1]), np.float32)
        for i, column in enumerate(values[trusted].T):
            static[:, i] = np.interp(grid, times[trusted], column)
        return with_deltas(static, self.deltas), on_grid

    def describe(self, crops: Array, trusted: Array) -> Array:
        """Static features, (frames, coefficients), from crops of which some are `trusted`."""
        if self.lip_features == "symmetric":
            crops = crops / (blurred(crops[trusted].mean(axis=0), _SHADING) + 1)
        else:
            crops = crops[MOUTH]
        # Without the talker's resting face and the lighting's contrast, movement remains.
        movement = (crops - crops[trusted].mean(axis=0)) / crops[trusted].std()
        basis = _basis(self.lip_features, *crops.shape[1:])
        return np.asarray(movement.reshape(len(crops), -1) @ basis)

    def _watch(
        self, times: Array, frames: Array, picture: str, copies: Sequence[Copy]
    ) -> list[_Part]:
        # Models of the other features have learned a head at rest as the camera shows it.
        leave_at_rest = self.lip_features != "symmetric"
        levels = [copy.level for copy in copies]
        tracks = find_mouths(frames, times, picture, levels, leave_at_rest=leave_at_rest)
        return [self._part(times, x, copy) for x, copy in zip(tracks, copies, strict=True)]

    def _part(self, times: Array, track: Track | None, copy: Copy) -> _Part:
        if track and (trusted := track.confidence >= TRUSTED).any():
            moves = track.crops[MOUTH][trusted].std(axis=0).mean() > _MIN_MOTION
            if moves:
                crops = jitter(track.crops, copy.rng) if copy.rng else track.crops
                return _Part(times, self.describe(crops, trusted), track.confidence)
        nothing = np.zeros((len(times), _COEFFICIENTS[self.lip_features]), np.float32)
        return _Part(times, nothing, np.zeros(len(times)))


def in_chunks(
    pictures: Iterable[tuple[float, Array]], seconds: float
) -> Iterator[tuple[Array, Array]]:
    """Times and frames, (frames, rows, columns), of a video that long, a few seconds at a time."""
    length = max(seconds, 0.1) / (seconds // _CHUNK_SECONDS + 1)
    for _, chunk in groupby(pictures, lambda shown: (max(shown[0], 0) // length, shown[1].shape)):
        times, frames = zip(*chunk, strict=True)
        yield np.array(times), np.array(frames)


def find_mouths(
    frames: Array,
    times: Array,
    picture: str,
    levels: Sequence[Array | None] = (None,),
    *,
    leave_at_rest: bool = False,
) -> list[Track | None]:
    """As `track_mouths`, for a video that shows a "face", a "mouth" or either ("auto")."""
    if picture != "mouth":
        tracks = track_mouths(frames, times, levels, leave_at_rest=leave_at_rest)
        has_face = any(track and track.confidence.max() >= TRUSTED for track in tracks)
        if has_face or picture == "face" or max(frames.shape[1:]) > _MAX_MOUTH_PICTURE:
            return tracks
    return [whole_frames(frames)] * len(levels)


@cache
def _basis(kind: str, rows: int, columns: int) -> Array:
    """From a flattened crop to its coefficients: (pixels, coefficients)."""
    down, across = (dct(np.eye(n), norm="ortho") for n in (rows, columns))  # (pixel, frequency)
    count = _COEFFICIENTS[kind]
    if kind != "profiles":
        # A mirror changes only the odd frequencies across, and so, nearly, does a small shift.
        pairs = [(i, j) for i, j in np.ndindex(rows, columns) if kind == "dct" or j % 2 == 0]
        pairs = sorted(pairs, key=lambda pair: math.hypot(*pair))[:count]
        patterns = [np.outer(down[:, i], across[:, j]) for i, j in pairs]
        if kind == "symmetric":
            place = points((rows, columns)) - _FOCUS
            focus = np.exp(
                -((place.imag / _FOCUS_SIZE[0]) ** 2) - (place.real / _FOCUS_SIZE[1]) ** 2
            )
            patterns = [2 * focus * pattern for pattern in patterns]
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

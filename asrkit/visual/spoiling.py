"""Spoiling video as real filming does, to train on and to test with.

Lengths are in pixels of a picture whose shorter side is 288, and are scaled to other sizes.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.visual.images import blurred, middle, points, windows

_SIDE = 288
_SWAY, _PERIOD = (30, 14), 2.0  # pixels across and down; seconds
_TILT = 15  # degrees
_ZOOM = 1.25
_SHADOW = 0.3  # the light left at the dark edge, where the bright one has 1.3
_BLUR = 2.0  # pixels of standard deviation
_LARGER = 1.35
_BYSTANDER_WIDTH = 0.6  # the share of their picture that is shown
_CROP_SHIFT, _CROP_TREMOR = 0.6, 0.05  # pixels of a crop: for a whole clip, and for each frame
_CROP_CHANGE = 0.02  # of size, and radians of tilt
_CROP_BLUR = (0.1, 1.2)  # pixels
_CROP_GAMMA, _CROP_NOISE = 0.2, 1.5  # the second is in grey levels


class _Clip(NamedTuple):
    frames: Array
    times: Array
    rng: np.random.Generator
    other: Array | None

    @property
    def pixel(self) -> float:
        return float(min(self.frames.shape[1:]) / _SIDE)

    def cycle(self) -> Array:
        """An angle that goes round about once in two seconds."""
        turns = self.times / _PERIOD * self.rng.uniform(0.9, 1.1) + self.rng.random()
        return np.asarray(2 * np.pi * turns)

    def side(self) -> int:
        return int(self.rng.choice([-1, 1]))


def spoil(
    name: str, frames: Array, times: Array, rng: np.random.Generator, other: Array | None = None
) -> Array:
    """One of `SPOILINGS`, done to uint8 (frames, rows, columns) shown at `times` in seconds.

    A bystander widens the picture. They come from the frames `other`, or else are the talker's
    own mirror image at another time.
    """
    if name not in SPOILINGS:
        raise AsrkitError(f"video cannot be spoiled by {name}. Choose from {', '.join(SPOILINGS)}.")
    return SPOILINGS[name](_Clip(frames, times, rng, other))


def jitter(crops: Array, rng: np.random.Generator) -> Array:
    """Crops, (frames, rows, columns), as a worse camera and tracker might have given them."""
    count, *shape = crops.shape
    shift = _CROP_SHIFT * complex(*rng.normal(size=2))
    shifts = shift + _CROP_TREMOR * rng.normal(size=(count, 2)) @ [1, 1j]
    step = np.exp(_CROP_CHANGE * complex(*rng.normal(size=2)))
    crops = windows(crops, middle(crops) + shifts, (shape[0], shape[1]), step)
    crops = blurred(crops, rng.uniform(*_CROP_BLUR))
    crops = 128 * (crops / 128) ** math.exp(_CROP_GAMMA * rng.normal())
    crops += rng.uniform(0, _CROP_NOISE) * rng.standard_normal(crops.shape, np.float32)
    return np.asarray(np.maximum(crops[..., :: rng.choice([-1, 1])], 0))


def _sway(clip: _Clip) -> Array:
    shifts = _SWAY[0] * np.sin(clip.cycle()) + 1j * _SWAY[1] * np.sin(clip.cycle())
    return _filmed(clip.frames, shifts * clip.pixel, 1)


def _tilt(clip: _Clip) -> Array:
    return _filmed(clip.frames, 0, np.exp(1j * np.radians(_TILT) * clip.side()))


def _rock(clip: _Clip) -> Array:
    return _filmed(clip.frames, 0, np.exp(1j * np.radians(_TILT) * np.sin(clip.cycle())))


def _zoom(clip: _Clip) -> Array:
    return _filmed(clip.frames, 0, _ZOOM ** (np.linspace(-1, 1, len(clip.frames)) * clip.side()))


def _mirror(clip: _Clip) -> Array:
    return clip.frames[:, :, ::-1].copy()


def _side_light(clip: _Clip) -> Array:
    # The light falls off across the middle half, where a face usually is.
    across = points((1, clip.frames.shape[2])).real / clip.frames.shape[2] * clip.side()
    gain = np.interp(across, (-0.25, 0.25), (_SHADOW, 1 + _SHADOW)).astype(np.float32)
    return np.array([_bytes(frame * gain) for frame in clip.frames])


def _blur(clip: _Clip) -> Array:
    return _bytes(blurred(clip.frames, _BLUR * clip.pixel))


def _bystander(clip: _Clip, *, talking: bool, size: float) -> Array:
    count, rows, _ = clip.frames.shape
    other = clip.frames[:, :, ::-1] if clip.other is None else clip.other
    first = round(len(other) * clip.rng.uniform(0.3, 0.7)) if clip.other is None else 0
    shown = other[(first + np.arange(count if talking else 1)) % len(other)]
    scale = rows / other.shape[1]
    shape = rows, 2 * round(other.shape[2] * scale * _BYSTANDER_WIDTH * size / 2)
    beside = _filmed(shown, 0, 1 / (scale * size), shape)
    parts = [clip.frames, np.broadcast_to(beside, (count, *shape))]
    return np.concatenate(parts[:: clip.side()], axis=2)


def _filmed(
    frames: Array,
    shifts: Array | complex,
    steps: Array | complex,
    shape: tuple[int, int] | None = None,
) -> Array:
    """The frames as a camera sees them that is shifted, turned and zoomed."""
    views = zip(*np.broadcast_arrays(np.arange(len(frames)), shifts, steps), strict=True)
    size = shape or frames.shape[1:]
    return np.array(
        [_bytes(windows(frames[i, None], middle(frames) + at, size, by)[0]) for i, at, by in views]
    )


def _bytes(grey: Array) -> Array:
    return np.asarray(np.clip(grey + 0.5, 0, 255), np.uint8)


SPOILINGS: dict[str, Callable[[_Clip], Array]] = {
    "sway": _sway,
    "tilt": _tilt,
    "rock": _rock,
    "zoom": _zoom,
    "mirror": _mirror,
    "side-light": _side_light,
    "blur": _blur,
    "still-bystander": partial(_bystander, talking=False, size=1),
    "talking-bystander": partial(_bystander, talking=True, size=1),
    "large-still-bystander": partial(_bystander, talking=False, size=_LARGER),
    "large-talking-bystander": partial(_bystander, talking=True, size=_LARGER),
}

"""Spoiling video as real filming does, to train on and to test with.

Lengths are in pixels of a picture whose shorter side is 288, and are scaled to other sizes.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import av
import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.jit import kernel
from asrkit.visual.images import blurred, middle, points, windows

_SIDE = 288
_SWAY, _PERIOD = (30, 14), 2.0  # pixels across and down; seconds
_TILT = 15  # degrees
_ZOOM, _ZOOM_SECONDS = 1.25, 3.0  # from the inverse of this to this, in so long
_SHADOW = 0.3  # the light left at the dark edge, where the bright one has 1.3
_BLUR = 2.0  # pixels of standard deviation
_QUANTISER = 12  # of MPEG-4, from 1 to 31
_LARGER = 1.35
_BYSTANDER_WIDTH = 0.6  # the share of their picture that is shown
_MAX_UNSMOOTHED_STEP = 1.3  # pixels; a picture that shrinks more would alias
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
    to_and_fro = 1 - 2 * abs(clip.times / _ZOOM_SECONDS % 2 - 1)
    return _filmed(clip.frames, 0, _ZOOM ** (to_and_fro * clip.side()))


def _mirror(clip: _Clip) -> Array:
    return clip.frames[:, :, ::-1].copy()


def _side_light(clip: _Clip) -> Array:
    # The light falls off across the middle half, where a face usually is.
    across = points((1, clip.frames.shape[2])).real / clip.frames.shape[2] * clip.side()
    gain = np.interp(across, (-0.25, 0.25), (_SHADOW, 1 + _SHADOW)).astype(np.float32)
    return np.array([_bytes(frame * gain) for frame in clip.frames])


def _blur(clip: _Clip) -> Array:
    return _bytes(blurred(clip.frames, _BLUR * clip.pixel))


def _compression(clip: _Clip) -> Array:
    """A real codec at a coarse setting, which leaves blocks and smears what moves."""
    count, rows, columns = clip.frames.shape
    encoder = av.CodecContext.create("mpeg4", "w")
    encoder.height, encoder.width = rows + rows % 2, columns + columns % 2
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
    encoder.qmin = encoder.qmax = _QUANTISER
    even = np.pad(clip.frames, ((0, 0), (0, rows % 2), (0, columns % 2)), "edge")
    pictures = [av.VideoFrame.from_ndarray(frame, "gray") for frame in even]
    packets = [packet for picture in (*pictures, None) for packet in encoder.encode(picture)]
    decoder = av.CodecContext.create("mpeg4", "r")
    decoder.thread_count = 1
    decoded = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    return np.array([frame.to_ndarray(format="gray") for frame in decoded])[:count, :rows, :columns]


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
    poses = np.empty((len(frames), 2), complex)
    poses[:, 0], poses[:, 1] = middle(frames) + shifts, steps
    if abs(poses[:, 1]).max() > _MAX_UNSMOOTHED_STEP:
        return _bytes(windows(frames, poses[:, 0], shape or frames.shape[1:], poses[:, 1]))
    filmed = np.empty((len(frames), *(shape or frames.shape[1:])), np.uint8)
    _interpolate(np.ascontiguousarray(frames), poses, filmed)
    return filmed


@kernel
def _interpolate(frames: Array, poses: Array, filmed: Array) -> None:
    """As `windows`, but between the four nearest pixels, which is several times quicker."""
    count, rows, columns = filmed.shape
    bottom, right = frames.shape[1] - 1, frames.shape[2] - 1
    for n in range(count):
        frame, step = frames[n], poses[n, 1]
        for i in range(rows):
            start = poses[n, 0] + step * complex((1 - columns) / 2, i + (1 - rows) / 2)
            for j in range(columns):
                x = min(max(start.real + j * step.real, 0.0), right)
                y = min(max(start.imag + j * step.imag, 0.0), bottom)
                left, top = np.uint32(x), np.uint32(y)
                beside, below = np.uint32(min(left + 1, right)), np.uint32(min(top + 1, bottom))
                across, down = x - left, y - top
                upper = (1 - across) * frame[top, left] + across * frame[top, beside]
                lower = (1 - across) * frame[below, left] + across * frame[below, beside]
                filmed[n, i, j] = np.uint8((1 - down) * upper + down * lower + 0.5)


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
    "compression": _compression,
    "still-bystander": partial(_bystander, talking=False, size=1),
    "talking-bystander": partial(_bystander, talking=True, size=1),
    "large-still-bystander": partial(_bystander, talking=False, size=_LARGER),
    "large-talking-bystander": partial(_bystander, talking=True, size=_LARGER),
}

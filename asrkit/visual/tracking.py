"""Following the talker's mouth from frame to frame.

Lengths are in face widths, so that nothing depends on the picture's size. The only templates are
one drawn from a formula and the clip's own face.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.visual.faces import find_faces, steady_poses
from asrkit.visual.following import Face
from asrkit.visual.images import best_matches, middle, points, smoothed, symmetrised, windows
from asrkit.visual.talker import SURELY_TALKING, talking

CROP = (56, 48)  # rows and columns of a crop, from the nostrils to under the chin
MOUTH = np.s_[:, 4:36]  # the part of some crops that is centred on the mouth
CROP_WIDTH = 0.55  # faces
TRUSTED = 0.5  # the least confidence of a frame that is used
_CROP_BELOW_MOUTH = 8  # pixels
_BLANK_CONTRAST = 2.0  # grey levels of standard deviation
_MOUTH_BELOW_CENTRE = 0.3
_PIXELS_PER_FACE = 48  # while matching
_PATTERN = (22, 24)  # pixels: the nostrils and the mouth
_PATTERN_ABOVE_MOUTH = 0.06
_FIND_REACH = 5  # pixels either way
_SIGHTINGS, _FOLLOW_REACH = 2, 2  # detections of a face; pixels that its mouth may stray
# A head that is left at rest has only these for its size and for its movement.
_REST_SIGHTINGS, _REST_REACH = 3, 8
_USUAL_PLACE, _PLACE_REACH = -1.3j, 2  # pixels: the pattern in a straightened face
_LIPS = np.s_[:, 12:22, 6:18]  # of the pixels around that
_COVERED, _UNCOVERED = 0.008, 0.02  # the mean step in log brightness there
_LOST, _FOLLOWED = 0.6, 0.8  # correlations with the clip's own mouth
_NO_MOUTH, _MOUTH = 0.15, 0.3  # correlations with the drawn one
_SMOOTHING_SECONDS = 0.03


class Track(NamedTuple):
    """A mouth through some frames."""

    crops: Array  # (frames, *CROP) grey levels
    confidence: Array  # (frames,): 1 where the mouth is surely in the crop, 0 where it is not
    centres: Array  # (frames,): each crop's place in the picture, as column + 1j * row
    steps: Array  # (frames,): from one of its pixels to the next, likewise

    @property
    def corners(self) -> Array:
        """Each crop's outline in the picture: (frames, 4, 2) columns and rows."""
        return _outline(self.centres, self.steps, CROP)

    @property
    def face_corners(self) -> Array:
        """Likewise of the face, which sets the crop's place, size and tilt."""
        width = round(CROP[1] / CROP_WIDTH)  # pixels of a crop
        above = _CROP_BELOW_MOUTH + _MOUTH_BELOW_CENTRE * width
        return _outline(self.centres - 1j * above * self.steps, self.steps, (width, width))


def _outline(centres: Array, steps: Array, shape: tuple[int, int]) -> Array:
    corners = centres[:, None] + steps[:, None] * points(shape)[[0, 0, -1, -1], [0, -1, -1, 0]]
    return np.stack([corners.real, corners.imag], axis=2)


def track_mouths(
    frames: Array, times: Array, levels: Sequence[Array | None], *, leave_at_rest: bool = False
) -> list[Track | None]:
    """The talker's mouth in a few seconds of (frames, rows, columns), for each of some sounds.

    `levels` are in dB, at 100 frames a second from time 0. With `leave_at_rest`, a head that
    hardly moves is not straightened.
    """
    shown = _contrast(frames) > _BLANK_CONTRAST
    followed: dict[Face, int] = {}  # for how many frames, when its mouth was last tracked
    mouths: dict[Face, Track] = {}
    chosen: list[Track | None] = [None] * len(levels)
    scores = np.zeros(len(levels))
    for faces in find_faces(frames, shown, _REST_SIGHTINGS if leave_at_rest else _SIGHTINGS):
        for face in (face for face in faces if face.seen.sum() > followed.get(face, 0)):
            followed[face] = face.seen.sum()
            poses = steady_poses(face, frames, times, leave_at_rest=leave_at_rest)
            if poses is not None:
                mouths[face] = _mouth(frames, times, poses, face.seen, is_centred=not leave_at_rest)
        tracks = list(mouths.values())
        for i in np.flatnonzero(scores < SURELY_TALKING).tolist() if tracks else ():
            each = [
                talking(x.crops[MOUTH], times, x.confidence >= TRUSTED, levels[i]) for x in tracks
            ]
            chosen[i], scores[i] = tracks[np.argmax(each)], max(each)
        if scores.min() >= SURELY_TALKING:
            break
    return chosen


def whole_frames(frames: Array) -> Track:
    """The track of a video that shows only the mouth."""
    steps = np.full(len(frames), frames.shape[2] / CROP[1], complex)
    track = _cropped(frames, middle(frames), steps, np.ones(len(frames)))
    shown = _contrast(track.crops[MOUTH]) > _BLANK_CONTRAST
    return track._replace(confidence=shown.astype(float))


def _mouth(frames: Array, times: Array, poses: Array, seen: Array, *, is_centred: bool) -> Track:
    """Place the mouth in a face with the drawn pattern, and then follow its own look."""
    centres, axes = poses.T
    steps = axes / _PIXELS_PER_FACE
    guesses = centres + 1j * (_MOUTH_BELOW_CENTRE - _PATTERN_ABOVE_MOUTH) * axes
    reach = _FOLLOW_REACH if is_centred else _REST_REACH
    region = windows(frames, guesses, _grown(_FIND_REACH + reach), steps)
    typical = np.median(region[seen][:: 1 + seen.sum() // 16], axis=0)[None]

    offset, sureness = _centred_mouth(typical) if is_centred else _any_mouth(typical)
    place = middle(region) + offset
    own = windows(typical, place, _PATTERN, 1)[0]
    moves, fit = best_matches(windows(region, place, _grown(reach), 1), own)
    confidence = seen * _ramp(fit, _LOST, _FOLLOWED) * sureness

    moves = smoothed(moves, times, confidence, _SMOOTHING_SECONDS)
    centres = guesses + (offset + moves) * steps + 1j * _PATTERN_ABOVE_MOUTH * axes
    return _cropped(frames, centres, axes * CROP_WIDTH / CROP[1], confidence)


def _centred_mouth(region: Array) -> tuple[Array, Array]:
    """Only its height is in doubt. A smile or a moustache would lead a wider search astray."""
    shape = _PATTERN[0] + 2 * _PLACE_REACH, _PATTERN[1]
    around = symmetrised(windows(region, middle(region) + _USUAL_PLACE, shape, 1))
    offset, likeness = best_matches(around, _drawn_mouth())
    # What covers a mouth has less in it than lips have. Steps from row to row ignore side light.
    detail = abs(np.diff(np.log(around[_LIPS] + 8), axis=1)).mean(axis=(1, 2))
    offset *= _ramp(likeness, _NO_MOUTH, _MOUTH)
    return _USUAL_PLACE + offset, _ramp(detail, _COVERED, _UNCOVERED)


def _any_mouth(region: Array) -> tuple[Array, Array]:
    """Its place from the centre of (1, rows, columns), and how surely it is a mouth."""
    around = windows(region, middle(region), _grown(_FIND_REACH), 1)
    offset, likeness = best_matches(around, _drawn_mouth())
    return offset, _ramp(likeness, _NO_MOUTH, _MOUTH)


def _cropped(frames: Array, mouths: Array | complex, steps: Array, confidence: Array) -> Track:
    centres = mouths + 1j * _CROP_BELOW_MOUTH * steps
    return Track(windows(frames, centres, CROP, steps), confidence, centres, steps)


def _contrast(frames: Array) -> Array:
    step = 1 + min(frames.shape[1:]) // 32
    return np.asarray(frames[:, ::step, ::step].std(axis=(1, 2)))


@cache
def _drawn_mouth() -> Array:
    """A dark line for the lips under two dark nostrils, on lighter skin: shape _PATTERN."""
    place = points(_PATTERN) / _PIXELS_PER_FACE
    down, across = place.imag - _PATTERN_ABOVE_MOUTH, place.real
    lips = np.exp(-((down / 0.035) ** 2) - (across / 0.15) ** 4)
    nostrils = np.exp(-(((down + 0.16) / 0.035) ** 2) - ((np.abs(across) - 0.05) / 0.05) ** 2)
    return np.asarray(-lips - 0.7 * nostrils, np.float32)


def _grown(margin: int) -> tuple[int, int]:
    return _PATTERN[0] + 2 * margin, _PATTERN[1] + 2 * margin


def _ramp(value: Array, zero: float, one: float) -> Array:
    return np.asarray(np.clip((value - zero) / (one - zero), 0, 1))

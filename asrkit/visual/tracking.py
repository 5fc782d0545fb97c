"""Finding the face, and following its mouth from frame to frame.

Lengths are in face widths, so that nothing depends on the picture's size. The only templates are
one drawn from a formula and the clip's own mouth.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from asrkit.arrays import Array
from asrkit.visual.images import best_matches, windows

CROP = (32, 48)  # rows and columns of a mouth crop
CROP_WIDTH = 0.55  # faces
_BLANK_CONTRAST = 2.0  # grey levels of standard deviation
_DETECTIONS, _DETECTION_TRIES = 3, 7
# The picture's shorter side, and the least face, in pixels: first for a close-up, then farther off.
_DETECTION_SIZES = ((144, 40), (360, 32))
_SIZE_STEP, _SMALLER = 1.1, 0.6
_MOUTH_BELOW_CENTRE = 0.3
_PIXELS_PER_FACE = 48  # while matching
_PATTERN = (22, 24)  # pixels: the nostrils and the mouth
_PATTERN_ABOVE_MOUTH = 0.06
_FIND_REACH, _FOLLOW_REACH = 5, 8  # pixels either way
_LOST, _FOLLOWED = 0.6, 0.8  # correlations with the clip's own mouth
_NO_MOUTH, _MOUTH = 0.15, 0.3  # correlations with the drawn one
_SMOOTHING_SECONDS = 0.03


class Track(NamedTuple):
    """A mouth through some frames."""

    crops: Array  # (frames, *CROP) grey levels
    confidence: Array  # (frames,): 1 where the mouth is surely in the crop, 0 where it is not
    boxes: Array  # (frames, 4): each crop's top, left, height and width in the picture


def track_mouth(frames: Array, times: Array) -> Track | None:
    """Follow the mouth through a few seconds of (frames, rows, columns); None with no face."""
    shown = _contrast(frames) > _BLANK_CONTRAST
    if not (face := _find_face(frames, np.flatnonzero(shown))):
        return None
    centre, width = face
    step = width / _PIXELS_PER_FACE
    guess = centre + np.array([(_MOUTH_BELOW_CENTRE - _PATTERN_ABOVE_MOUTH) * width, 0])
    margin = _FIND_REACH + _FOLLOW_REACH
    region = windows(frames, guess[None], _grown(margin), step)
    typical = np.median(region[shown][:: 1 + shown.sum() // 16], axis=0)[None]

    middle = (np.array(region.shape[1:])[None] - 1) / 2
    offset, likeness = best_matches(
        windows(typical, middle, _grown(_FIND_REACH), 1), _drawn_mouth()
    )
    own = windows(typical, middle + offset, _PATTERN, 1)[0]
    moves, fit = best_matches(windows(region, middle + offset, _grown(_FOLLOW_REACH), 1), own)
    confidence = shown * _ramp(fit, _LOST, _FOLLOWED) * _ramp(likeness, _NO_MOUTH, _MOUTH)

    # Lightly smoothed, over the frames that can be trusted.
    weights = np.exp(-(((times[:, None] - times) / _SMOOTHING_SECONDS) ** 2) / 2) * confidence
    moves = weights @ moves / (weights.sum(axis=1, keepdims=True) + 1e-6)
    centres = guess + (offset + moves) * step + [_PATTERN_ABOVE_MOUTH * width, 0]
    return _cropped(frames, centres, CROP_WIDTH * width / CROP[1], confidence)


def whole_frames(frames: Array) -> Track:
    """The track of a video that shows only the mouth."""
    centre = (np.array(frames.shape[1:])[None] - 1) / 2
    track = _cropped(frames, centre, frames.shape[2] / CROP[1], np.ones(len(frames)))
    return track._replace(confidence=(_contrast(track.crops) > _BLANK_CONTRAST).astype(float))


def _cropped(frames: Array, centres: Array, step: float, confidence: Array) -> Track:
    size = np.broadcast_to(np.multiply(CROP, step), (len(frames), 2))
    boxes = np.hstack([centres - size / 2, size])
    return Track(windows(frames, centres, CROP, step), confidence, boxes)


def _contrast(frames: Array) -> Array:
    step = 1 + min(frames.shape[1:]) // 32
    return np.asarray(frames[:, ::step, ::step].std(axis=(1, 2)))


@cache
def _cascade() -> Cascade:
    return Cascade(lbp_frontal_face_cascade_filename())


def _find_face(frames: Array, candidates: Array) -> tuple[Array, float] | None:
    """The largest face's centre and width in pixels, from a few frames spread over the clip."""
    shape = np.array(frames.shape[1:])
    # Golden-ratio steps keep the tried frames far apart, however many turn out to be needed.
    places = (0.5 + 0.618 * np.arange(min(_DETECTION_TRIES, len(candidates)))) % 1
    tried = candidates[(places * len(candidates)).astype(int)]
    for side, least in _DETECTION_SIZES:
        side = min(side, int(shape.min()))  # enlarged, any texture shows faces
        found: list[list[float]] = []
        for attempt, index in enumerate(tried if side > least else ()):
            # The cascade knows only certain sizes; varying the scale averages that out.
            step = shape.min() / side * _SIZE_STEP ** (attempt % _DETECTIONS / _DETECTIONS)
            rows, columns = (shape / step).astype(int)
            image = windows(frames[index, None], (shape[None] - 1) / 2, (rows, columns), step)[0]
            # Small windows cost the most, and once a face is known far smaller ones are of no use.
            skipped = math.log(_SMALLER * found[0][2] / step / least, _SIZE_STEP) if found else 0
            small = least * _SIZE_STEP ** max(0, int(skipped))
            boxes = _cascade().detect_multi_scale(
                image, _SIZE_STEP, 1, (small, small), (side, side)
            )
            if boxes:
                box = max(boxes, key=lambda box: box["width"])
                middle = np.array([box["r"] - rows / 2, box["c"] - columns / 2]) + box["width"] / 2
                found.append([*((shape - 1) / 2 + middle * step), box["width"] * step])
            if len(found) == _DETECTIONS:
                break
        if found:
            faces = np.array(found)
            usual = faces[np.argsort(faces[:, 2])[len(faces) // 2]]
            face = faces[np.abs(faces - usual).max(axis=1) < 0.2 * usual[2]].mean(axis=0)
            return face[:2], float(face[2])
    return None


@cache
def _drawn_mouth() -> Array:
    """A dark line for the lips under two dark nostrils, on lighter skin: shape _PATTERN."""
    down, across = np.meshgrid(
        *((np.arange(size) - (size - 1) / 2) / _PIXELS_PER_FACE for size in _PATTERN), indexing="ij"
    )
    down = down - _PATTERN_ABOVE_MOUTH
    lips = np.exp(-((down / 0.035) ** 2) - (across / 0.15) ** 4)
    nostrils = np.exp(-(((down + 0.16) / 0.035) ** 2) - ((np.abs(across) - 0.05) / 0.05) ** 2)
    return np.asarray(-lips - 0.7 * nostrils, np.float32)


def _grown(margin: int) -> tuple[int, int]:
    return _PATTERN[0] + 2 * margin, _PATTERN[1] + 2 * margin


def _ramp(value: Array, zero: float, one: float) -> Array:
    return np.asarray(np.clip((value - zero) / (one - zero), 0, 1))

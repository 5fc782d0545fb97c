"""Finding faces in one picture, with scikit-image's cascade.

A face's pose is two points: its centre, and its axis, which leads across it from side to side and
so gives both its width and its tilt.
"""

import cmath
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from asrkit.arrays import Array
from asrkit.visual.images import middle, windows

SIZE_STEP = 1.1  # between the sizes of face that the cascade tries
_FINE_STEP, _MEASURED_SIZES, _LEAST_BOXES = 1.05, (0.75, 1.38), 4


class Search(NamedTuple):
    """How to look through a picture."""

    side: int  # its shorter side is reduced to this many pixels
    least: float  # the smallest face there, in pixels
    shrink: float = 1.0  # a further reduction: varying it averages out the cascade's few sizes
    tilt: float = 0.0  # degrees; the cascade itself stands about 10
    ignored: float = 0.0  # faces narrower than this in the picture itself may be passed over


def detect(frame: Array, search: Search) -> list[Array]:
    """The poses of the faces in (rows, columns), the largest first."""
    side = min(search.side, *frame.shape)  # enlarged, any texture shows faces
    if side <= search.least:
        return []
    step = min(frame.shape) / side * search.shrink
    rows, columns = (int(size / step) for size in frame.shape)
    turned = cmath.rect(step, math.radians(search.tilt))
    image = windows(frame[None], middle(frame), (rows, columns), turned)[0]
    # Small windows cost the most. Whole steps are skipped, so that the other sizes stay the same.
    skipped = int(math.log(max(1, search.ignored / step / search.least), SIZE_STEP))
    least = search.least * SIZE_STEP**skipped
    boxes = _cascade().detect_multi_scale(image, SIZE_STEP, 1, (least, least), (side, side))
    poses = []
    for box in sorted(boxes, key=lambda box: -box["width"]):
        width = box["width"]
        centre = complex(box["c"] + (width - columns) / 2, box["r"] + (width - rows) / 2)
        poses.append(np.array([middle(frame) + centre * turned, width * turned]))
    return poses


def measure(portrait: Array, width: float) -> tuple[float, float] | None:
    """How far under a portrait's centre its upright face is, and its width, given a rough one.

    The mean of every box that the cascade accepts is far steadier than one detection. With
    too few boxes, this is no face.
    """
    least, most = ((share * width,) * 2 for share in _MEASURED_SIZES)
    boxes = _cascade().detect_multi_scale(
        portrait, _FINE_STEP, 1, least, most, min_neighbor_number=1, intersection_score_threshold=2
    )
    if len(boxes) < _LEAST_BOXES:
        return None
    top, width = np.mean([(box["r"], box["width"]) for box in boxes], axis=0)
    return top + (width - len(portrait)) / 2, width


@cache
def _cascade() -> Cascade:
    return Cascade(lbp_frontal_face_cascade_filename())

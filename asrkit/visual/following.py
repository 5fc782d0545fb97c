"""Following a face through a few seconds of video, as it moves, tilts and changes size.

Its eyes and nose, which speech leaves still, are matched in each frame by the inverse
compositional form of the Lucas-Kanade method. Poses are as in `detection`.
"""

from functools import cache

import numpy as np

from asrkit.arrays import Array
from asrkit.visual.images import best_matches, points, windows

_PIXELS_PER_FACE = 30
_PATCH = (16, 22)  # pixels, from the brows to the tip of the nose
_PATCH_CENTRE = -0.04j  # faces
_ITERATIONS, _SETTLED = 8, 0.15  # the second is a step in pixels
_LOST, _CLOSE = 0.65, 0.8  # correlations with the template
_JUMP = 10  # pixels either way that are searched when the face is not where it was heading
_PATIENCE = 4  # frames without the face before giving up
_MAX_CHANGE = 0.25  # of the axis from one frame to the next
_SAME_PLACE = 0.4  # faces


class Template:
    """The look of a patch, which can be found again under other light."""

    def __init__(self, patch: Array) -> None:
        self.patch = patch
        look = _unlit(patch)
        self._look = look / (np.linalg.norm(look) + 1e-6)
        down, across = np.gradient(_log(patch) / (np.linalg.norm(look) + 1e-6))
        slope = across + 1j * down
        turning = slope * points(patch.shape).conj()
        changes = np.stack([slope.real, slope.imag, turning.real, turning.imag]).reshape(4, -1)
        explained = np.column_stack([changes.T, self._look, _lighting(patch.shape)])
        solver = np.linalg.pinv(explained)
        self._solver = solver[[0, 2]] + 1j * solver[[1, 3]]

    def align(self, frame: Array, centre: complex, step: complex) -> tuple[complex, complex, float]:
        """From a guess, the window of a frame that looks most alike, and their correlation."""
        first, fit = step, 0.0
        for _ in range(_ITERATIONS):
            look = _unlit(windows(frame[None], centre, self.patch.shape, step)[0])
            gain = float(look @ self._look)
            fit = gain / (float(np.linalg.norm(look)) + 1e-3)
            if fit < 0.1:
                break
            shift, growth = (self._solver @ look / gain).tolist()
            step /= 1 + growth
            centre -= shift * step
            if abs(step / first - 1) > _MAX_CHANGE:
                return centre, first, 0.0
            if abs(shift) + abs(growth) * len(self.patch) / 2 < _SETTLED:
                break
        return centre, step, fit


class Face:
    """One person, from the frame and the pose in which they were first detected."""

    def __init__(self, frames: Array, shown: Array, index: int, pose: Array) -> None:
        """`shown`, (frames,), is false for blank frames, which are passed over."""
        self._frames, self._shown = frames, shown
        centre, step = _window(pose)
        self._template = Template(windows(frames[index, None], centre, _PATCH, step)[0])
        self._windows = np.tile([centre, step], (len(frames), 1))
        self.seen = np.zeros(len(frames), bool)
        self.sightings: list[tuple[int, Array]] = []  # the detector's frames and poses
        self.resume(index, pose)

    @property
    def poses(self) -> Array:
        """(frames, 2). Where the face is not seen, it is where it was seen next."""
        seen = np.flatnonzero(self.seen)
        nearest = seen.take(seen.searchsorted(np.arange(len(self.seen))), mode="clip")
        centres, steps = self._windows[nearest].T
        axes = steps * _PIXELS_PER_FACE
        return np.column_stack([centres - _PATCH_CENTRE * axes, axes])

    def is_at(self, index: int, pose: Array) -> bool:
        """Whether a detection in a frame is of this face, as it has been followed."""
        centre, axis = self.poses[index]
        return bool(self.seen[index] and abs(pose[0] - centre) < _SAME_PLACE * abs(axis))

    def resume(self, index: int, pose: Array) -> bool:
        """Follow on, both ways in time, from a detection; false if that is someone else."""
        if self.seen[index] or not self._find(index, *_window(pose), _CLOSE):
            return False
        for direction, end in ((1, len(self.seen)), (-1, -1)):
            last, misses, velocity = index, 0, 0j
            for now in range(index + direction, end, direction):
                if self.seen[now] or misses == _PATIENCE:
                    break
                if not self._shown[now]:
                    continue
                centre, step = self._windows[last].tolist()
                if self._find(now, centre + velocity, step, _LOST):
                    velocity = (self._windows[now, 0] - centre) / abs(now - last)
                    last, misses = now, 0
                else:
                    misses, velocity = misses + 1, 0j
        return True

    def _find(self, index: int, centre: complex, step: complex, least_fit: float) -> bool:
        frame, template = self._frames[index], self._template
        found = template.align(frame, centre, step)
        if found[2] < _CLOSE:
            shape = _PATCH[0] + 2 * _JUMP, _PATCH[1] + 2 * _JUMP
            (jump,), _ = best_matches(windows(frame[None], centre, shape, step), template.patch)
            jumped = template.align(frame, centre + jump * step, step)
            if jumped[2] >= _CLOSE:  # among so many places, a poor match is mere chance
                found = jumped
        if found[2] >= least_fit:
            self._windows[index], self.seen[index] = found[:2], True
        return bool(self.seen[index])


def _window(pose: Array) -> tuple[complex, complex]:
    centre, axis = pose.tolist()
    return centre + _PATCH_CENTRE * axis, axis / _PIXELS_PER_FACE


def _log(patch: Array) -> Array:
    return np.asarray(np.log(patch + np.float32(8)))  # the offset keeps shadows' noise down


def _unlit(patch: Array) -> Array:
    """Light multiplies, so smooth shading can be subtracted from the logarithm: (pixels,)."""
    look, shading = _log(patch).ravel(), _lighting(patch.shape)
    return np.asarray(look - shading @ (look @ shading))


@cache
def _lighting(shape: tuple[int, int]) -> Array:
    """An orthonormal basis of smooth shading: (pixels, 4)."""
    place = points(shape).ravel()
    x, y = place.real, place.imag
    return np.asarray(np.linalg.qr(np.column_stack([x**0, x, y, x * x]))[0], np.float32)

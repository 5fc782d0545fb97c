"""All the faces in a few seconds of video, each with its pose in every frame."""

from collections.abc import Iterator

import numpy as np

from asrkit.arrays import Array, true_runs
from asrkit.visual.detection import SIZE_STEP, Search, detect, measure
from asrkit.visual.following import Face, Template
from asrkit.visual.images import middle, smoothed, symmetrised, windows

_NEAR, _FAR = Search(144, 40), Search(360, 32)
_SMALLER = 0.6  # of the smallest face that a search has found: the least that it still looks for
_TRIES, _SHRINKS = 7, 3
_TILTS = (20, -20)
_GAP_TRIES, _LEAST_GAP = 9, 3  # the second is in frames
_MAX_FACES = 8
_AXIS_SMOOTHING = 0.06  # seconds
_PIXELS_PER_FACE, _PORTRAIT = 48, (72, 72)
_SYMMETRIC = (36, 30)  # pixels of the portrait: from the brows to the lips
# A head is at rest while it stays within these, in faces and radians.
_REST_SHIFT, _REST_CHANGE, _REST_TILT = 0.12, 0.09, 0.14


def find_faces(frames: Array, shown: Array, sightings: int) -> Iterator[list[Face]]:
    """The faces so far, after each of some ever costlier searches. Stop when one will do.

    `shown`, (frames,), is false for blank frames. A face is detected in `sightings` frames.
    """
    candidates = np.flatnonzero(shown)
    # Golden-ratio steps keep the tried frames far apart, however many turn out to be needed.
    places = (0.5 + 0.618 * np.arange(min(_TRIES, len(candidates)))) % 1
    tried = candidates[(places * len(candidates)).astype(int)].tolist()
    faces: list[Face] = []

    def look(index: int, search: Search) -> None:
        for pose in detect(frames[index], search):
            known = next((face for face in faces if face.is_at(index, pose)), None)
            known = known or next((face for face in faces if face.resume(index, pose)), None)
            if not known and len(faces) < _MAX_FACES:
                known = Face(frames, shown, index, pose)
                faces.extend([known] if known.seen.any() else [])
            if known:
                known.sightings.append((index, pose))

    def look_in_gaps(search: Search) -> None:
        """For whoever has left the picture, or been hidden, and may have come back."""
        looked = ~shown
        for _ in range(_GAP_TRIES if faces else 0):
            gaps = true_runs(~(looked | np.all([face.seen for face in faces], axis=0)))
            start, stop = max(gaps.tolist(), key=lambda gap: gap[1] - gap[0], default=(0, 0))
            if stop - start < _LEAST_GAP:
                break
            index = (start + stop) // 2
            looked[index] = True
            missing = next(face for face in faces if not face.seen[index])
            look(index, search._replace(tilt=np.angle(missing.poses[index, 1], deg=True)))

    for search in (_NEAR, _FAR):
        before = len(faces)
        for attempt, index in enumerate(tried):
            shrink = SIZE_STEP ** (attempt % _SHRINKS / _SHRINKS)
            least = min((abs(face.sightings[0][1][1]) for face in faces[before:]), default=0)
            look(index, search._replace(shrink=shrink, ignored=_SMALLER * least))
            wanted = sightings if len(faces) > before or not before else 0
            if max((len(face.sightings) for face in faces[before:]), default=0) >= wanted:
                break
        look_in_gaps(search)
        yield faces
        if search is _NEAR or not faces:
            before = len(faces)
            for index, tilt in zip(tried, 2 * _TILTS, strict=False):
                look(index, search._replace(tilt=tilt))
            if len(faces) > before:
                look_in_gaps(search)
            yield faces


def steady_poses(face: Face, frames: Array, times: Array, *, leave_at_rest: bool) -> Array | None:
    """Poses, (frames, 2), that show the face upright, centred and always of one size.

    None if, seen like that, it is no face after all.
    With `leave_at_rest`, a head that hardly moves or tilts keeps the detector's level box.
    """
    poses = face.poses
    poses[face.seen, 1] = _local_lines(poses[face.seen, 1], times[face.seen])
    sighted = [_relative(pose, poses[index]) for index, pose in face.sightings]
    # The detector knows nothing of a small tilt.
    poses = _moved(poses, _agreed(np.array([[centre, abs(axis)] for centre, axis in sighted])))
    portrait = _portrait(frames, poses, face.seen)
    centre, turn = _symmetry(portrait)
    poses = _moved(poses, np.array([(centre - middle(portrait)) / _PIXELS_PER_FACE, turn]))
    if leave_at_rest and _is_at_rest(poses[face.seen]):
        level = np.array([[pose[0], abs(pose[1])] for _, pose in face.sightings])
        return np.tile(_agreed(level), (len(poses), 1))
    upright = windows(portrait[None], centre, _PORTRAIT, turn)[0]
    if not (measured := measure(symmetrised(upright), _PIXELS_PER_FACE)):
        return None
    below, width = measured
    return _moved(poses, np.array([1j * below, width]) / _PIXELS_PER_FACE)


def _local_lines(values: Array, times: Array) -> Array:
    """Smooth by fitting a line around each time, which unlike an average does not lag at an end."""
    times = times - times[0]
    moments = np.column_stack([values, times, values * times, times**2])
    mean, when, product, square = smoothed(moments, times, np.ones(len(times)), _AXIS_SMOOTHING).T
    return np.asarray(mean + (product - mean * when) / (square - when**2 + 1e-4) * (times - when))


def _relative(pose: Array, to: Array) -> Array:
    return np.asarray((pose - [to[0], 0]) / to[1])


def _moved(poses: Array, relative: Array) -> Array:
    return np.asarray(poses * [1, 0] + poses[:, 1:] * relative)


def _agreed(poses: Array) -> Array:
    """The mean of the poses that are like the one of median size."""
    usual = poses[np.argsort(abs(poses[:, 1]))[len(poses) // 2]]
    apart = np.maximum(abs((poses - usual).real), abs((poses - usual).imag)).max(axis=1)
    return np.asarray(poses[apart < 0.2 * abs(usual[1])].mean(axis=0))


def _is_at_rest(poses: Array) -> bool:
    usual = poses.mean(axis=0)
    shift, change = abs(_relative(poses, usual) - [0, 1]).max(axis=0)
    return bool(
        shift < _REST_SHIFT and change < _REST_CHANGE and abs(np.angle(usual[1])) < _REST_TILT
    )


def _portrait(frames: Array, poses: Array, seen: Array) -> Array:
    """The face's mean over some of its frames."""
    chosen = np.flatnonzero(seen)[:: 1 + seen.sum() // 8]
    centres, axes = poses[chosen].T
    return np.asarray(windows(frames[chosen], centres, _PORTRAIT, axes / _PIXELS_PER_FACE).mean(0))


def _symmetry(portrait: Array) -> tuple[complex, complex]:
    """The centre and the step of the window of a portrait that is most like its mirror image."""
    tilts = np.exp(1j * np.radians(np.arange(-24, 25, 4)))
    shifts = np.arange(-4, 5.0)
    centres, steps = (x.ravel() for x in np.meshgrid(middle(portrait) + shifts, tilts))
    small = _SYMMETRIC[0] // 2, _SYMMETRIC[1] // 2
    views = windows(np.tile(portrait, (len(steps), 1, 1)), centres, small, 2 * steps)
    edges = np.diff(np.log(views + 8), axis=1)  # light from one side hardly changes these
    likeness = (edges * edges[..., ::-1]).sum(axis=(1, 2)) / ((edges**2).sum(axis=(1, 2)) + 1e-6)
    centre, step = centres[likeness.argmax()], steps[likeness.argmax()]
    # The axis of symmetry lies halfway between a view and where its mirror image is found.
    mirrored = Template(windows(portrait[None], centre, _SYMMETRIC, step)[0, :, ::-1])
    found, turned, fit = mirrored.align(portrait, centre, step)
    if fit > 0.5:
        centre, step = (centre + found) / 2, (step + turned) / abs(step + turned)
    return centre, step

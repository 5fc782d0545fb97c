"""Following faces as people really film them, on arrays."""

import tracemalloc
from itertools import cycle, islice

import numpy as np
import pytest
from skimage.feature import match_template
from videos import speaking_face

from asrkit.errors import AsrkitError
from asrkit.visual import SPOILING_NAMES
from asrkit.visual.images import best_matches, correlations, points, windows
from asrkit.visual.lips import Copy, Lips
from asrkit.visual.spoiling import spoil
from asrkit.visual.tracking import track_mouths

TIMES = np.arange(50) / 25
FRAMES, LEVEL = speaking_face(0)
OTHER, OTHER_LEVEL = speaking_face(1)


def features(frames, kind="symmetric", **options):
    return Lips(kind)(zip(TIMES, frames, strict=True), 2, **options)


def track_mouth(frames, times, level=None, **options):
    return track_mouths(frames, times, [level], **options)[0]


def likeness(first, second):
    """How closely the main movements in two runs of features go together."""
    mains = (
        np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0][:, 0] for x in (first, second)
    )
    return abs(np.dot(*mains))


@pytest.fixture(scope="module")
def plain():
    return features(FRAMES)[0]


@pytest.mark.parametrize("name", SPOILING_NAMES)
def test_spoiled_video_gives_nearly_the_same_features(name, plain):
    spoiled = spoil(name, FRAMES, TIMES, np.random.default_rng(0), OTHER)
    assert spoiled.dtype == np.uint8 and len(spoiled) == len(FRAMES)
    assert spoiled.shape != FRAMES.shape or abs(spoiled - FRAMES.astype("f")).mean() > 3
    found, confidence = features(spoiled, level=LEVEL)
    assert confidence.min() > 0.9
    assert likeness(found, plain) > 0.95


def test_a_mirror_and_side_light_leave_the_features_of_a_crop_alone():
    crops, trusted = track_mouth(FRAMES, TIMES).crops, np.ones(50, bool)
    expected = Lips().describe(crops, trusted)
    np.testing.assert_allclose(Lips().describe(crops[..., ::-1], trusted), expected, atol=1e-3)
    lit = Lips().describe(crops * np.linspace(0.3, 1, 48), trusted)
    assert np.linalg.norm(lit - expected) < 0.1 * np.linalg.norm(expected)


def test_an_unknown_spoiling_is_refused():
    with pytest.raises(AsrkitError, match="Choose from sway"):
        spoil("fog", FRAMES, TIMES, np.random.default_rng(0))


def test_crops_turn_and_grow_with_the_head():
    steps = np.geomspace(1.2, 0.8, 50) * np.exp(0.3j * np.sin(3 * TIMES))
    centres = 128 + 120j + 25 * np.sin(4 * TIMES)
    filmed = windows(FRAMES, centres, FRAMES.shape[1:], steps).astype(np.uint8)
    still, moving = track_mouth(FRAMES, TIMES), track_mouth(filmed, TIMES)
    assert abs(moving.steps * steps / still.steps - 1).max() < 0.08
    assert abs(centres + (moving.centres - 127.5 - 119.5j) * steps - still.centres).max() < 3


def test_a_head_on_its_side_is_found():
    tilted = windows(FRAMES, 128 + 120j, FRAMES.shape[1:], np.exp(-0.45j)).astype(np.uint8)
    turned = track_mouth(tilted, TIMES).steps / track_mouth(FRAMES, TIMES).steps
    np.testing.assert_allclose(np.angle(turned), 0.45, atol=0.04)


@pytest.mark.parametrize("away", [slice(4, 12), slice(20, 32), slice(36, 44)])
def test_a_face_is_found_again_somewhere_else(away, plain):
    frames = np.pad(FRAMES, ((0, 0), (0, 0), (0, 140)), "edge")
    frames[away] = frames[away, ::-1]
    frames[away.stop :] = np.roll(frames[away.stop :], 130, axis=2)
    found, confidence = features(frames)
    seen = np.ones(50, bool)
    seen[away] = False
    np.testing.assert_array_equal(confidence[::4] > 0.5, seen)
    assert likeness(found[::4][seen], plain[::4][seen]) > 0.9


def test_a_covered_mouth_is_not_trusted():
    covered = FRAMES.copy()
    covered[:, 132:185, 95:160] = 200
    assert features(spoil("sway", covered, TIMES, np.random.default_rng(0)))[0] is None


def test_the_sound_tells_who_talks():
    both = np.concatenate([FRAMES, OTHER], axis=2)
    left, right = track_mouths(both, TIMES, [LEVEL, OTHER_LEVEL])
    assert left.centres.real.max() < 256 < right.centres.real.min()


@pytest.mark.parametrize("level", [None, np.full(200, -np.inf), np.zeros(3), np.zeros(0)])
def test_with_no_useful_sound_the_moving_mouth_is_taken(level, plain):
    crowded = spoil("large-still-bystander", FRAMES, TIMES, np.random.default_rng(0))
    assert likeness(features(crowded, level=level)[0], plain) > 0.9


def test_a_small_talker_is_found_beside_a_large_still_face():
    large = windows(OTHER[[0] * 50], 128 + 120j, (480, 400), 0.5).astype(np.uint8)
    both = np.concatenate([large, np.pad(FRAMES, ((0, 0), (120, 120), (0, 0)))], axis=2)
    assert track_mouth(both, TIMES, LEVEL).centres.real.min() > 400


def test_older_features_leave_a_resting_head_as_it_is_and_follow_a_moving_one():
    track = track_mouth(FRAMES, TIMES, leave_at_rest=True)
    assert len(set(track.steps)) == 1 and track.steps[0].imag == 0
    swaying = spoil("sway", FRAMES, TIMES, np.random.default_rng(0))
    assert likeness(features(swaying, "dct")[0], features(FRAMES, "dct")[0]) > 0.8


def test_training_copies_differ_a_little_by_their_seed(plain):
    copies = [Copy(rng=np.random.default_rng(seed)) for seed in (1, 1, 2)]
    results = Lips().of_copies(zip(TIMES, FRAMES, strict=True), 2, "auto", copies)
    first, again, second = (values for values, _ in results)
    np.testing.assert_array_equal(first, again)
    assert likeness(first, plain) > 0.95
    assert min(abs(first - other).mean() for other in (plain, second)) > 0.05 * abs(plain).mean()


def test_memory_does_not_grow_with_the_video():
    def peak(seconds):
        pictures = ((i / 25, x.copy()) for i, x in enumerate(islice(cycle(FRAMES), 25 * seconds)))
        tracemalloc.start()
        try:
            assert Lips()(pictures, seconds)[1].mean() > 0.9
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short = peak(7)
    assert peak(21) < 1.2 * short


@pytest.mark.parametrize("step", [0.6, 1, 2.5, 1.7 - 0.9j])
def test_windows_are_triangular_averages(step):
    frame = np.random.default_rng(0).integers(0, 256, (17, 21), np.uint8)
    places = 9.3 + 6.6j + step * points((8, 10))[..., None]
    down, across = (
        np.maximum(max(abs(step), 1) - abs(np.clip(x, 0, size - 1) - np.arange(size)), 0)
        for x, size in zip((places.imag, places.real), frame.shape, strict=True)
    )
    expected = np.einsum("ijr,rc,ijc->ij", down, frame, across) / down.sum(2) / across.sum(2)
    found = windows(frame[None], 9.3 + 6.6j, (8, 10), step)[0]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_correlations_agree_with_scikit_image():
    images = np.random.default_rng(0).uniform(0, 255, (3, 14, 19)).astype("f")
    pattern = images[1, 2:10, 5:14]
    expected = [match_template(image, pattern) for image in images]
    np.testing.assert_allclose(correlations(images, pattern), expected, atol=1e-4)


def test_a_pattern_is_found_to_a_fraction_of_a_pixel():
    shifts = np.array([0, -3.3 + 2.4j, 0.5 - 1.7j])
    pattern = windows(FRAMES[:1], 124 + 140j, (20, 24), 2)[0]
    images = windows(FRAMES[[0, 0, 0]], 124 + 140j - 2 * shifts, (32, 36), 2)
    places, fits = best_matches(images, pattern)
    np.testing.assert_allclose(places, shifts, atol=0.25)
    assert fits.min() > 0.9

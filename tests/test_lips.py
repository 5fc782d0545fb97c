"""Video import, mouth tracking and lip features."""

from pathlib import Path

import numpy as np
import pytest
from helpers import hiss, info, load, pipe, refused, run, write_wav
from videos import scaled, speaking_face, talking_face, write_clip

from asrkit.stages.common import watching


def lips_of(source, options=""):
    log = pipe(("import", source), f"featurize --kind lips -o lips.h5 {options}").stderr
    return load("lips.h5"), log


def follows_the_mouth(utterance, opening, frames=slice(None)):
    """How closely the features' main movement goes with the mouth's."""
    features = utterance.streams["features"][frames]
    main = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)[0][:, 0]
    times = np.arange(len(utterance.streams["features"]))[frames] / 100
    return abs(np.corrcoef(main, np.interp(times, np.arange(len(opening)) / 25, opening))[0, 1])


@pytest.mark.parametrize("factor", [0.5, 1, 2.5])
@pytest.mark.parametrize(
    ("options", "dims"), [("", 150), ("--lip-features profiles --deltas 1", 64)]
)
def test_the_mouth_is_followed_at_any_size(factor, options, dims):
    frames, opening = talking_face(25, sway=6)
    write_clip("a.mkv", scaled(frames, factor), hiss(16000))
    utterance = lips_of("a.mkv", options)[0]["a"]
    assert utterance.streams["features"].shape == (100, dims)
    assert utterance.streams["confidence"].min() > 0.9
    assert follows_the_mouth(utterance, opening) > 0.9


def test_pictures_are_placed_by_their_time_stamps():
    frames, opening = talking_face()
    shown = [t for t in range(13, 50) if t % 4]
    write_clip("a.mkv", frames[shown], hiss(32000), times=np.array(shown) / 25)
    utterances, log = lips_of("a.mkv")
    confidence = utterances["a"].streams["confidence"]
    assert not confidence[:40].any() and confidence[52:].min() > 0.9
    assert follows_the_mouth(utterances["a"], opening, slice(52, None)) > 0.97
    assert "utterance a: the mouth cannot be seen in 2" in log


def test_mpeg_with_stereo_sound_segments_and_separate_files():
    frames, opening = talking_face(125)
    tone = np.sin(np.arange(5 * 44100) ** 2 * 1e-7) / 2
    write_clip("a.mpg", frames, tone, rate=44100, codecs=("mpeg1video", "mp2"))
    run("import a.mpg -o whole.h5")
    whole = load("whole.h5")["a"]
    assert whole.seconds == pytest.approx(5, abs=0.05)
    assert follows_the_mouth(lips_of("a.mpg")[0]["a"], opening) > 0.9

    write_wav("a.wav", whole.streams["audio"])
    Path("data").mkdir()
    Path("data/segments").write_text("inside clip 2.2 4.2\napart sound 2.2 4.2\n")
    Path("data/wav.scp").write_text("clip a.mpg\nsound a.wav\n")
    Path("data/video.scp").write_text("sound a.mpg\n")
    for utterance in lips_of("data", "--keep audio")[0].values():
        assert follows_the_mouth(utterance, opening[55:]) > 0.9
        expected = whole.streams["audio"][35200:67200]
        assert np.corrcoef(utterance.streams["audio"], expected)[0, 1] > 0.99


def test_a_video_beside_a_recording_is_its_picture():
    write_wav("f/a.wav", hiss(16000))
    write_clip("f/a.mkv", talking_face(25)[0])
    utterance = lips_of("f")[0]["a"]
    assert (utterance.video, utterance.seconds) == (str(Path("f/a.mkv").absolute()), 1)


def test_mouth_crops_give_the_same_features_from_a_file(system):
    pipe(("subset --first 3", system.test), "export --format kaldi -o data")
    pipe(("subset --first 3", system.test), "featurize --kind lips -o inline.h5")
    inline = load("inline.h5")
    for key, utterance in lips_of("data")[0].items():
        np.testing.assert_allclose(
            utterance.streams["features"], inline[key].streams["features"], atol=1e-3
        )
    assert "features" not in lips_of("data", "--picture face")[0][key].streams


def test_broken_clips_are_named_and_stop_nothing():
    frames, _ = talking_face(25)
    grey = frames.copy()
    grey[:8] = 128
    covered = frames.copy()
    covered[:, 125:185, 180:270] = 90
    Path("f").mkdir()
    clips = {"good": frames, "grey": grey, "black": 0 * frames, "covered": covered}
    clips |= {"frozen": frames[[0] * 25], "faceless": frames[:, ::-1]}
    for name, pictures in clips.items():
        write_clip(f"f/{name}.mkv", pictures, hiss(16000))
    write_clip("f/mute.mkv", frames)
    Path("f/corrupt.mp4").write_bytes(b"not a video" * 99)
    log = run("import f -o clips.h5").stderr
    assert "mute: it has no sound" in log and "utterance corrupt: cannot decode" in log
    utterances, log = lips_of("f")
    assert {key for key, u in utterances.items() if "features" in u.streams} == {
        "good",
        "grey",
        "mute",
    }
    assert "utterance grey:" in log and "utterance black:" in log
    assert "3 more utterances (covered, faceless, frozen):" in log
    confidence = utterances["grey"].streams["confidence"]
    assert not confidence[:28].any() and confidence[32:].min() > 0.9
    assert "no utterance was usable" in refused("import f/corrupt.mp4")

    Path("f/good.mkv").unlink()
    assert "good.mkv is gone" in refused("featurize --kind lips clips.h5")
    write_wav("plain.wav", hiss(800))
    run("import plain.wav -o plain.h5")
    assert "has no video" in refused("featurize --kind lips plain.h5")


def test_the_talker_is_the_one_who_is_heard():
    (left, left_level), (right, right_level) = speaking_face(0), speaking_face(1)
    Path("f").mkdir()
    for name, level in {"left": left_level, "right": right_level}.items():
        sound = np.sin(np.arange(32000) / 9) * 10 ** (level.repeat(160) / 20)
        write_clip(f"f/{name}.mkv", np.concatenate([left, right], axis=2), sound)
    utterances = lips_of("f")[0]
    assert follows_the_mouth(utterances["left"], left_level[::4]) > 0.9
    assert follows_the_mouth(utterances["right"], right_level[::4]) > 0.9


def test_copies_to_train_on_are_spoiled_but_for_the_first():
    frames, opening = talking_face(25)
    write_clip("a.mkv", frames, hiss(16000))
    plain, copies = lips_of("a.mkv")[0]["a"], lips_of("a.mkv", "--copies 3")[0]
    assert {key: u.source for key, u in copies.items()} == dict.fromkeys(
        ["a", "a-copy1", "a-copy2"], "a"
    )
    np.testing.assert_array_equal(copies["a"].streams["features"], plain.streams["features"])
    assert len({u.streams["features"].tobytes() for u in copies.values()}) == 3
    assert all(follows_the_mouth(u, opening) > 0.8 for u in copies.values())


def test_a_playlist_does_not_open_other_files():
    write_clip("private.mkv", talking_face(5)[0], hiss(3200))
    Path("a.mp4").write_text("ffconcat version 1.0\nfile private.mkv\n")
    assert "cannot decode" in refused("import a.mp4")


def test_each_video_is_decoded_once(system, monkeypatch):
    pipe(("export --format kaldi -o data", system.test))
    pipe("import data", "add-noise --snr 5,0 -o noisy.h5")
    pipe("import data", "merge - noisy.h5 -o all.h5")
    opened, read = [], watching.read_pictures
    monkeypatch.setattr(watching, "read_pictures", lambda *x: opened.append(x[0]) or read(*x))
    run("featurize --kind lips all.h5 -o lips.h5")
    assert len(opened) == len(set(opened)) == 18
    utterances = load("lips.h5")
    assert len(utterances) == info("lips.h5")["utterances"] == 54
    assert list(utterances) == list(load("all.h5"))
    for copy in utterances.values():
        assert np.array_equal(copy.streams["features"], utterances[copy.source].streams["features"])


def test_spoiled_video_is_a_condition_whose_noisy_copies_share_their_pictures():
    frames, opening = talking_face(25)
    write_clip("a.mkv", frames, hiss(16000))
    Path("others").mkdir(), Path("others/README").write_text("no video")
    write_clip("others/b.mkv", speaking_face(0, 5)[0])
    spoil = "spoil-video --spoiling clean --spoiling sway --spoiling still-bystander"
    pipe("import a.mkv", "add-noise --snr clean,10", f"{spoil} --bystander others -o spoiled.h5")
    run("featurize --kind lips spoiled.h5 -o lips.h5")
    copies = {u.condition: u for u in load("lips.h5").values()}
    assert list(copies)[:5] == ["clean", "sway", "still-bystander", "white-10dB", "white+sway-10dB"]
    assert copies["sway"].id == "a-sway"
    clean, swaying, noisy = (copies[x].streams for x in ("clean", "sway", "white+sway-10dB"))
    assert np.array_equal(swaying["features"], noisy["features"])
    assert not np.array_equal(swaying["features"], clean["features"])
    assert follows_the_mouth(copies["sway"], opening) > 0.9
    crowded = next(watching.pictures_of(copies["still-bystander"], None))[1]
    assert crowded.shape[1] > 1.3 * frames.shape[2]

    pipe("import a.mkv", "spoil-video --draw 2 -o two.h5")
    assert len(load("two.h5")) == 2
    assert "before `featurize" in refused("spoil-video lips.h5")
    assert "no video in" in refused("spoil-video --bystander others/README two.h5")
    assert "cannot be exported" in refused("export --format kaldi two.h5 -o data")

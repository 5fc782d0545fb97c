"""`train` on video: when it reads lips, and how it adapts them to a new talker."""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import load, pipe, refused, run, score
from tiny_whisper import write_tiny_whisper

import asrkit
from asrkit.corpus.video import write_pictures


@pytest.fixture(scope="module", autouse=True)
def briefly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("asrkit.training.recipes.copies_for", lambda _: 1)
        patch.setattr("asrkit.training.train.calibrated", lambda _, final, *__, **___: final)
        patch.setattr("asrkit.training.lip_recipes._LIP_MODEL", {"lda": 20, "gaussians": 1})
        patch.setattr("asrkit.fusion.automaton.STEPS", 500)
        patch.setattr("asrkit.training.lip_recipes._FOLDS", 3)
        patch.setattr("asrkit.training.lip_recipes._COPIES", 1)
        patch.setattr("asrkit.training.lip_recipes._SPOILINGS", 1)
        patch.setattr("asrkit.training.with_lips._SNRS", (-10,))
        yield


def filmed(archive, folder, change=lambda pictures: pictures):
    """A Kaldi folder with video files."""
    run("export --format kaldi -o", folder, archive)
    videos = dict(x.split() for x in Path(folder, "video.scp").read_text().splitlines())
    for key, utterance in load(archive).items():
        write_pictures(Path(folder, videos[key]), change(utterance.streams["video"]), 25)
    return folder


def reads_lips(system):
    return isinstance(asrkit.System(system).pipeline.stages[-1], asrkit.Fuse)


def errors_in_noise(corpus, system):
    noisy = ("import", corpus), "add-noise --snr -10"
    return score(*noisy, ("decode --no-reject --system", system))["wer"]


@pytest.fixture(scope="module")
def fused(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fused")
    digits = " | ".join(line.split()[0] for line in system.lexicon.read_text().splitlines())
    (grammar := folder / "all.gram").write_text(
        f"#JSGF V1.0; grammar all; public <all> = ({digits})+;"
    )
    run("subset --first 42 -o", few := folder / "few.h5", system.train)
    reading, writing = os.pipe()  # which can be read only once
    os.write(writing, grammar.read_bytes()), os.close(writing)
    encoder = "--encoder", write_tiny_whisper(folder / "tiny")
    options = *encoder, "--grammar", f"/dev/fd/{reading}", "-o", folder / "system.h5"
    said = run("train", filmed(few, folder / "train"), *options).stderr
    os.close(reading)
    return SimpleNamespace(system=folder / "system.h5", said=said, grammar=grammar, encoder=encoder)


def test_lips_that_help_are_fused(system, fused):
    assert "fuses sound and lips" in fused.said and reads_lips(fused.system)
    seeing = errors_in_noise(filmed(system.test, "test"), fused.system)
    Path("test/video.scp").unlink()
    assert seeing < errors_in_noise("test", fused.system) / 2


def test_lips_that_tell_nothing_are_left_out(fused):
    run("synth --voices 1 --utterances 6 -o few.h5")
    shuffled = filmed("few.h5", "shuffled", np.random.default_rng(0).permutation)
    said = run("train -o out.h5", shuffled, "--from", fused.system).stderr
    assert "lips do not clearly help" in said and not reads_lips("out.h5")


def test_too_little_video_leaves_the_lips_out_but_a_fault_stops_the_training(fused, monkeypatch):
    run("synth --voices 3 --utterances 3 -o few.h5")
    training = "train", filmed("few.h5", "few"), *fused.encoder, "--grammar", fused.grammar
    assert "at least 4 clips" in run(*training, "-o sound.h5").stderr
    assert not reads_lips("sound.h5")

    def fail(*_):
        raise asrkit.AsrkitError("the disk is full.")

    monkeypatch.setattr("asrkit.training.with_lips._clips", fail)
    assert "disk is full. Or pass --no-lips" in refused(*training, "-o out.h5")
    assert not Path("out.h5").exists()


def test_a_fused_system_adapts_to_a_new_talker(fused):
    def stranger(name, options):
        pipe(f"synth --voices 1 {options} -o {name}.h5")
        return filmed(f"{name}.h5", name, lambda pictures: 255 - pictures)

    few, test = stranger("few", "--utterances 9"), stranger("test", "--utterances 5 --seed 3")
    options = "--from", fused.system, "--grammar", fused.grammar
    said = run("train -o new.h5", few, *options).stderr
    before, after = map(int, re.search(r"(\d+) % word errors as .* (\d+) % adapted", said).groups())
    assert after < before / 2 and reads_lips("new.h5")
    assert errors_in_noise(test, "new.h5") < errors_in_noise(test, fused.system) / 2

    pipe(("import", few), "subset --first 3 -o three.h5")
    assert "at least 4 clips" in refused("train three.h5", *options)
    run("train three.h5 --no-lips -o sound.h5", *options)
    assert not reads_lips("sound.h5")

"""A small synthetic system, built once through the commands."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import pipe, run
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ.pop("ASRKIT_QUIET", None)  # tests read what the commands say


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def several_batches(monkeypatch):
    """Makes even the small archives here go through in many batches."""
    monkeypatch.setattr("asrkit.archive.reader.BATCH_ROWS", 4)
    monkeypatch.setattr("asrkit.stages.import_.BATCH_ROWS", 4)


@pytest.fixture(scope="session")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    names = "train test noisy train_mfcc test_mfcc prior model word_model masked hyp"
    files = SimpleNamespace(**{name: folder / f"{name}.h5" for name in names.split()})
    files.lexicon = folder / "lexicon.txt"
    files.lexicon.write_text(run("synth --print-lexicon").stdout)
    run("synth --voices 8 --utterances 14 -o", files.train)
    run("synth --voices 3 --utterances 6 --seed 1 -o", files.test)
    run("add-noise --snr clean,20,5", files.test, "-o", files.noisy)
    run("featurize", files.train, "-o", files.train_mfcc)
    run("featurize", files.test, "-o", files.test_mfcc)
    run("train-prior", files.train, "-o", files.prior)
    run("train-hmm", files.train_mfcc, "--lexicon", files.lexicon, "-o", files.model)
    run("train-hmm --gaussians 2", files.train_mfcc, "-o", files.word_model)
    run("mask -o", files.masked, input=run("estimate-noise", files.noisy).stdout_bytes)
    run("decode", files.test_mfcc, "--model", files.model, "-o", files.hyp)
    return files


_STARTED_IN = Path.cwd()


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("CORPORA"):
        pytest.skip("CORPORA does not name the real corpora")
    return (_STARTED_IN / os.environ["CORPORA"]).resolve()


@pytest.fixture(scope="session")
def learned(system, tmp_path_factory):
    """A small version of the best system, and the noisy test features that it expects."""
    folder = tmp_path_factory.mktemp("learned")
    files = SimpleNamespace(**{name: folder / f"{name}.h5" for name in ("mask", "model", "noisy")})
    run("train-mask --steps 80 --width 64", system.train, "-o", files.mask)
    front_end = ("mask --model", files.mask), "reconstruct", "featurize"
    options = "--units triphone --lda 30 --sat --gaussians 2 --network --lexicon"
    training = f"train-hmm {options}", system.lexicon, "-o", files.model
    pipe(("augment --copies 4", system.train), *front_end, training)
    pipe(("subset", system.noisy), *front_end, ("subset -o", files.noisy))
    return files


@pytest.fixture(scope="session")
def av(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("av")
    names = "train_lips aligned video_model dev dev_lips test test_lips policy"
    files = SimpleNamespace(**{name: folder / f"{name}.h5" for name in names.split()})
    run("featurize --kind lips", system.train, "-o", files.train_lips)
    run("align", system.train_mfcc, "--model", system.model, "-o", files.aligned)
    run(
        "train-hmm --gaussians 2",
        files.train_lips,
        "--alignment",
        files.aligned,
        "-o",
        files.video_model,
    )
    for seed, (audio, lips) in enumerate(
        [(files.test, files.test_lips), (files.dev, files.dev_lips)], 1
    ):
        voices = f"synth --voices 3 --utterances 6 --seed {seed}"
        pipe(voices, "add-noise --snr clean,10,0,-15", ("featurize -o", audio))
        pipe(voices, ("featurize --kind lips -o", lips))
    files.models = "--model", system.model, "--video-model", files.video_model
    files.fuse = "fuse", files.test, "--video", files.test_lips, *files.models
    files.train_fusion = "train-fusion", files.dev, "--video", files.dev_lips, *files.models
    run(*files.train_fusion, "-o", files.policy)
    return files

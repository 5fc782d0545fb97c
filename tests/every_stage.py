"""Checking that where the work is done changes no result."""

from pathlib import Path

import numpy as np
from helpers import hiss, load, run, write_wav


def assert_same(first, second):
    one, two = load(first), load(second)
    assert list(one) == list(two)
    for key, utterance in one.items():
        np.testing.assert_equal(utterance.streams, two[key].streams)
        np.testing.assert_equal(utterance.measures, two[key].measures)


def compare_every_stage(system, learned, av, elsewhere):
    run("export --format kaldi -o data", system.test), write_wav("fan/a.wav", hiss(9000))
    Path("f.py").write_text("def half(logmel, noise): return logmel * 0 + 0.5")
    run("add-noise --snr 5 -o same-ids.h5", system.test)
    stages = [
        ["synth --voices 1"],
        ["import data/wav"],
        ["add-noise --noise fan --snr 5,0 --swing 3", system.test],
        ["augment --copies 2 --noise fan", system.test],
        ["estimate-noise --method paper", system.noisy],
        ["mask --function f.py:half", system.noisy],
        ["mask --method oracle --clean", system.test, system.noisy],
        ["mask --model", learned.mask, system.noisy],
        ["reconstruct --prior", system.prior, system.masked],
        ["featurize --kind lips", system.test],
        ["decode --nbest 3 --model", learned.model, learned.noisy],
        ["align --model", system.model, system.test_mfcc],
        [*av.fuse, "--policy", av.policy],
        ["subset --first 5", system.noisy],
        ["merge", system.test, system.train],
        ["merge", system.test, "same-ids.h5"],
    ]
    for stage in stages:
        run(*stage, "-o here.h5"), elsewhere(*stage, "-o there.h5")
        assert_same("here.h5", "there.h5")
    write_wav("same-names/a.wav", hiss(9000))
    run("bundle -o system.h5 --model", system.model)
    for stage in (
        ["transcribe --system system.h5 data/wav"],
        ["transcribe --system system.h5 fan same-names"],
        ["score-mask", system.masked, "--clean", system.test],
        ["export --format ark", system.test_mfcc],
    ):
        assert run(*stage).stdout_bytes == elsewhere(*stage).stdout_bytes
    for stage in (
        ["train-prior --gaussians 2", system.test],
        av.train_fusion,
        ["tune --reject 1 --model", system.model, system.test_mfcc],
    ):
        run(*stage, "-o here.h5"), elsewhere(*stage, "-o there.h5")
        local, remote = (run(f"info {x}.h5").stdout.split("history")[0] for x in ("here", "there"))
        assert local == remote

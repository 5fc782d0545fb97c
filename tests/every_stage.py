"""Checking that where the work is done changes no result."""

from pathlib import Path

import h5py
import numpy as np
from helpers import Whole, hiss, pipe, run, write_wav


def contents(path):
    """Every dataset and attribute of a file, but for the keys of the files that it came from."""
    found = {}

    def add(name, item):
        found.update({f"{name}@{key}": value for key, value in item.attrs.items()})
        if isinstance(item, h5py.Dataset) and not name.endswith("made_from"):
            values = item[()]
            for field in item.dtype.names or [""]:
                found[f"{name}/{field}"] = values[field] if field else values

    with h5py.File(path) as file:
        add("", file), file.visititems(add)
    return found


def assert_same(first, second, tolerance=0):
    """Every column, stream, measure and learned value, and the histories."""
    one, two = contents(first), contents(second)
    assert one.keys() == two.keys()
    for name, values in one.items():
        if tolerance and np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(values, two[name], tolerance, tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(values, two[name], name)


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
        assert_same("here.h5", "there.h5")


def compare_chain(stages, options=""):
    """`run`, with those options, against a pipe of the same stages."""
    pipe(*stages[:-1], f"{stages[-1]} -o piped")
    run("run", Whole(" | ".join(stages)), options, "-o chained")
    if h5py.is_hdf5("piped"):
        assert_same("piped", "chained")
    else:
        assert Path("piped").read_bytes() == Path("chained").read_bytes() != b""

"""Files that a release wrote must open, whole, in every later one.

format-1.tar.xz holds one file of each kind, made from `synth` by release 0.1.0, and what that
release printed for some commands. It is never made again.
"""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import info, load, pipe, run


@pytest.fixture(autouse=True)
def unpacked(in_scratch_folder):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        for member in archive:
            Path(member.name).write_bytes(archive.extractfile(member).read())


def test_every_kind_is_there_and_opens():
    kinds = {info(path)["kind"] for path in Path().glob("*.h5")}
    assert kinds == {"utterances", "prior", "mask", "hmm", "fusion", "system"}


@pytest.mark.parametrize("name", ["audio", "restored", "hyp", "lips"])
def test_archives_pass_through_whole(name):
    run(f"subset {name}.h5 -o copy.h5")
    with h5py.File(f"{name}.h5") as old, h5py.File("copy.h5") as new:
        for group in ("columns", "measures", "streams"):
            old[group].visititems(
                lambda _, x: (
                    np.testing.assert_equal(x[()], new[x.name][()])
                    if isinstance(x, h5py.Dataset)
                    else None
                )
            )
    assert len(load("copy.h5")) == 2


def test_trained_files_give_the_same_words():
    for commands, printed in json.loads(Path("printed.json").read_text()).items():
        assert pipe(*commands.split("|")).stdout == printed

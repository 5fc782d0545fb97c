"""Files that a release wrote must open, whole, in every later one.

Each format-N.tar.xz holds files of that version, made from `synth`, and what the release printed
for some commands. It is never made again. The second has only the kinds that changed.
"""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import info, load, pipe, run


def unpack(version):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        for member in archive:
            Path(member.name).write_bytes(archive.extractfile(member).read())


def test_every_kind_is_there_and_opens():
    unpack(1)
    kinds = {info(path)["kind"] for path in Path().glob("*.h5")}
    assert kinds == {"utterances", "prior", "mask", "hmm", "fusion", "system"}


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "audio"), (1, "restored"), (1, "hyp"), (1, "lips"), (2, "aligned"), (2, "hyp")],
)
def test_archives_pass_through_whole(version, name):
    unpack(version)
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


@pytest.mark.parametrize("version", [1, 2])
def test_trained_files_give_the_same_words(version):
    unpack(version)
    for commands, printed in json.loads(Path("printed.json").read_text()).items():
        assert pipe(*commands.split("|")).stdout == printed

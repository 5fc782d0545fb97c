"""No output replaces what it was made from, and a full disk is named as the cause."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import Whole, hiss, invoke, pipe, run, shell, write_wav

import asrkit


@pytest.fixture
def files(system):
    """Copies, since a failing test would destroy them."""
    for name in ("test", "test_mfcc", "model", "prior", "lexicon"):
        shutil.copy(getattr(system, name), ".")
    write_wav("mine.wav", hiss(9000)), write_wav("fan/a.wav", hiss(9000, 1))
    write_wav("hall/a.wav", hiss(4000) * 0.998 ** np.arange(4000))
    Path("mine.txt").write_text("one"), Path("phrases").write_text("one\ntwo\n")
    Path("f.py").write_text("def same(logmel): return logmel")
    Path("hard.h5").hardlink_to("test.h5"), Path("soft.h5").symlink_to("test.h5")
    run("bundle --model model.h5 -o system.h5")


def piped(chain, output):
    *front, last = chain.split(" | ")
    return invoke(last, "-o", output, input=pipe(*front).stdout_bytes if front else None)


def stored(chain, output):
    *front, last = chain.split(" | ")
    for number, stage in enumerate(front):
        run(stage, f"{number - 1}.h5" if number else "", f"-o {number}.h5")
    return invoke(last, f"{len(front) - 1}.h5" if front else "", "-o", output)


def chained(chain, output):
    return invoke("run", Whole(chain), "-o", output)


@pytest.mark.parametrize("way", [piped, stored, chained])
@pytest.mark.parametrize(
    ("chain", "sources"),
    [
        ("import mine.wav | add-noise --snr 5 | export --format wav", "mine.wav"),
        ("import mine.wav | featurize | export", "mine.txt"),
        ("import mine.wav | add-noise --snr 5 --noise fan | export --format wav", "fan/a.wav"),
        (
            "import mine.wav | augment --copies 2 --noise fan | subset --first 1 "
            "| export --format wav",
            "fan/a.wav",
        ),
        ("import mine.wav | add-noise --room hall | export --format wav", "hall/a.wav"),
        ("import mine.wav | estimate-noise --function f.py:same | info", "f.py"),
        ("import mine.wav | reconstruct --prior prior.h5 | featurize", "prior.h5"),
        ("featurize test.h5 | decode --model model.h5", "test.h5 hard.h5 soft.h5 model.h5"),
        ("decode test_mfcc.h5 --model model.h5 --grammar phrases | score", "phrases"),
        ("decode test_mfcc.h5 --model model.h5 | export", "model.h5"),
        ("subset soft.h5 --first 2 | merge | train-lm", "test.h5"),
        ("subset test.h5 --first 2 | train-prior --gaussians 0", "test.h5"),
        ("train-hmm test_mfcc.h5 --gaussians 1 --lexicon lexicon.txt | info", "lexicon.txt"),
        ("bundle --model model.h5 | info", "model.h5"),
        ("transcribe --system system.h5 mine.wav", "system.h5 model.h5"),
    ],
)
def test_no_output_replaces_a_source_but_a_rerun_replaces_its_own(files, way, chain, sources):
    for source in map(Path, sources.split()):
        before = source.read_bytes()
        result = way(chain, source)
        assert result.exit_code == 1 and "both input and output" in result.stderr
        assert source.read_bytes() == before
    output = "out.wav" if chain.endswith("wav") and "export" in chain else "out"
    assert [way(chain, output).exit_code for _ in "12"] == [0, 0]


def test_a_model_guards_what_it_was_trained_on(files):
    pipe("featurize test.h5", "train-hmm --gaussians 1 --lexicon lexicon.txt -o new.h5")
    run("bundle --model new.h5 -o system.h5")
    for source in ("test.h5", "lexicon.txt"):
        for stage in ("decode test_mfcc.h5 --model new.h5", "transcribe --system system.h5 fan"):
            assert "both input and output" in invoke(stage, "-o", source).stderr


def test_the_shells_redirections_count(files):
    for script in (
        "asrkit featurize < test.h5 | asrkit subset --first 1 -o test.h5",
        "asrkit info test.h5 >> test.h5",
    ):
        assert "both input and output" in shell(script, check=False).stderr


def test_python_replaces_no_source_either(files):
    features = asrkit.Mfcc()("test.h5")
    model = asrkit.train_hmm(features, gaussians=1)
    for write in (
        features.save,
        model.save,
        asrkit.train_lm(features).save,
        (asrkit.Mfcc() | asrkit.Decode(model)).save,
        lambda path: asrkit.Decode(model)("test_mfcc.h5", output=path),
        lambda path: asrkit.export(features, path),
        lambda path: asrkit.write_archive(path, features, like=features),
    ):
        with pytest.raises(asrkit.AsrkitError, match="both input and output"):
            write("hard.h5")
        write("out"), write("out")


@pytest.mark.parametrize("stage", ["transcribe --system system.h5 .", "import . --list-files"])
def test_a_result_may_lie_among_the_recordings(files, stage):
    run(stage, "-o result.txt"), run(stage, "-o result.txt")
    assert "mine" in Path("result.txt").read_text()


@pytest.mark.parametrize("name", ["other.wav", "no-suffix"])
def test_text_does_not_replace_a_recording(files, name):
    shutil.copy("mine.wav", name)
    assert "is a recording" in invoke(f"transcribe --system system.h5 -o {name} mine.wav").stderr
    assert Path(name).read_bytes() == Path("mine.wav").read_bytes()


@pytest.mark.parametrize("stage", ["featurize", "export", "train-lm", "train-prior", "info"])
def test_a_read_only_file_stays(system, stage):
    Path("kept").write_text("precious"), Path("kept").chmod(0o444)
    assert "read-only" in invoke(stage, system.test, "-o kept").stderr
    assert Path("kept").read_text() == "precious"


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize(
    "script",
    [
        "asrkit featurize test.h5 > /dev/full",
        "asrkit export test.h5 -o /dev/full",
        "asrkit transcribe --system system.h5 mine.wav > /dev/full",
        "ulimit -f 9; asrkit featurize test.h5 -o out/a.h5",
        "ulimit -f 9; asrkit export test.h5 --format kaldi -o out/data",
        "ulimit -f 9; asrkit train-prior test.h5 -o out/a.h5",
        "ulimit -f 9; cat test.h5 | asrkit info",
        "ulimit -f 9; asrkit run 'featurize test.h5 | info'",
    ],
)
def test_a_full_disk_is_named(files, script):
    result = shell(script, check=False)
    assert result.returncode == 1 and not list(Path().glob("out/*"))
    line = result.stderr.splitlines()[-1]
    assert "cannot write" in line and "space" in line and "Errno" not in line

"""The docs' examples run, and what they say about the code holds."""

import ast
import re
import shlex
import shutil
import sys
from collections import UserString as Whole  # an argument that `run` must not split at spaces
from pathlib import Path

import pytest
from helpers import ROOT, hiss, pipe, run, shell, write_wav

import asrkit
from asrkit.cli import COMMANDS, cli


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_examples_run():
    pages = ["README.md", *sorted((ROOT / "docs").glob("*.md"))]
    output = shell("".join(block for page in pages for block in blocks(page, "bash"))).stdout
    assert "mean in noise" in output and "phones" in output
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert [word for word, *_ in names["path"].words()] == names["utterance"].text.split()
    exec("".join(blocks("docs/own-methods.md", "python")), names)
    assert "mask" in names["masks"].schema.streams


def test_the_command_reference_is_current():
    generated = shell(f"{sys.executable} {ROOT}/docs/reference.py").stdout
    assert generated.split() == (ROOT / "docs/commands.md").read_text().split(), "run `make docs`"


LAYERS = """cli results training systems stages pipeline archive pictures evaluation corpus fusion
estimation search acoustic language visual encoder frontend"""


def test_imports_point_one_way():
    layers = LAYERS.split()
    for path in (ROOT / "asrkit").glob("**/[!_]*.py"):
        package = path.relative_to(ROOT / "asrkit").parts[0]
        above = layers[: layers.index(package)] if package in layers else layers
        forbidden = [f"asrkit.{name}" for name in above]
        forbidden += [x for x, layer in (("click", "cli"), ("h5py", "archive")) if layer in above]
        if path.match("pipeline/stage.py"):
            forbidden.remove("asrkit.systems")  # for `Pipeline.save`
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "module", node.names[0].name).startswith(
                    tuple(forbidden)
                ), path


def test_every_exported_name_exists_and_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    for name in dir(asrkit):
        assert getattr(asrkit, name).__doc__ and name in page


def test_the_example_in_each_help_works(system, av):
    run("export --format kaldi -o data/train", system.test)
    for name in ("noises/a", "one", "two", "TIMIT/TRAIN/DR1/ANN/SA1"):
        write_wav(f"{name}.wav", hiss(9000))
    Path("TIMIT/TRAIN/DR1/ANN/SA1.phn").write_text("0 9000 h#")
    Path("text").write_text("a one"), Path("hyp.txt").write_text("a two")
    run("add-noise --snr 10,0 -o noisy.h5", system.test)
    pipe("estimate-noise noisy.h5", "mask -o mask.h5")
    pipe(("reconstruct mask.h5 --prior", system.prior), "featurize -o restored.mfcc.h5")
    run("decode restored.mfcc.h5 -o best.hyp.h5 --model", system.model)
    run("train-lm -o lm.arpa", system.train), run("bundle -o system.h5 --model", system.model)
    files = {
        **dict.fromkeys(["train.h5", "all.h5"], system.train),
        **{"test.h5": system.test, "train.mfcc.h5": system.train_mfcc, "am.h5": system.model},
        **{"test.mfcc.h5": system.test_mfcc, "test.hyp.h5": system.hyp, "prior.h5": system.prior},
        **{"dev.mfcc.h5": av.dev, "dev.lips.h5": av.dev_lips, "test.lips.h5": av.test_lips},
        **{
            "vm.h5": av.video_model,
            "lexicon.txt": system.lexicon,
            "baseline.hyp.h5": "best.hyp.h5",
        },
    }
    for name, path in files.items():
        shutil.copy(path, name)
    for stage in COMMANDS:
        examples = re.findall(r"^    (asrkit .*)", run(stage, "--help").stdout, re.M)
        assert examples, stage
        for example in examples:
            if stage == "train":  # it takes minutes, so here it is only parsed
                command = cli.get_command(None, stage)
                command.call(command.make_context(stage, example.split()[2:]))
                continue
            # Outputs go elsewhere, since they are other examples' inputs.
            example = example.replace(" -o ", f" -o {stage}/")
            if stage == "train-mask":
                example += " --steps 1"
            commands = example.removeprefix("asrkit ").split(" | asrkit ")
            pipe(*(tuple(map(Whole, shlex.split(command))) for command in commands))


def test_quiet_version_and_completion(system):
    assert run("featurize -q", system.test).stderr == run("-q featurize", system.test).stderr == ""
    assert asrkit.__version__ in run("--version").stdout
    completing = "_ASRKIT_COMPLETE=bash_complete COMP_WORDS='asrkit {}' COMP_CWORD={} asrkit"
    assert shell(completing.format("train-m", 1)).stdout == "plain,train-mask\n"
    assert shell(completing.format("mask --method n", 3)).stdout == "plain,negative-energy\n"


def test_python_refuses_to_write_what_could_not_be_read():
    for streams in ({"audio": [[1.0]]}, {"audio": [float("nan")]}, {"mask": [1.0]}):
        with pytest.raises(asrkit.AsrkitError):
            asrkit.write_archive("a.h5", [asrkit.Utterance("a", streams=streams)], rate=8000)
    asrkit.write_archive(
        "a.h5", [asrkit.Utterance("a", text="b", streams={"audio": hiss(800)})], rate=8000
    )
    assert run("export a.h5").stdout == "a b\n" and "seconds: 0.1" in run("info a.h5").stdout

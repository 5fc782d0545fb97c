"""asrkit beside Kaldi, python_speech_features, hmmlearn and a bare interpreter."""

import json
import sys
from pathlib import Path

from harness import CORES, Bench, quoted

from asrkit.evaluation.tables import render

_PYTHON_PEERS = quoted(sys.executable, Path(__file__).with_name("python_peers.py"))


def peer_table(bench: Bench, lexicon: Path, script: Path | None, kaldi: Path | None) -> str:
    """Each job's seconds for both sides. `script` trains and times Kaldi's monophones."""
    bench.run("merge train.h5 data/test-conditions.h5 -o both.h5")
    bench.run("featurize data/test-conditions.h5 -o conditions.mfcc.h5")
    bench.run("subset test.h5 --first 1 -o one.h5")
    for name, archive in {
        "train": "train",
        "conditions": "data/test-conditions",
        "both": "both",
    }.items():
        bench.export(f"{archive}.h5", f"wav-{name}")
    featurize = bench.seconds("featurize both.h5 -o both.mfcc.h5")
    importing = bench.seconds("import wav-both -o imported.h5")
    train = bench.seconds(f"train-hmm train.mfcc.h5 --lexicon {quoted(lexicon)} -o am.h5")
    decode = bench.seconds("decode conditions.mfcc.h5 --model am.h5 -o conditions.hyp.h5")
    wer = json.loads(bench.run("score conditions.hyp.h5 --json"))["wer"]

    jobs: list[tuple[str, str, float, float]] = []
    if script and kaldi:
        arguments = [
            "--kaldi",
            kaldi,
            "--lexicon",
            lexicon,
            "--jobs",
            CORES,
            "--work",
            "kaldi-work",
        ]
        command = quoted(sys.executable, script, *arguments)
        report = json.loads(
            bench.shell(f"{command} --train wav-train --test wav-conditions").output
        )
        steps = {name: step["wall_s"] for name, step in report["steps"].items()}
        errors = f"{wer:.1f} % errors against {report['wer']['wav-conditions']:.1f} %"
        jobs += [
            ("featurize", "Kaldi, no dither", featurize, steps["features"]),
            ("import, then featurize", "the same", importing + featurize, steps["features"]),
            ("train-hmm", "Kaldi's monophones", train, steps["train"]),
            (f"decode; {errors}", "gmm-decode-faster", decode, steps["decode"]),
        ]
    theirs = bench.shell(f"{_PYTHON_PEERS} features wav-train").seconds
    ours = bench.seconds("import wav-train | featurize -o piped.h5")
    jobs.append(("import and featurize, training set", "python_speech_features", ours, theirs))
    if (bench.work / "fsdd/train.features.h5").exists():
        theirs = bench.shell(f"{_PYTHON_PEERS} word-models fsdd/train.features.h5 2>&1").seconds
        ours = bench.seconds("train-hmm fsdd/train.features.h5 -o words.h5")
        jobs.append(("train-hmm, ten FSDD words", "hmmlearn", ours, theirs))
    bare = bench.timed(f"{quoted(sys.executable)} -c 'import click, h5py'").seconds
    for name, rest in {
        "--help": "",
        "info": "one.h5",
        "featurize": "one.h5 -o x.h5",
        "estimate-noise": "one.h5 -o x.h5",
    }.items():
        ours = bench.seconds(f"{name} {rest}")
        jobs.append((name + ", one utterance" * bool(rest), "import click, h5py", ours, bare))
    rows = [[job, peer, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}"] for job, peer, a, b in jobs]
    return render(["job", "peer", "asrkit, s", "peer, s", "times as fast"], rows, text_columns=2)

"""asrkit beside Kaldi, python_speech_features, hmmlearn and a bare interpreter."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import Bench, Cost, quoted
from kaldi import Kaldi

from asrkit.evaluation.tables import render

_PYTHON_PEERS = quoted(sys.executable, Path(__file__).with_name("python_peers.py"))
_ROUNDS, _ENOUGH_SECONDS = range(3, 9), 30  # quick jobs get more rounds


class _Row(NamedTuple):
    job: str
    peer: str
    ours: float  # seconds
    theirs: float


def peer_table(bench: Bench, lexicon: Path, hours: tuple[float, ...], prefix: Path | None) -> str:
    """Each job's seconds for both sides. Kaldi is installed at `prefix`."""
    bench.run("subset test.h5 --first 1 -o one.h5")
    found = [*_beside_kaldi(bench, lexicon, hours, prefix)] if prefix else []
    rows = [
        [job, peer, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]
        for job, peer, ours, theirs in (*found, *_beside_python(bench))
    ]
    return render(["job", "peer", "asrkit, s", "peer, s", "times as fast"], rows, text_columns=2)


def _race(bench: Bench, stages: str, peer: Callable[[], Cost]) -> tuple[float, float]:
    """Each side's median. They take turns, since a shared machine's speed drifts."""
    rounds: list[tuple[float, float]] = []
    while len(rounds) < _ROUNDS.start or (
        len(rounds) < _ROUNDS.stop and sum(map(sum, rounds)) < _ENOUGH_SECONDS
    ):
        rounds.append((bench.cost(stages).seconds, peer().seconds))
    ours, theirs = map(median, zip(*rounds, strict=True))
    return ours, theirs


def _beside_kaldi(
    bench: Bench, lexicon: Path, hours: tuple[float, ...], prefix: Path
) -> Iterator[_Row]:
    bench.run("merge train.h5 data/test-conditions.h5 -o both.h5")
    bench.run("featurize data/test-conditions.h5 -o conditions.mfcc.h5")
    bench.export("both.h5", "wav-both")
    bench.export("data/test-conditions.h5", "wav-conditions")
    trained, both, conditions = (
        Kaldi(prefix, lexicon, bench.work / f"wav-{name}", bench.work / f"kaldi-{name}")
        for name in ("train", "both", "conditions")
    )
    trained.features()
    conditions.features()

    ours, theirs = _race(bench, "featurize both.h5 -o x.h5", both.features)
    yield _Row("featurize, 3.7 hours", "Kaldi, no dither", ours, theirs)
    times = _race(bench, "run 'import wav-both | featurize' -o x.h5", both.features)
    yield _Row("WAV files to MFCC, by run", "the same", *times)
    training = f"train-hmm train.mfcc.h5 --lexicon {quoted(lexicon)} -o am.h5"
    yield _Row("train-hmm, AN4", "Kaldi's monophones", *_race(bench, training, trained.train))
    decoding = "decode conditions.mfcc.h5 --model am.h5 -o hyp.h5"
    times = _race(bench, decoding, lambda: conditions.decode(trained))
    wer = json.loads(bench.run("score hyp.h5 --json"))["wer"]
    errors = f"{wer:.1f} % errors against {float(conditions.score(trained).output.split()[1]):.1f}"
    yield _Row(f"decode, the 30 conditions: {errors}", "gmm-decode-faster", *times)
    aligning = "align train.mfcc.h5 --model am.h5 -o x.h5"
    times = _race(bench, aligning, lambda: trained.align(trained))
    yield _Row("align, AN4's training set", "gmm-align-compiled", *times)
    for amount in hours:
        with bench.hours(amount) as large:
            large.run("run 'import list | featurize' -o mfcc.h5")
            (kaldi := Kaldi(prefix, lexicon, large.work / "list", large.work / "kaldi")).features()
            aligning = "align mfcc.h5 --model ../am.h5 -o x.h5"
            times = _race(large, aligning, partial(kaldi.align, trained))
            yield _Row(f"align, {amount:g} hours", "the same", *times)


def _beside_python(bench: Bench) -> Iterator[_Row]:
    def running(command: str) -> Callable[[], Cost]:
        return lambda: bench.shell(command)

    peer = running(f"{_PYTHON_PEERS} features wav-train")
    times = _race(bench, "run 'import wav-train | featurize' -o x.h5", peer)
    yield _Row("import and featurize, AN4's training set", "python_speech_features", *times)
    if (bench.work / (digits := "fsdd/train.features.h5")).exists():
        peer = running(f"{_PYTHON_PEERS} word-models {digits} 2>&1")
        times = _race(bench, f"train-hmm {digits} -o x.h5", peer)
        yield _Row("train-hmm, ten FSDD words", "hmmlearn", *times)
    bare = running(f"{quoted(sys.executable)} -c 'import click, h5py'")
    yield _Row("--help", "import click, h5py", *_race(bench, "--help", bare))
    for name, rest in {"info": "", "featurize": "-o x.h5", "estimate-noise": "-o x.h5"}.items():
        times = _race(bench, f"{name} one.h5 {rest}", bare)
        yield _Row(f"{name}, one utterance", "the same", *times)

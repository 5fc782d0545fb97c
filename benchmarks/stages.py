"""Every subcommand, from one utterance to many hours."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, quoted

from asrkit.evaluation.tables import render

# What each reads, the rest of its command, and what it writes. Those that compute have a *.
_AUDIO_STAGES = [
    ("", "import list", "clean.h5"),
    ("clean.h5", "subset", "x.h5"),
    ("clean.h5", "merge", "x.h5"),
    ("clean.h5", "*add-noise --snr 10", "noisy.h5"),
    ("clean.h5", "*augment --copies 2", "x.h5"),
    ("clean.h5", "*train-mask --lessons 20", "x.h5"),
    ("clean.h5", "*train-prior --gaussians 64", "x.h5"),
    ("noisy.h5", "*estimate-noise", "noise.h5"),
    ("noise.h5", "*mask", "mask.h5"),
    ("mask.h5", "*reconstruct --prior ../prior.h5", "x.h5"),
    ("mask.h5", "*score-mask --clean clean.h5", "x.txt"),
    ("clean.h5", "*featurize", "mfcc.h5"),
    ("mfcc.h5", "*train-hmm --lexicon LEXICON", "x.h5"),
    ("mfcc.h5", "train-lm", "x.txt"),
    ("mfcc.h5", "*decode --model ../am.h5", "hyp.h5"),
    ("mfcc.h5", "*align --model ../am.h5 --skip-bad", "x.h5"),
    ("mfcc.h5", "*tune --model ../am.h5", "x.h5"),
    ("", "*transcribe --system ../system.h5 list", "x.txt"),
    ("hyp.h5", "score", "x.txt"),
    ("hyp.h5", "report", "x.html"),
    ("hyp.h5", "plot", "x.png"),
    ("hyp.h5", "export --format ctm", "x.txt"),
    ("hyp.h5", "info", ""),
]
_MODELS = "--video lips.h5 --model am.h5 --video-model vm.h5"
_OTHER_STAGES = [
    "featurize dev.h5 --kind lips -o lips.h5",
    "featurize dev.h5 | train-hmm --skip-bad -o am.h5",
    "train-hmm lips.h5 --lda 24 --skip-bad -o vm.h5",
    "add-noise dev.h5 --snr 10,0,-10 | featurize -o noisy.h5",
    f"train-fusion noisy.h5 {_MODELS} -o policy.h5",
    f"fuse noisy.h5 {_MODELS} --policy policy.h5 -o x.h5",
    "bundle --model am.h5 -o x.h5",
    "synth -o x.h5",
    "rules",
]


def _listed(bench: Bench, name: str, source: str, count: int) -> Bench:
    """A folder whose `list` names the recordings of a data directory, again and again."""
    (folder := bench.work / name / "list").mkdir(parents=True, exist_ok=True)
    for table in ("wav.scp", "text", "utt2spk"):
        lines = (bench.work / source / table).read_text().splitlines()
        rows = (f"{i // len(lines)}-{lines[i % len(lines)]}\n" for i in range(count))
        (folder / table).write_text("".join(rows))
    return Bench(bench.asrkit, folder.parent)


def stage_table(
    bench: Bench, lexicon: Path, hours: tuple[float, ...], only: tuple[str, ...]
) -> str:
    """Seconds at each size, through a pipe too; memory; and what the second core adds."""
    bench.run("bundle --model am.h5 -o system.h5")
    bench.export("train.h5", "wav-train")
    bench.export("test.h5", "wav-test")
    train, test = (json.loads(bench.run(f"info --json {name}.h5")) for name in ("train", "test"))
    sizes = {"1 utterance": _listed(bench, "one", "wav-test", 1)}
    sizes["test set"] = _listed(bench, "test", "wav-test", test["utterances"])
    for amount in hours:
        count = round(3600 * amount / train["seconds"] * train["utterances"])
        sizes[f"{amount:g} h"] = _listed(bench, f"{amount:g}h", "wav-train", count)
    first, last = (sizes[f"{amount:g} h"] for amount in (hours[0], hours[-1]))

    def rows() -> Iterator[list[str]]:
        for source, stage, output in _AUDIO_STAGES:
            name, rest = (f"{stage.lstrip('*')} ").replace("LEXICON", quoted(lexicon)).split(" ", 1)
            if only and name not in only and output.startswith("x."):
                continue
            command = f"{bench.asrkit} {name} {rest} {source} {output and f'-o {output}'}"
            costs = [size.timed(command) for size in sizes.values()]
            piped = f"{source and f'cat {source} |'} {bench.asrkit} {name} {rest} | cat > piped"
            row = [
                name,
                *(f"{cost.seconds:.2f}" for cost in costs),
                f"{first.shell(piped).seconds:.2f}",
            ]
            row += [f"{cost.megabytes:.0f}" for cost in costs[2:]]
            computes = stage.startswith("*") and (name in only or not only)
            yield [
                *row,
                f"{last.shell(command, 1).seconds / costs[-1].seconds:.2f}" if computes else "-",
            ]
        copies = [size.timed("cp clean.h5 x.h5").seconds for size in sizes.values()]
        yield ["cp of the audio", *(f"{x:.2f}" for x in copies), *["-"] * (2 + len(hours))]

    header = ["stage", *(f"{name}, s" for name in sizes), f"{hours[0]:g} h piped, s"]
    header += [*(f"{amount:g} h, MB" for amount in hours), "2 cores against 1"]
    try:
        return render(header, list(rows()))
    finally:
        for size in sizes.values():
            shutil.rmtree(size.work)


def video_table(bench: Bench) -> str:
    """The remaining commands, on GRID's development clips."""
    rows = []
    for stages in _OTHER_STAGES:
        seconds = bench.seconds(stages)
        rows.append([", ".join(x.split()[0] for x in stages.split("|")), f"{seconds:.2f}"])
    return render(["stage, on GRID's development set", "s"], rows)

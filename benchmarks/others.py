"""What the table of stages lacks: the commands for video, and speeds on one core."""

import json
from pathlib import Path

from harness import Bench, quoted

from asrkit.evaluation.tables import render

_GRID_FRAME_RATE = 25
_MODELS = "--video lips.h5 --model am.h5 --video-model vm.h5"
_VIDEO_STAGES = [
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
_CHAINS = {
    "estimate-noise, mask, reconstruct": "estimate-noise IN | mask | reconstruct --prior prior.h5",
    "featurize, decode": "featurize IN | decode --model am.h5",
}


def video_table(bench: Bench) -> str:
    """The remaining commands, on GRID's development clips."""
    rows = []
    for stages in _VIDEO_STAGES:
        two, one = (bench.seconds(stages, cores) for cores in (2, 1))
        names = ", ".join(x.split()[0] for x in stages.split("|"))
        rows.append([names, f"{two:.2f}", f"{one / two:.2f}"])
    return render(["stage, on GRID's development set", "s", "2 cores against 1"], rows)


def one_core_table(bench: Bench, best: Path | None) -> str:
    """Speeds from AN4's 30 conditions and GRID's training clips. `best` holds that system."""

    def pace(source: str, stages: str) -> float:
        """Times real time."""
        speech: float = json.loads(bench.run(f"info --json {source}"))["seconds"]
        return speech / bench.seconds(f"{stages.replace(' IN ', f' {source} ')} -o x.h5", cores=1)

    chains, rows = dict(_CHAINS), []
    if best:
        mask, model, lm = (quoted(best / name) for name in ("mask.h5", "best-am.h5", "lm.arpa"))
        front_end = f"mask IN --model {mask} | reconstruct | featurize"
        chains["best, from sound to words"] = f"{front_end} | decode --model {model} --lm {lm}"
    for name, stages in chains.items():
        rows.append([name, f"{pace('data/test-conditions.h5', stages):,.0f} times real time"])
    if best:
        bench.export("test.h5", "wav-test")
        files = sorted((bench.work / "wav-test/wav").iterdir())
        command = f"transcribe --system {quoted(best / 'best/system.h5')}"
        one, every = (bench.seconds(f"{command} {quoted(*x)}", 1) for x in (files[:1], files))
        further = 1000 * (every - one) / (len(files) - 1)
        rows.append(["transcribe with best", f"{one:.1f} s, and {further:.0f} ms a further file"])
    if (bench.work / (clips := "grid/train.h5")).exists():
        frames = _GRID_FRAME_RATE * pace(clips, "featurize IN --kind lips")
        rows.append(["featurize --kind lips", f"{frames:,.0f} frames a second"])
    return render(["on one core", "speed"], rows, text_columns=2)

"""What the table of stages lacks: the commands for video, and speeds on one core."""

import json

from harness import Bench

from asrkit.evaluation.tables import render

_MODELS = "--video lips.h5 --model am.h5 --video-model vm.h5"
_VIDEO_STAGES = [
    "featurize dev.h5 --kind lips -o lips.h5",
    "featurize dev.h5 | train-hmm --skip-bad -o am.h5",
    "train-hmm lips.h5 --lda 24 --skip-bad -o vm.h5",
    "add-noise dev.h5 --snr 10,0,-10 | featurize -o noisy.h5",
    f"train-fusion noisy.h5 {_MODELS} -o policy.h5",
    f"fuse noisy.h5 {_MODELS} --policy policy.h5 -o x.h5",
    "spoil-video dev.h5 --spoiling sway | featurize --kind lips -o x.h5",
    "bundle --model am.h5 -o x.h5",
    "synth -o x.h5",
    "rules",
]
_CHAINS = {
    "the paper's front end": "run 'estimate-noise IN | mask | reconstruct --prior prior.h5'",
    "featurize, decode": "run 'featurize IN | decode --model am.h5'",
}


def video_table(bench: Bench) -> str:
    """The remaining commands, on GRID's development clips."""
    rows = []
    for stages in _VIDEO_STAGES:
        two, one = (bench.seconds(stages, cores) for cores in (2, 1))
        names = ", ".join(x.split()[0] for x in stages.split("|"))
        rows.append([names, f"{two:.2f}", f"{one / two:.2f}"])
    return render(["stage, on GRID's development set", "s", "2 cores against 1"], rows)


def one_core_table(bench: Bench) -> str:
    """Speeds from AN4's 30 conditions."""

    def pace(source: str, stages: str) -> float:
        """Times real time."""
        speech: float = json.loads(bench.run(f"info --json {source}"))["seconds"]
        return speech / bench.seconds(f"{stages.replace(' IN ', f' {source} ')} -o x.h5", cores=1)

    rows = []
    for name, stages in _CHAINS.items():
        rows.append([name, f"{pace('data/test-conditions.h5', stages):,.0f} times real time"])
    return render(["on one core", "speed"], rows, text_columns=2)

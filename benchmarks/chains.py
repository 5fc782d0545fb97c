"""One chain of stages in each way that it can be run."""

import re
import sys

from harness import Bench, quoted

from asrkit.evaluation.tables import render

# The stages as commands and in Python, and their input.
_CHAINS = [
    (["import wav-conditions", "featurize"], "Import('wav-conditions') | Mfcc()", ""),
    (
        [
            "estimate-noise data/test-conditions.h5",
            "mask",
            "reconstruct --prior prior.h5",
            "featurize",
            "decode --model am.h5",
        ],
        "TrackNoise() | CombinedMask() | Reconstruct('prior.h5') | Mfcc() | Decode('am.h5')",
        "'data/test-conditions.h5', ",
    ),
]


def chain_table(bench: Bench) -> str:
    """Seconds on AN4's 30 conditions, with start-up."""
    bench.export("data/test-conditions.h5", "wav-conditions")
    rows = []
    for stages, pipeline, source in _CHAINS:
        sources = ["", *(f"step{i}.h5" for i in range(len(stages)))]
        steps = (f"{x} {sources[i]} -o {sources[i + 1]}" for i, x in enumerate(stages))
        chain = " | ".join(stages)
        classes = ", ".join(re.findall(r"(\w+)\(", pipeline))
        script = f"from asrkit import {classes}; ({pipeline})({source}output='x.h5')"
        seconds = [
            sum(map(bench.seconds, steps)),
            bench.seconds(f"{chain} -o x.h5"),
            bench.seconds(f"run {quoted(chain)} -o x.h5"),
            bench.timed(quoted(sys.executable, "-c", script), output="x.h5").seconds,
        ]
        names = ", ".join(stage.split()[0] for stage in stages)
        rows.append([names, *(f"{x:.2f}" for x in seconds)])
    bench.shell("rm step?.h5")
    return render(["chain, s on the 30 conditions", "files", "pipe", "run", "Python"], rows)

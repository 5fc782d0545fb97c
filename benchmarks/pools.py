"""The runner's forked map, with its shared pages, beside a plain process pool and threads.

It runs in the work folder, as a process of its own: one that has other threads would not fork.
"""

import gc
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import CORES

import asrkit
from asrkit.cli import _reuse_memory
from asrkit.evaluation.tables import render
from asrkit.parallel import Submit, Workers
from asrkit.pipeline.run import Run

_ROUNDS = 3
_AUDIO, _FEATURES, _OUTPUT = "data/test-conditions.h5", "conditions.mfcc.h5", Path("x.h5")
_inherited: list[Callable[[Any], Any]] = []


def _call(task: Any) -> Any:
    return _inherited[-1](task)


class PlainPool:
    """Forked workers that send their results through the pool's own pipe."""

    threads = CORES

    @contextmanager
    def submitter(self, work: Callable[[Any], Any]) -> Iterator[Submit]:
        forks = multiprocessing.get_context("fork")
        gc.freeze()  # a worker must not close the HDF5 objects that it inherits
        with ProcessPoolExecutor(CORES, forks, _inherited.append, (work,)) as pool:
            yield lambda task: pool.submit(_call, task)
        gc.unfreeze()


def _seconds(stage: asrkit.Stage, source: str, workers: Workers) -> float:
    _OUTPUT.unlink(missing_ok=True)
    start = time.perf_counter()
    with type("RunWith", (Run,), {"workers": workers})(_OUTPUT) as run:
        stage.write(run, source)
    return time.perf_counter() - start


def main() -> None:
    _reuse_memory()  # as the command does
    pools = {
        "shared pages": Workers(CORES),
        "plain pool": Workers(CORES, PlainPool()),
        "threads": Workers(CORES, may_fork=False),
    }
    stages = [
        (asrkit.AddNoise(snr="10"), _AUDIO),
        (asrkit.Mfcc(), _AUDIO),
        (asrkit.TrackNoise(), _AUDIO),
        (asrkit.Decode(Path("am.h5")), _FEATURES),
    ]
    rows = []
    for stage, source in stages:
        # They take turns, and the best time of each counts, so loading the kernels does not.
        rounds = [[_seconds(stage, source, x) for x in pools.values()] for _ in range(_ROUNDS)]
        best = map(min, zip(*rounds, strict=True))
        rows.append([stage.command, *(f"{seconds:.2f}" for seconds in best)])
    print(render(["stage, s on the 30 conditions", *pools], rows))


if __name__ == "__main__":
    main()

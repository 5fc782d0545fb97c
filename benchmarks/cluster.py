"""What a batch costs the command, the scheduler and the workers, on a Dask cluster on loopback."""

import time
from pathlib import Path

from harness import Bench, quoted

from asrkit.evaluation.tables import render

# What each reads, and the rest of its command.
_STAGES = [
    ("h5", "add-noise --snr 10"),
    ("h5", "featurize"),
    ("mfcc.h5", "decode --model am.h5"),
    ("mfcc.h5", "train-hmm --lexicon LEXICON"),
]


def cluster_table(bench: Bench, lexicon: Path) -> str:
    """Processor time in ms for each batch. That of a run on a single batch is taken off."""
    from distributed import Client, LocalCluster

    from asrkit.archive.reader import open_archive

    bench.run("add-noise train.h5 --snr 45,40,35,30,25,20,15,10 -o many.h5")
    bench.run("subset train.h5 --first 40 -o few.h5")
    for name in ("many", "few"):
        bench.run(f"featurize {name}.h5 -o {name}.mfcc.h5")
    with open_archive(bench.work / "many.h5") as archive:
        batches = len(list(archive.batches())) - 1

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):

        def spent(stages: str) -> list[float]:
            # The scheduler lives in this process, which does nothing else meanwhile.
            before = time.process_time(), sum(client.run(time.process_time).values())
            cost = bench.cost(f"{stages} --scheduler {cluster.scheduler_address} -o x.h5")
            workers = sum(client.run(time.process_time).values()) - before[1]
            return [workers, cost.processor_seconds, time.process_time() - before[0]]

        rows = []
        for suffix, stage in _STAGES:
            stage = stage.replace("LEXICON", quoted(lexicon))
            # The first run has the workers load their libraries.
            _, few, many = (spent(f"{stage} {name}.{suffix}") for name in ("many", "few", "many"))
            costs = (1000 * (x - y) / batches for x, y in zip(many, few, strict=True))
            rows.append([stage.split()[0], *(f"{cost:.1f}" for cost in costs)])
    return render(["stage, ms for a batch", "workers", "command", "scheduler"], rows)

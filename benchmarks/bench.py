"""Time asrkit's commands as whole processes, and Kaldi's monophones in the same run.

Run it through `make bench`, which imports AN4 into the work folder first.
"""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from asrkit.evaluation.tables import render

CORES = 2
REPEATS = 3
ENHANCE = "estimate-noise {0}.h5 | mask | reconstruct --prior prior.h5 -o {0}.piped.h5"
# Each stage reads what the one before wrote; {0} names the data set.
STAGES = {
    "add-noise": "add-noise {0}.clean.h5 {1} -o {0}.h5",
    "featurize, from audio": "featurize {0}.h5 -o {0}.mfcc.h5",
    "estimate-noise, from audio": "estimate-noise {0}.h5 -o {0}.noise.h5",
    "mask": "mask {0}.noise.h5 -o {0}.mask.h5",
    "reconstruct": "reconstruct {0}.mask.h5 --prior prior.h5 -o {0}.restored.h5",
    "decode": "decode {0}.mfcc.h5 --model am.h5 -o {0}.hyp.h5",
    "score": "score {0}.hyp.h5",
}
MIXING = {"one": "--snr 10", "many": "--noise white --noise pink --snr 20,15,10,5,0"}


@dataclass
class Bench:
    """Runs commands in the work folder."""

    asrkit: str
    work: Path

    def shell(self, command: str, cores: int = CORES) -> str:
        """A command's output, confined to some cores where the system allows it."""
        if shutil.which("taskset"):
            allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
            command = f"taskset -c {allowed} bash -o pipefail -c {shlex.quote(command)}"
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.work,
            env=os.environ | {"ASRKIT_JOBS": str(cores)},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise click.ClickException(f"{command} failed:\n{done.stderr}")
        return done.stdout

    def run(self, stages: str, cores: int = CORES) -> str:
        """The output of asrkit stages that are joined by |."""
        return self.shell(" | ".join(f"{self.asrkit} {s}" for s in stages.split("|")), cores)

    def seconds(self, stages: str, cores: int = CORES) -> float:
        """The median wall time of some stages."""
        times = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            self.run(stages, cores)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def kaldi(self, peer: Path, prefix: Path, lexicon: Path) -> dict[str, Any]:
        """The peer's own report of its steps and its error rate."""
        for name in ("train", "test"):
            shutil.rmtree(self.work / f"wav-{name}", ignore_errors=True)
            self.run(f"export {name}.h5 --format kaldi -o wav-{name}")
        command = [sys.executable, peer, "--kaldi", prefix, "--lexicon", lexicon, "--jobs", CORES]
        command += ["--train", "wav-train", "--test", "wav-test", "--work", "kaldi-work"]
        report: dict[str, Any] = json.loads(self.shell(shlex.join(map(str, command))))
        return report


def stage_table(bench: Bench) -> str:
    """Each stage on one utterance, where start-up is all, and on an hour of noisy speech."""
    bench.run("subset test.h5 --first 1 -o one.clean.h5")
    bench.run("subset test.h5 -o many.clean.h5")
    jobs = [(name, stages, CORES) for name, stages in STAGES.items()]
    jobs.append(("estimate-noise, mask and reconstruct, piped", ENHANCE, 1))
    times = [
        [bench.seconds(stages.format(data, mixing), cores) for data, mixing in MIXING.items()]
        for _, stages, cores in jobs
    ]
    speech = json.loads(bench.run("info many.h5 --json"))["seconds"]
    rows = [
        [name, str(cores), f"{one:.2f}", f"{many:.2f}", f"{speech / many:,.0f}"]
        for (name, _, cores), (one, many) in zip(jobs, times, strict=True)
    ]
    header = ["stage", "cores", "one utterance, s", f"{speech / 60:.0f} minutes, s"]
    return render([*header, "times real time"], rows)


@click.command(help=__doc__)
@click.option("--asrkit", required=True)
@click.option("--work", required=True, type=click.Path(resolve_path=True, path_type=Path))
@click.option("--lexicon", required=True, type=click.Path(resolve_path=True, path_type=Path))
@click.option("--peer", type=click.Path(resolve_path=True, path_type=Path))
@click.option("--kaldi", type=click.Path(resolve_path=True, path_type=Path))
def main(asrkit: str, work: Path, lexicon: Path, peer: Path | None, kaldi: Path | None) -> None:
    bench = Bench(asrkit, work)
    train = f"train-hmm train.mfcc.h5 --lexicon {shlex.quote(str(lexicon))} -o am.h5"
    # Untimed, so that numba's one compilation is over.
    for stages in (
        "featurize train.h5 -o train.mfcc.h5",
        "train-prior train.h5 -o prior.h5",
        train,
    ):
        bench.run(stages)

    ours = bench.seconds(train)
    wer = json.loads(bench.run("featurize test.h5 | decode --model am.h5 | score --json"))["wer"]
    rows = [["asrkit train-hmm, whole process", f"{ours:.2f}", "1.0", f"{wer:.1f}"]]
    if peer and kaldi:
        report = bench.kaldi(peer, kaldi, lexicon)
        theirs, wer = report["steps"]["train"]["wall_s"], report["wer"]["wav-test"]
        name = "Kaldi monophones, training step only"
        rows.append([name, f"{theirs:.2f}", f"{theirs / ours:.1f}", f"{wer:.1f}"])
    else:
        click.echo("Kaldi was not timed: PEER names no script.\n")
    header = [f"training on AN4, {CORES} cores", "seconds", "times as long", "clean WER %"]
    click.echo(f"{render(header, rows)}\n\n{stage_table(bench)}")


if __name__ == "__main__":
    main()

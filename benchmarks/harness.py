"""Timing shell commands as whole processes."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click

CORES = 2
_ENOUGH_SECONDS, _MOST_REPEATS = 1.5, 3  # a quick command is repeated, and its median taken


class Cost(NamedTuple):
    """What a command took."""

    seconds: float
    megabytes: float  # the peak of its largest process
    output: str


@dataclass
class Bench:
    """Runs commands in the work folder."""

    asrkit: str
    work: Path

    def shell(self, command: str, cores: int = CORES) -> Cost:
        """One run, confined to some cores where the system allows it."""
        arguments = ["bash", "-o", "pipefail", "-c", command]
        if shutil.which("taskset"):
            allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
            arguments = ["taskset", "-c", allowed, *arguments]
        environment = os.environ | {"ASRKIT_JOBS": str(cores), "ASRKIT_QUIET": "1"}
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(arguments, cwd=self.work, env=environment, stdout=output)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            if process.returncode:
                raise click.ClickException(f"{command} failed")
            output.seek(0)
            return Cost(seconds, usage.ru_maxrss / 1024, output.read())

    def timed(self, command: str, cores: int = CORES) -> Cost:
        """The median of a few runs, or one if it is long."""
        costs = [self.shell(command, cores)]
        while len(costs) < _MOST_REPEATS and costs[0].seconds < _ENOUGH_SECONDS:
            costs.append(self.shell(command, cores))
        return sorted(costs)[len(costs) // 2]

    def command(self, stages: str) -> str:
        """The shell's form of asrkit stages that are joined by |."""
        return " | ".join(f"{self.asrkit} {stage}" for stage in stages.split("|"))

    def run(self, stages: str) -> str:
        """The output of some stages, untimed."""
        return self.shell(self.command(stages)).output

    def seconds(self, stages: str, cores: int = CORES) -> float:
        """The wall time of some stages."""
        return self.timed(self.command(stages), cores).seconds

    def export(self, archive: str, folder: str) -> None:
        """Write an archive as a Kaldi data directory."""
        shutil.rmtree(self.work / folder, ignore_errors=True)
        self.run(f"export {archive} --format kaldi -o {folder}")


def quoted(*words: object) -> str:
    """Words as the shell must be given them."""
    return shlex.join(map(str, words))

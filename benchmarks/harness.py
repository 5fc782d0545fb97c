"""Timing shell commands as whole processes."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click

CORES = 2
_SAMPLE_SECONDS = 0.5
_ENOUGH_SECONDS, _MOST_REPEATS = 1.5, 3  # a quick command is repeated, and its median taken


class Cost(NamedTuple):
    """What a command took."""

    seconds: float
    megabytes: float  # the peak of all its processes together
    output: str
    processor_seconds: float


@dataclass
class Bench:
    """Runs commands in the work folder."""

    asrkit: str
    work: Path

    def shell(self, command: str, cores: int = CORES, output: str = "") -> Cost:
        """One run, confined to some cores where the system allows it.

        It is not charged for freeing an earlier `output`, nor for what earlier runs left unwritten.
        """
        if output:
            (self.work / output).unlink(missing_ok=True)
        os.sync()
        arguments = ["bash", "-o", "pipefail", "-c", command]
        if shutil.which("taskset"):
            allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
            arguments = ["taskset", "-c", allowed, *arguments]
        environment = os.environ | {"ASRKIT_JOBS": str(cores), "ASRKIT_QUIET": "1"}
        with tempfile.TemporaryFile("w+") as said:
            start = time.perf_counter()
            process = subprocess.Popen(arguments, cwd=self.work, env=environment, stdout=said)
            ended, samples = threading.Event(), [0]
            threading.Thread(target=_watch, args=(process.pid, ended, samples), daemon=True).start()
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            ended.set()
            if process.returncode:
                raise click.ClickException(f"{command} failed")
            said.seek(0)
            megabytes = max(usage.ru_maxrss, *samples) / 1024
            return Cost(seconds, megabytes, said.read(), usage.ru_utime + usage.ru_stime)

    def timed(self, command: str, cores: int = CORES, output: str = "") -> Cost:
        """The median of a few runs, or one if it is long."""
        costs = [self.shell(command, cores, output)]
        while len(costs) < _MOST_REPEATS and costs[0].seconds < _ENOUGH_SECONDS:
            costs.append(self.shell(command, cores, output))
        return sorted(costs)[len(costs) // 2]

    def command(self, stages: str) -> str:
        """The shell's form of asrkit stages that are joined by |, or of one `run`."""
        parts = [stages] if stages.startswith("run ") else stages.split("|")
        return " | ".join(f"{self.asrkit} {part}" for part in parts)

    def run(self, stages: str) -> str:
        """The output of some stages, untimed."""
        return self.shell(self.command(stages)).output

    def cost(self, stages: str, cores: int = CORES) -> Cost:
        """One run of some stages, of which the last may end in -o."""
        return self.shell(self.command(stages), cores, stages.partition(" -o ")[2])

    def seconds(self, stages: str, cores: int = CORES) -> float:
        """The wall time of some stages."""
        return self.timed(self.command(stages), cores, stages.partition(" -o ")[2]).seconds

    def python(self, script: str, cores: int = CORES, output: str = "") -> Cost:
        """A program that follows `import asrkit`."""
        return self.timed(quoted(sys.executable, "-c", f"import asrkit; {script}"), cores, output)

    def repeated(self, source: str, count: int, name: str) -> Bench:
        """A new folder, whose data directory `list` has `source`'s recordings again and again."""
        (folder := self.work / name / "list").mkdir(parents=True, exist_ok=True)
        for table in ("wav.scp", "text", "utt2spk"):
            lines = (self.work / source / table).read_text().splitlines()
            rows = (f"{i // len(lines)}-{lines[i % len(lines)]}\n" for i in range(count))
            (folder / table).write_text("".join(rows))
        return Bench(self.asrkit, folder.parent)

    @contextmanager
    def hours(self, amount: float) -> Iterator[Bench]:
        """Such a folder for the training set, which is removed afterwards."""
        train = json.loads(self.run("info --json train.h5"))
        count = round(3600 * amount / train["seconds"] * train["utterances"])
        bench = self.repeated("wav-train", count, f"{amount:g}-h")
        try:
            yield bench
        finally:
            shutil.rmtree(bench.work)

    def export(self, archive: str, folder: str) -> None:
        """Write an archive as a Kaldi data directory."""
        shutil.rmtree(self.work / folder, ignore_errors=True)
        self.run(f"export {archive} --format kaldi -o {folder}")


def _watch(process: int, ended: threading.Event, samples: list[int]) -> None:
    while not ended.wait(_SAMPLE_SECONDS):
        with suppress(OSError, IndexError):  # one has just ended, or the system is not Linux
            samples.append(_kilobytes(process))


def _kilobytes(process: int) -> int:
    """The memory of a process and its descendants, with shared pages counted once."""
    own = Path(f"/proc/{process}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return int(own) + sum(_kilobytes(int(child)) for child in children)


def quoted(*words: object) -> str:
    """Words as the shell must be given them."""
    return shlex.join(map(str, words))

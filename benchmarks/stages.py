"""Every subcommand, from one utterance to many hours."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import click
from harness import Bench, quoted

from asrkit.evaluation.tables import render

# What each reads, the rest of its command, and what it writes. Those that compute have a *.
_STAGES = [
    ("", "import list", "clean.h5"),
    ("clean.h5", "subset", "x.h5"),
    ("clean.h5", "merge", "x.h5"),
    ("clean.h5", "*augment --copies 2", "x.h5"),
    ("clean.h5", "*train-mask --steps 100", "x.h5"),
    ("clean.h5", "*train-prior --gaussians 64", "x.h5"),
    ("clean.h5", "*featurize", "mfcc.h5"),
    ("clean.h5", "*add-noise --room simulated --channel-effect telephone", "x.h5"),
    ("clean.h5", "*add-noise --snr 10", "noisy.h5"),
    ("noisy.h5", "*estimate-noise", "noise.h5"),
    ("noise.h5", "*mask", "mask.h5"),
    ("mask.h5", "*reconstruct --prior ../prior.h5", "x.h5"),
    ("mask.h5", "*score-mask --clean clean.h5", "x.txt"),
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


class Stage:
    """A row of `_STAGES`."""

    def __init__(self, source: str, command: str, output: str) -> None:
        self.source, self.plain, self.output = source, command.lstrip("*"), output
        self.name, self.computes = self.plain.split()[0], command.startswith("*")
        self.title = f"{self.name} --room" if "--room" in command else self.name
        self.by_file = f"{self.plain} {source} {output and f'-o {output}'}"
        self.is_needed = any(output == row[0] for row in _STAGES if output)


class Size(NamedTuple):
    """A folder whose `list` is a data directory."""

    name: str
    hours: float  # 0 for the small ones
    bench: Bench


def stage_table(
    bench: Bench, lexicon: Path, hours: tuple[float, ...], only: tuple[str, ...]
) -> str:
    """Seconds at each size, by file and by pipe, and peak memory."""
    rows = []
    with _sizes(bench, hours) as sizes:
        for stage, wanted in _stages(lexicon, only):
            rows.append(_row(sizes, stage, wanted))
            click.echo("  ".join(rows[-1]), err=True)  # the whole takes long
    header = ["stage", *(size.name for size in sizes), "read and write", "MB"]
    key = "Seconds by file / by pipe, and peak memory at each number of hours."
    return f"{key}\n{render(header, rows)}"


def core_table(
    bench: Bench, lexicon: Path, hours: float, only: tuple[str, ...], rounds: int
) -> str:
    """What the second core adds. One and two take turns, and the best time of each counts."""
    rows = []
    with _sizes(bench, (hours,)) as (*_, size):
        for stage, wanted in _stages(lexicon, only):
            if wanted and stage.computes:
                times = [size.bench.cost(stage.by_file, n).seconds for n in (1, 2) * rounds]
                one, two = min(times[::2]), min(times[1::2])
                rows.append([stage.title, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"])
                click.echo("  ".join(rows[-1]), err=True)
            elif stage.is_needed:
                size.bench.run(stage.by_file)
    return render([f"stage, on {size.name}", "1 core, s", "2 cores, s", "gain"], rows)


def _stages(lexicon: Path, only: tuple[str, ...]) -> Iterator[tuple[Stage, bool]]:
    """Each stage, and whether it is wanted or only makes another's input."""
    stages = [Stage(x, y.replace("LEXICON", quoted(lexicon)), z) for x, y, z in _STAGES]
    last = max(i for i, stage in enumerate(stages) if not only or stage.name in only)
    for stage in stages[: last + 1]:
        if (wanted := not only or stage.name in only) or stage.is_needed:
            yield stage, wanted


@contextmanager
def _sizes(bench: Bench, hours: tuple[float, ...]) -> Iterator[list[Size]]:
    bench.run("bundle --model am.h5 -o system.h5")
    bench.export("test.h5", "wav-test")
    count = json.loads(bench.run("info --json test.h5"))["utterances"]
    with ExitStack() as folders:
        yield [
            Size("1 utterance", 0, bench.repeated("wav-train", 1, "one")),
            Size("test set", 0, bench.repeated("wav-test", count, "test-set")),
            *(Size(f"{x:g} h", x, folders.enter_context(bench.hours(x))) for x in hours),
        ]


def _row(sizes: list[Size], stage: Stage, wanted: bool) -> list[str]:
    source, output, cells, megabytes = stage.source, stage.output, [], []
    for size in sizes:
        piped = f"{source and f'cat {source} |'} {size.bench.command(stage.plain)} | cat >/dev/null"
        # The pipe runs first, and so brings the input into the page cache.
        by_pipe = f"{size.bench.timed(piped).seconds:.2f}" if wanted else "-"
        cost = size.bench.timed(size.bench.command(stage.by_file), output=output)
        cells.append(f"{cost.seconds:.2f} / {by_pipe}")
        if size.hours:
            megabytes.append(f"{cost.megabytes:.0f}")
    reading = f"cat {source}" if source else "cut -d ' ' -f 2 list/wav.scp | xargs cat"
    writing = f"dd if={output} of=copy bs=1M status=none" if output else "true"
    floor = sizes[-1].bench.shell(f"{reading} > /dev/null && {writing}").seconds
    sizes[-1].bench.shell("rm -f copy x.*")
    return [stage.title, *cells, f"{floor:.2f}", " / ".join(megabytes)]

"""`asrkit subset`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import click
import numpy as np

from asrkit.archive.files import atomic_folder
from asrkit.archive.reader import Archive, open_archive
from asrkit.cli import options
from asrkit.cli.messages import note
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.snrs import Snr, SnrList
from asrkit.corpus.splitting import assign_sides
from asrkit.errors import AsrkitError, some_of
from asrkit.text import as_id, numbered_lines
from asrkit.utterance import Batch, Utterance

_TOLERANCE = 0.1  # of the corpus, by which a side may miss its share unremarked


@dataclass
class _Among:
    """Selects utterances by listed names, and notices those that select nothing."""

    what: str
    wanted: set[str]
    names: Callable[[Utterance], set[str]]

    def check(self, archive: Archive) -> None:
        absent = set(self.wanted)
        for utterance in archive.utterances():
            absent -= self.names(utterance)
        if absent:
            raise AsrkitError(
                f"{archive.name} has no {self.what} {some_of(sorted(absent))}. "
                "See `asrkit info` or `asrkit export` for what it has."
            )

    def __call__(self, utterance: Utterance) -> bool:
        return not self.wanted.isdisjoint(self.names(utterance))


def _shares(_ctx: click.Context, _param: click.Parameter, text: str | None) -> dict[str, float]:
    if text is None:
        return {}
    shares = [Number(0, min_open=True)(item.strip().removesuffix("%")) for item in text.split(",")]
    if len(shares) < 2:
        raise click.BadParameter("give two shares or more, such as 80,10,10.")
    numbered = [f"part{i + 1}" for i in range(len(shares))]
    names = {2: ["train", "test"], 3: ["train", "dev", "test"]}.get(len(shares), numbered)
    return dict(zip(names, shares, strict=True))


@click.command()
@options.archive_input
@click.option("--ids", type=options.PATH, help="A file whose lines start with (source) ids.")
@click.option("--match", metavar="PATTERN", help="Ids that fit a shell pattern, such as 'f*'.")
@click.option("--speaker", multiple=True, help="A speaker. Repeatable.")
@click.option("--speakers", type=options.PATH, help="A file whose lines start with speakers.")
@click.option("--noise", multiple=True, help="A noise, by name. Repeatable.")
@click.option("--snr", type=SnrList(), help="SNRs as `add-noise` was given them, or `clean`.")
@click.option("--transcribed", is_flag=True, help="Utterances that have a transcript.")
@click.option("--invert", is_flag=True, help="Take what the options above would leave.")
@click.option("--first", type=click.IntRange(1), help="Stop after this many.")
@click.option(
    "--split",
    metavar="SHARES",
    callback=_shares,
    help="Such as 80,10,10: write train.h5, dev.h5 and test.h5 into the new folder -o. "
    "Two shares give train and test, and more than three part1 and so on.",
)
@click.option(
    "--by",
    type=click.Choice(["speaker", "source"]),
    help="What --split keeps on one side. Copies of a recording always stay together.  "
    "[default: speaker, if the archive has speakers]",
)
@click.option("--part", metavar="NAME", help="Write only this side of --split, as an archive.")
@options.seed
@options.stage(skip_bad=False, keep=False, text=True)
def command(
    run: Run,
    source: Path | None,
    ids: Path | None,
    match: str | None,
    speaker: tuple[str, ...],
    speakers: Path | None,
    noise: tuple[str, ...],
    snr: list[Snr] | None,
    transcribed: bool,
    invert: bool,
    first: int | None,
    split: dict[str, float],
    by: str | None,
    part: str | None,
    seed: int,
) -> None:
    """Select the utterances that meet every condition given, and split them if asked to.

    \b
    Examples:
      asrkit subset noisy.h5 --noise white --snr 10,0 -o white.h5
      asrkit subset all.h5 --split 80,10,10 --by speaker -o sets
    """
    if (by or part) and not split:
        raise AsrkitError("--by and --part belong to --split. Add it, such as --split 80,10,10.")
    if part and part not in split:
        raise AsrkitError(f"--split has no side {part}. Give --part one of {', '.join(split)}.")
    if part or not split:
        run.check_output(text=False)
    elif not run.output:
        raise AsrkitError(
            "--split writes several archives. Name a new folder with -o, or a --part."
        )
    lists = [
        _Among("id", _first_fields(ids), lambda u: {u.id, u.source}),
        _Among("speaker", {*map(as_id, speaker), *_first_fields(speakers)}, lambda u: {u.speaker}),
        _Among("noise", set(noise), lambda u: {u.noise}),
        _Among("SNR", set(map(str, snr or ())), lambda u: {u.snr_label}),
    ]
    lists = [among for among in lists if among.wanted]

    def selected(utterance: Utterance) -> bool:
        return invert != (
            all(among(utterance) for among in lists)
            and (match is None or fnmatchcase(utterance.id, match))
            and (utterance.has_text or not transcribed)
        )

    with open_archive(source) as archive:
        for among in lists:
            among.check(archive)
        if not any(map(selected, archive.utterances())):
            raise AsrkitError(f"nothing in {archive.name} meets the conditions. Loosen them.")
        if not split:
            _write(run, archive, selected, first)
            return
        by = by or ("speaker" if any(u.speaker for u in archive.utterances()) else "source")
        chosen = filter(selected, archive.utterances())
        sides, names = assign_sides(chosen, list(split.values()), by=by, seed=seed), list(split)

        sizes = np.bincount(list(sides.values())) / len(sides)
        if np.abs(sizes - np.divide([*split.values()], sum(split.values()))).max() > _TOLERANCE:
            shares = ",".join(f"{100 * size:.0f}" for size in sizes)
            note(f"there are too few {by}s for those shares, which come out as {shares}")

        def write(run: Run, name: str) -> None:
            _write(run, archive, lambda u: selected(u) and names[sides[u.source]] == name, first)

        if part or not run.output:
            write(run, str(part))
            return
        with atomic_folder(run.output) as folder:
            for name in names:
                write(
                    replace(run, output=folder / f"{name}.h5", shown=run.output / f"{name}.h5"),
                    name,
                )


def _write(
    run: Run, archive: Archive, selected: Callable[[Utterance], bool], first: int | None
) -> None:
    count = sum(map(selected, archive.utterances()))
    total = min(count, first or count)

    def tasks() -> Iterator[list[int]]:
        left = total
        for rows in archive.batches():
            batch = zip(rows, archive.read(rows), strict=True)
            if chosen := [row for row, utterance in batch if selected(utterance)][:left]:
                yield chosen
            if not (left := left - len(chosen)):
                return

    def work(chosen: list[int]) -> Batch:
        batch = archive.read(range(chosen[0], chosen[-1] + 1), archive.schema.streams)
        return [batch[row - chosen[0]] for row in chosen]

    run.write(archive.schema, run.provenance(archive.provenance), work, tasks(), total)


def _first_fields(path: Path | None) -> set[str]:
    fields = {as_id(line.split()[0]) for _, line in numbered_lines(path)} if path else set()
    if path and not fields:
        raise AsrkitError(f"{path} is empty. List one name on each line.")
    return fields

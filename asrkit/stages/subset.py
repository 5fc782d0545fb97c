"""Select utterances, or split a corpus.

An utterance is selected if it meets every condition given.

Examples:
  asrkit subset noisy.h5 --noise white --snr 10,0 -o white.h5
  asrkit subset all.h5 --split 80,10,10 --by speaker -o sets
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from asrkit.archive.files import atomic_folder, atomic_output
from asrkit.archive.reader import Archive
from asrkit.corpus.splitting import assign_sides
from asrkit.errors import AsrkitError, some_of
from asrkit.messages import inform, warn
from asrkit.pipeline.flow import Flow, Log, Task
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import encoding_setting, seed_setting, setting
from asrkit.pipeline.stage import Stage
from asrkit.stages.common.snrs import Snrs, snr_list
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


def _shares(value: str | Sequence[float]) -> dict[str, float]:
    """Each side's share, by its name."""
    items = value.split(",") if isinstance(value, str) else value
    shares = [float(str(item).strip().removesuffix("%")) for item in items]
    if len(shares) < 2 or not all(0 < share < math.inf for share in shares):
        raise ValueError("give two shares or more, each over 0, such as 80,10,10.")
    numbered = [f"part{i + 1}" for i in range(len(shares))]
    names = {2: ["train", "test"], 3: ["train", "dev", "test"]}.get(len(shares), numbered)
    return dict(zip(names, shares, strict=True))


class Subset(Stage, command="subset"):
    """Select the utterances that meet every condition given, or one `part` of a `split` of them."""

    ids: Path | str | list[str] | None = setting(
        None,
        "A file with an id at the start of each line. A recording's id also selects its noisy "
        "copies.",
    )
    match: str | None = setting(
        None, "Ids that fit a shell pattern, such as 'f*'.", metavar="PATTERN"
    )
    speaker: tuple[str, ...] = setting((), "Select this speaker.")
    speakers: Path | str | None = setting(None, "A file with a speaker at the start of each line.")
    noise: tuple[str, ...] = setting((), "A noise, room or channel effect, as `info` names it.")
    snr: Snrs | None = setting(
        None, "SNRs as `add-noise` was given them, or `clean`.", parse=snr_list, metavar="LIST"
    )
    transcribed: bool = setting(False, "Utterances that have a transcript.")
    invert: bool = setting(False, "Select the utterances that do not meet the conditions above.")
    first: int | None = setting(None, "Stop after this many utterances.", between=(1, None))
    split: str | Sequence[float] | None = setting(
        None,
        "Split in these proportions, into the new folder -o. 80,10,10 gives train.h5, dev.h5 and "
        "test.h5. Two shares give train and test; four or more give part1, part2 and so on.",
        parse=_shares,
        metavar="SHARES",
    )
    by: str | None = setting(
        None,
        "Keep each speaker, or only each source recording and its copies, within one part of "
        "--split.",
        choices=("speaker", "source"),
        shown="speaker, if the archive has speakers",
    )
    part: str | None = setting(
        None, "Write only this part of --split, such as dev, as an archive.", metavar="NAME"
    )
    seed: int = seed_setting()
    encoding: str = encoding_setting()

    def check(self) -> None:
        if (self.by or self.part) and not self.split:
            raise AsrkitError(
                "--by and --part belong to --split. Add it, such as --split 80,10,10."
            )
        if self.split and self.part and self.part not in (names := _shares(self.split)):
            raise AsrkitError(
                f"--split has no part {self.part}. Give --part one of {', '.join(names)}."
            )

    def check_output(self, run: Run) -> None:
        run.check_output(binary=bool(self.part or not self.split))

    def flow(self, run: Run, *inputs: Input) -> Flow:
        if self.split and not self.part:
            raise AsrkitError(
                "--split writes several archives. Name a new folder with -o, or a --part."
            )
        return self._sides(run.archive(*inputs))[self.part or ""]

    def write(self, run: Run, *inputs: Input) -> None:
        if self.part or not (self.split and run.output):
            super().write(run, *inputs)
            return
        sides = self._sides(run.archive(*inputs))
        with atomic_folder(run.output) as folder:
            for name, flow in sides.items():
                with atomic_output(folder / f"{name}.h5") as file:
                    run.write_into(file, flow)
                inform(f"{run.counts.summary('utterance', '')}; wrote {run.output / name}.h5")

    def _sides(self, archive: Archive) -> dict[str, Flow]:
        """By their names; with no split there is one, whose name is empty."""
        selected = self._selection(archive)
        if not self.split:
            return {"": self._selecting(archive, selected)}
        shares, by = _shares(self.split), self.by
        if by is None:
            by = "speaker" if any(u.speaker for u in archive.utterances()) else "source"
        chosen = filter(selected, archive.utterances())
        sides = assign_sides(chosen, list(shares.values()), by=by, seed=self.seed)
        sizes = np.bincount(list(sides.values())) / len(sides)
        if np.abs(sizes - np.divide([*shares.values()], sum(shares.values()))).max() > _TOLERANCE:
            found = ",".join(f"{100 * size:.0f}" for size in sizes)
            warn(f"there are too few {by}s for those shares, which come out as {found}")

        def side(number: int) -> Flow:
            return self._selecting(archive, lambda u: selected(u) and sides[u.source] == number)

        return {name: side(number) for number, name in enumerate(shares)}

    def _selection(self, archive: Archive) -> Callable[[Utterance], bool]:
        speakers = {*map(as_id, self.speaker), *self._first_fields(self.speakers)}
        snrs = [] if self.snr is None else snr_list(self.snr)
        lists = [
            _Among("id", self._first_fields(self.ids), lambda u: {u.id, u.source}),
            _Among("speaker", speakers, lambda u: {u.speaker}),
            _Among("noise", set(self.noise), lambda u: {u.noise}),
            _Among("SNR", set(map(str, snrs)), lambda u: {u.snr_label}),
        ]
        lists = [among for among in lists if among.wanted]

        def selected(utterance: Utterance) -> bool:
            return self.invert != (
                all(among(utterance) for among in lists)
                and (self.match is None or fnmatchcase(utterance.id, self.match))
                and (utterance.has_text or not self.transcribed)
            )

        for among in lists:
            among.check(archive)
        if not any(map(selected, archive.utterances())):
            raise AsrkitError(f"nothing in {archive.name} meets the conditions. Loosen them.")
        return selected

    def _selecting(self, archive: Archive, selected: Callable[[Utterance], bool]) -> Flow:
        flow = selection(archive, selected, self.first)
        return replace(flow, provenance=self.after(archive.provenance))

    def _first_fields(self, path: Path | str | list[str] | None) -> set[str]:
        if isinstance(path, list):  # from Python
            if not (path and all(isinstance(name, str) for name in path)):
                raise AsrkitError("ids is not a list of strings. List one id or more.")
            return set(map(as_id, path))
        lines = numbered_lines(Path(path), self.encoding) if path else ()
        fields = {as_id(line.split()[0]) for _, line in lines}
        if path and not fields:
            raise AsrkitError(f"{path} is empty. List one name on each line.")
        return fields


def selection(
    archive: Archive, selected: Callable[[Utterance], bool], first: int | None = None
) -> Flow:
    """The utterances that are `selected` by their metadata, or the `first` of them."""
    count = sum(map(selected, archive.utterances()))
    total = min(count, first or count)

    def tasks(seconds: float) -> Iterator[Task]:
        left = total
        for rows in archive.batches(seconds):
            batch = zip(rows, archive.read(rows), strict=True)
            if chosen := [(row, u.seconds) for row, u in batch if selected(u)][:left]:
                numbers, lengths = zip(*chosen, strict=True)
                yield Task(len(chosen), sum(lengths), numbers)
            if not (left := left - len(chosen)):
                return

    def make(chosen: Sequence[int], wanted: Collection[str], _: Log) -> Batch:
        batch = archive.read(range(chosen[0], chosen[-1] + 1), wanted)
        return [batch[row - chosen[0]] for row in chosen]

    return replace(Flow.of(archive), count=total, tasks=tasks, make=make, archive=None)

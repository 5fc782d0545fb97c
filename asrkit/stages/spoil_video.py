"""Spoil the video as real filming does: sway, tilt, zoom, bad light, bystanders.

There is a copy of each utterance for each spoiling. Its id gains a suffix such as -sway, and
`score` tables it as a condition. No pictures are stored: they are spoiled whenever they are read.

Example:
  asrkit spoil-video test.h5 --spoiling clean --spoiling sway --spoiling mirror -o spoiled.h5
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import seeded
from asrkit.pipeline.flow import Flow, Log, Task
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import seed_setting, setting
from asrkit.pipeline.stage import Stage
from asrkit.stages.common.video_order import require_video
from asrkit.utterance import CLEAN, Batch, Utterance
from asrkit.visual import SPOILING_NAMES


class SpoilVideo(Stage, command="spoil-video"):
    """Make a copy of each utterance for each way to spoil its video."""

    spoiling: tuple[str, ...] = setting(
        (),
        "What is done to the pictures. `clean` gives an untouched copy.",
        choices=[CLEAN, *SPOILING_NAMES],
        shown="all but clean",
    )
    draw: int | None = setting(
        None,
        "Give each recording only this many of the spoilings, drawn at random.",
        between=(1, None),
        shown="all",
    )
    bystander: tuple[str, ...] = setting(
        (),
        "A video of another talker, or a folder of them, to put beside the talker.",
        metavar="FILE|FOLDER",
        shown="the talker's mirror image, at another moment",
    )
    seed: int = seed_setting()

    def files(self) -> Iterator[Path]:
        for path in map(Path, self.bystander):
            yield from (
                sorted(x for x in path.rglob("*") if x.is_file()) if path.is_dir() else [path]
            )

    @cached_property
    def _bystanders(self) -> list[str]:
        videos = [str(path.absolute()) for path in self.files() if _has_picture(path)]
        if self.bystander and not videos:
            raise AsrkitError(
                f"there is no video in {', '.join(self.bystander)}. Give --bystander a video "
                "file, or a folder of them."
            )
        return videos

    def flow(self, run: Run, *inputs: Input) -> Flow:
        upstream = run.flow(*inputs)
        if any(
            x.front_end.analysis.get("kind") == "lips" for x in upstream.schema.streams.values()
        ):
            raise AsrkitError(
                f"{upstream.name} holds lip features, which would stay unspoiled. Run "
                "`spoil-video` before `featurize --kind lips`."
            )
        if upstream.archive is not None:
            require_video(upstream.archive)
        names = list(dict.fromkeys(self.spoiling or SPOILING_NAMES))
        copies, bystanders = min(self.draw or len(names), len(names)), self._bystanders
        make_input = upstream.make

        def tasks(seconds: float) -> Iterator[Task]:
            for count, length, what in upstream.tasks(seconds / copies):
                yield Task(count * copies, length * copies, what)

        def make(what: Any, wanted: Collection[str], log: Log) -> Batch:
            batch = []
            for original in make_input(what, wanted, log):
                drawn = seeded(self.seed, original.source).permutation(len(names))[:copies]
                batch += [self._copy(original, names[i], bystanders) for i in sorted(drawn)]
            return batch

        return replace(
            upstream,
            provenance=self.after(upstream.provenance),
            count=upstream.count * copies,
            tasks=tasks,
            make=make,
            ids=lambda: (key + _suffix(name) for key in upstream.ids() for name in names),
            archive=None,
        )

    def _copy(self, original: Utterance, name: str, bystanders: list[str]) -> Utterance:
        copy = replace(original, streams=dict(original.streams), measures=dict(original.measures))
        if name != CLEAN:
            # By the source, so that a recording's noisy copies go on sharing their pictures.
            rng = seeded(self.seed, original.source, name)
            seed, others = (
                int(rng.integers(1 << 31)),
                [x for x in bystanders if x != original.video],
            )
            other = others[rng.integers(len(others))] if others and "bystander" in name else ""
            steps = [*json.loads(original.video_spoiling or "[]"), [name, seed, other]]
            copy.id, copy.video_spoiling = original.id + _suffix(name), json.dumps(steps)
            copy.noise = f"{original.noise}+{name}" if original.noise else name
        return copy


def _suffix(name: str) -> str:
    return "" if name == CLEAN else f"-{name}"


def _has_picture(path: Path) -> bool:
    from asrkit.corpus.video import contents  # imports PyAV

    try:
        return contents(path).has_picture
    except AsrkitError:  # a folder may hold other files too
        return False

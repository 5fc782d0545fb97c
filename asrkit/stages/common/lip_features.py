"""`asrkit featurize --kind lips`."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Self

import numpy as np

import asrkit.stages.featurize  # noqa: F401  # the method that is defined first is the default
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.schema import Stream
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import seeded
from asrkit.pipeline.flow import Flow, Task
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import seed_setting, setting
from asrkit.pipeline.stage import Step, Transform
from asrkit.stages.common.spectra import RECORDED, SPECTRA
from asrkit.stages.common.video_order import reordered, require_video, tasks_by_video, video_order
from asrkit.utterance import Batch, Utterance
from asrkit.visual import FRAME_RATE


class LipFeatures(Transform, command="featurize", method="lips"):
    """The mouth's shape, from the video.

    Among several faces, the sound tells who talks. A video that is of no use is named, and stops
    nothing.
    """

    chooser = "kind"

    lip_features: str = setting(
        "symmetric",
        "150 values for LDA, of the lips and jaw whatever the mirror or light, or of the mouth's "
        "plain 2-D DCT; or the fusion paper's 32, from two profiles.",
        choices=("symmetric", "dct", "profiles"),
    )
    picture: str = setting(
        "auto",
        "What the video shows. auto takes a small picture with no face for a mouth.",
        choices=("auto", "face", "mouth"),
    )
    deltas: int = setting(0, "Orders of derivative.", between=(0, 3))
    copies: int = setting(
        1,
        "Of each utterance, with the original. The others' crops are spoiled. Train on 3.",
        between=(1, 100),
    )
    seed: int = seed_setting()

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        if (archive := upstream.archive) is None:
            return upstream
        require_video(archive)
        return replace(upstream, tasks=partial(tasks_by_video, archive))

    def step(self, run: Run, upstream: Flow) -> Step:
        from asrkit.stages.common.watching import watch  # imports scikit-image and PyAV
        from asrkit.visual.lips import Copy, Lips
        from asrkit.visual.talker import loudness

        lips, inline = Lips(self.lip_features, self.deltas), upstream.schema.streams.get("video")
        front_end = FrontEnd({"kind": "lips"} | asdict(lips), hints={"picture": self.picture})
        writes = {
            "features": Stream(FRAME_RATE, front_end, (lips.dims,)),
            "confidence": Stream(FRAME_RATE, front_end),
        }

        audio = upstream.schema.streams.get("audio")

        def copy_of(utterance: Utterance, number: int) -> Copy:
            samples = utterance.streams.get("audio")
            level = loudness(samples, audio.rate) if audio and samples is not None else None
            return Copy(level, seeded(self.seed, utterance.id) if number else None)

        def describe(alike: Batch, copies: list[Copy]) -> None:
            try:
                remarks = watch(alike, copies, lips, self.picture, inline.rate if inline else None)
            except AsrkitError as error:
                for utterance in alike:
                    utterance.fail(str(error))
                return
            for utterance, remark in zip(alike, remarks, strict=True):
                if "features" not in utterance.streams:
                    utterance.pass_over()
                utterance.remark(remark)

        def process(batch: Batch) -> None:
            batch[:] = [_numbered(u, number) for u in batch for number in range(self.copies)]
            videos: dict[object, list[int]] = {}  # noisy copies share their video too
            for i in (i for i, u in enumerate(batch) if not u.skipped):
                videos.setdefault(batch[i].video_key, []).append(i)
            for rows in videos.values():
                describe(
                    [batch[i] for i in rows], [copy_of(batch[i], i % self.copies) for i in rows]
                )
            for utterance in (u for u in batch if not u.skipped):
                trust = utterance.streams.get("confidence")
                utterance.measures["tracking"] = 0.0 if trust is None else float(trust.mean())

        may_read = upstream.schema.streams.keys() & {"audio", "video"}
        return Step(process, (), writes, may_read, RECORDED + SPECTRA, ["tracking"])

    def flow(self, run: Run, *inputs: Input) -> Flow:
        upstream, copies = run.flow(*inputs), self.copies
        if upstream.archive is not None and (order := video_order(upstream.archive)) is not None:
            grouped = run.archive(reordered(upstream.archive, order))
            back = copies * np.argsort(order)[:, None] + np.arange(copies)
            return reordered(run.archive(self.flow(run, grouped)), back.ravel())
        flow = super().flow(run, upstream)

        def tasks(seconds: float) -> Iterator[Task]:
            for count, length, what in flow.tasks(seconds / copies):
                yield Task(count * copies, length * copies, what)

        return replace(flow, count=flow.count * copies, tasks=tasks)

    def packed(self) -> Self:
        return replace(super().packed(), copies=1)


def _numbered(utterance: Utterance, number: int) -> Utterance:
    if not number:
        return utterance
    streams, measures = dict(utterance.streams), dict(utterance.measures)
    return replace(utterance, id=f"{utterance.id}-copy{number}", streams=streams, measures=measures)


def lips_like(front_end: FrontEnd) -> LipFeatures:
    """The stage that gives the features which a front end describes."""
    settings = {name: value for name, value in front_end.analysis.items() if name != "kind"}
    return LipFeatures(**settings, picture=front_end.hints.get("picture", "auto"))

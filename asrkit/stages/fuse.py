"""Recognise words from the audio features in IN and the lips together.

Both streams' best sentences are scored by both models, and the scores are weighed. Where the
mouth was not seen the audio decides, and without sound the lips do. The weight that was used is
recorded as the measure video_weight.

Example:
  asrkit fuse test.mfcc.h5 --video test.lips.h5 --model am.h5 --video-model vm.h5 -o hyp.h5
"""

import time
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

from asrkit.archive.policies import FittedPolicy, check_policy
from asrkit.archive.trained import Part, Trained, load_trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.fusion.policy import Cues, Policy
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import setting
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.stages.common.judging import Judge, check_strictness
from asrkit.stages.common.searching import reject_setting, strictness_setting
from asrkit.stages.common.tables import hypothesis_streams
from asrkit.stages.common.two_streams import StreamSettings, TwoStreams
from asrkit.utterance import Utterance

_EQUAL_WEIGHT = 0.5


class WeightSettings(Operation):
    """How far the lips are trusted."""

    _: KW_ONLY
    weight: float | None = setting(
        None, "The video's, if fixed.", between=(0, 1), shown=str(_EQUAL_WEIGHT)
    )
    policy: Part[FittedPolicy] | None = setting(None, "From `train-fusion`, in place of --weight.")

    def check(self) -> None:
        if self.policy and self.weight is not None:
            raise AsrkitError("a policy chooses the weight. Give --weight or --policy, not both.")
        super().check()


@dataclass(frozen=True)
class FusedRecogniser:
    """A `Recogniser`'s like, for both streams."""

    streams: TwoStreams
    policy: Policy | None
    weight: float
    judges: list[Judge]  # of the audio and the video

    def adaptation(self, utterances: Iterable[Array]) -> None:
        """Fusion does not adapt."""

    def __call__(self, utterance: Utterance, adaptation: Array | None = None) -> None:
        """Add the words, the list and the weight used, unless neither stream is of use."""
        seen = self.streams.seen(utterance)
        self.streams.fuser(utterance, seen, self.policy, self.weight, self.judges)
        if "fusion_snr" in utterance.measures or utterance.status.reason:
            return
        if "words" not in utterance.streams:
            utterance.remark("neither its sound nor its video is of use; it counts as errors")
        elif utterance.measures["video_weight"]:
            utterance.remark("it has no usable sound, so the lips decide")
        else:
            utterance.remark("it has no usable video, so the audio decides")


class Fuse(Transform, WeightSettings, StreamSettings, command="fuse"):
    """Recognise words from audio features and the lips together."""

    reject: bool = reject_setting()
    strictness: float = strictness_setting()
    timing: bool = setting(False, "Record each utterance's processor time, in ms.")

    @cached_property
    def _policy(self) -> Trained[FittedPolicy] | None:
        return load_trained(self.policy, "fusion") if self.policy else None

    def recogniser(self, run: Run, upstream: Flow) -> FusedRecogniser:
        """What is done to each utterance, once the features have been checked."""
        streams, policy = TwoStreams(self, upstream, run), None
        if trained := self._policy:
            front_end = streams.features.front_end
            check_policy(trained, front_end, streams.models, allow=self.allow_mismatch)
            policy, streams.inputs["policy"] = trained.content.policy, trained.provenance
        judges = [
            Judge(x, streams.fuser.task, self.reject, self.strictness) for x in streams.models
        ]
        check_strictness(self.strictness, *judges)
        return FusedRecogniser(
            streams, policy, _EQUAL_WEIGHT if self.weight is None else self.weight, judges
        )

    def step(self, run: Run, upstream: Flow) -> Step:
        recognise = self.recogniser(run, upstream)

        def fuse(utterance: Utterance) -> None:
            started = time.thread_time()
            recognise(utterance)
            utterance.measures["fusion_ms"] = 1000 * (time.thread_time() - started)

        measures = ["confidence", "video_weight", *(f"fusion_{name}" for name in Cues._fields)]
        if any(judge.threshold is not None for judge in recognise.judges):
            measures.append("command_score")
        return Step(
            each(fuse),
            (),  # the lips may serve where the audio is missing
            hypothesis_streams(recognise.streams.features, "word"),
            may_read=recognise.streams.reads,
            spends=recognise.streams.reads,
            measures=[*measures, "fusion_ms"] if self.timing else measures,
            inputs=recognise.streams.inputs,
        )

    def packed(self) -> Self:
        """A system watches each recording's own video."""
        return replace(
            super().packed(),
            model=self.trained,
            video_model=self.trained_video,
            video=None,
            grammar=self.word_graph,
            lm=None,
            lexicon=None,
            policy=self._policy,
            timing=False,
        )

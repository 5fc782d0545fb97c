"""Recognise words from the audio features in IN and the lips together.

The audio and the video each propose their best sentences. Both models score all of these, and the
sentence with the highest weighted sum of the two scores wins.

Use --policy to choose the weight for each utterance. It lowers the weight of noisy sound, and
ignores a face that the lip model was not trained on. A fixed --weight does neither. If the mouth
cannot be seen, the audio is used alone; if there is no sound, the lips are. --adapt applies only
to the audio.

Example:
  asrkit fuse test.mfcc.h5 --video test.lips.h5 --model am.h5 --video-model vm.h5 -o hyp.h5
"""

import time
from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Self

from asrkit.archive.policies import FittedPolicy, check_policy
from asrkit.archive.trained import Part, Trained, load_trained
from asrkit.errors import AsrkitError
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import setting
from asrkit.pipeline.stage import Step, Transform
from asrkit.stages.common.fusing import MEASURES, FusedRecogniser
from asrkit.stages.common.judging import check_strictness
from asrkit.stages.common.searching import reject_setting, strictness_setting
from asrkit.stages.common.tables import hypothesis_streams
from asrkit.stages.common.two_streams import StreamSettings, TwoStreams
from asrkit.utterance import Batch, Utterance, for_each

_EQUAL_WEIGHT = 0.5


class WeightSettings(Operation):
    """How far the lips are trusted."""

    _: KW_ONLY
    weight: float | None = setting(
        None,
        "A fixed weight for the video: 0 uses only the audio, and 1 only the lips.",
        between=(0, 1),
        shown=str(_EQUAL_WEIGHT),
    )
    policy: Part[FittedPolicy] | None = setting(
        None, "A policy from `train-fusion`, which chooses the weight for each utterance."
    )

    def check(self) -> None:
        if self.policy and self.weight is not None:
            raise AsrkitError("a policy chooses the weight. Give --weight or --policy, not both.")
        super().check()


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
        weight = _EQUAL_WEIGHT if self.weight is None else self.weight
        recognise = FusedRecogniser(streams, policy, weight, self.reject, self.strictness)
        check_strictness(self.strictness, *recognise.judges)
        return recognise

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        return self.adaptable(run, upstream)

    def step(self, run: Run, upstream: Flow) -> Step:
        recognise = self.recogniser(run, upstream)
        adaptation = recognise.streams.adaptations(run, upstream)

        def fuse(utterance: Utterance) -> None:
            started = time.thread_time()
            recognise(utterance, adaptation(utterance))
            utterance.measures["fusion_ms"] = 1000 * (time.thread_time() - started)

        def process(batch: Batch) -> None:
            recognise.streams.lips.prepare(batch)
            for_each(batch, fuse)

        measures = [*MEASURES, *([] if recognise.threshold is None else ["command_score"])]
        return Step(
            process,
            (),  # the lips may serve where the audio is missing
            hypothesis_streams(recognise.streams.features, "word"),
            may_read=recognise.streams.reads,
            spends=[*recognise.streams.reads, "mfcc"],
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

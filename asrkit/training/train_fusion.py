"""Learn how far to trust the lips, given the state of the sound and of the video.

IN holds the audio features of transcribed development speech, from clean to very noisy. Neither
model should have been trained on it. The true SNRs are not used. The policy also learns how well
the lips usually fit their model, and how likely the fused words are to be right.

Example:
  asrkit train-fusion dev.mfcc.h5 --video dev.lips.h5 --model am.h5 --video-model vm.h5 -o p.h5
"""

from collections.abc import Collection
from dataclasses import KW_ONLY, replace
from typing import Any, NamedTuple

import numpy as np

from asrkit.archive.policies import FittedPolicy, fingerprint_of
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.evaluation.edits import word_errors
from asrkit.fusion.automaton import WEIGHTS
from asrkit.fusion.combination import Candidates
from asrkit.fusion.confidence import calibrated
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues, Trials, train_policy
from asrkit.pipeline.flow import Flow, Log
from asrkit.pipeline.operation import as_function
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import seed_setting, setting
from asrkit.stages.common.lip_sources import StoredLips
from asrkit.stages.common.searching import features_for
from asrkit.stages.common.transcripts import Transcripts
from asrkit.stages.common.two_streams import StreamSettings, TwoStreams
from asrkit.training.trainer import Trainer
from asrkit.utterance import Batch, Utterance

MAX_CAUTION = 10  # errors an utterance, either way


class _Trial(NamedTuple):
    """An utterance's audio, paired with one video."""

    cues: Cues
    candidates: Candidates
    said: list[str]
    errors: Array  # expected, at each of WEIGHTS
    is_spoiled: bool


class TrainFusion(Trainer[FittedPolicy], StreamSettings, command="train-fusion"):
    """Learn the policy that gives the video its weight in `Fuse`, on development speech."""

    _: KW_ONLY
    spoiled_video: Data | None = setting(
        None,
        "Lip features of the same recordings after `spoil-video`. Each utterance of IN is tried "
        "with each of these too, so that the policy learns what poor video is worth.",
    )
    method: str = setting(  # type: ignore[misc]
        "automaton",
        "How weights are learned. automaton is the method of Liang et al., and grid tries every "
        "weight. imm and csmaf track the noise with Kalman filters, and nn is a neural network.",
        choices=list(SNR_ESTIMATORS),
    )
    levels: int = setting(
        10,
        "How many levels of the audio's reliability get a weight of their own.",
        between=(1, 100),
    )
    caution: float = setting(
        0.05,
        "Lean towards the lips by this many errors an utterance, since they are safer in a noise "
        "that IN lacks. An audio model that was trained on varied noise needs little. "
        "A negative value leans towards the sound.",
        between=(-MAX_CAUTION, MAX_CAUTION),
    )
    synchronous: bool = setting(
        False,
        "When the sound is too noisy to show where each word lies, take the word times from the "
        "lips. This needs video that is within about 50 ms of its sound.",
    )
    seed: int = seed_setting()

    def result(self, run: Run, *inputs: Input) -> Trained[FittedPolicy]:
        archive = run.archive(*inputs)
        streams = TwoStreams(self, flow := Flow.of(archive), run)
        found = self._trials(run, flow, streams)
        cues, _, _, errors, spoiled = zip(*found, strict=True)
        trials = Trials(*map(np.array, (cues, errors, spoiled)))
        policy = train_policy(
            self.method, trials, levels=self.levels, caution=self.caution, seed=self.seed
        )
        policy = calibrated(policy, [trial[:3] for trial in found])
        if self.synchronous:
            policy = policy.as_synchronous()
        provenance = run.learned(self.after(archive.provenance, **streams.inputs), archive)
        fitted = FittedPolicy(policy, fingerprint_of(streams.models))
        return Trained(fitted, streams.features.front_end, provenance, "fusion", "the policy")

    def _trials(self, run: Run, flow: Flow, streams: TwoStreams) -> list[_Trial]:
        spoiled, adaptation = self._spoiled(run, flow, streams), streams.adaptations(run, flow)
        transcripts = Transcripts(None, "", "")

        def make(what: Any, wanted: Collection[str], log: Log) -> Batch:
            streams.lips.prepare(batch := flow.make(what, wanted, log))
            return batch

        def tried(utterance: Utterance) -> list[_Trial]:
            said, trials = transcripts.said(utterance), []
            heard = streams.heard(utterance, adaptation(utterance))
            videos = [streams.lips.of(utterance), *(spoiled.spoiled(utterance) if spoiled else ())]
            for number, seen in enumerate(map(streams.seen, videos)):
                if heard and seen:
                    cues = streams.cues(utterance, heard, seen, self.method)
                    in_step = self.synchronous and cues.needs_video_times
                    candidates = Candidates.of(heard, seen, in_step=in_step)
                    wrong = [word_errors(said, sentence) for sentence in candidates.sentences]
                    errors = candidates.chances(WEIGHTS) @ wrong
                    is_spoiled = bool(number or utterance.video_spoiling)
                    trials.append(_Trial(cues, candidates, said, errors, is_spoiled))
            if not trials:
                utterance.pass_over("it is left out, since it lacks sound or video")
            return trials

        watched = replace(flow, make=make)
        with run.gather(watched, (), tried, skip_bad=self.skip_bad, reads=streams.reads) as batches:
            found = [trial for batch in batches for trials in batch for trial in trials]
        run.counts.require_some()
        return found

    def _spoiled(self, run: Run, audio: Flow, streams: TwoStreams) -> StoredLips | None:
        if self.spoiled_video is None:
            return None
        archive = run.archive(self.spoiled_video)
        features_for(Flow.of(archive), self.trained_video, allow_mismatch=self.allow_mismatch)
        if not (lips := StoredLips(archive, audio)).has_spoiled:
            raise AsrkitError(
                f"{archive.name} has no spoiled video. Make it with "
                "`spoil-video | featurize --kind lips`, or leave out --spoiled-video."
            )
        streams.inputs["spoiled video"] = archive.provenance
        return lips


train_fusion = as_function("train_fusion", TrainFusion)

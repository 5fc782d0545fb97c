"""Learn how far to trust the lips, given the noise.

IN holds the audio features of transcribed development speech, from clean to very noisy. Neither
model should have been trained on it. The true SNRs are not used.

Example:
  asrkit train-fusion dev.mfcc.h5 --video dev.lips.h5 --model am.h5 --video-model vm.h5 -o p.h5
"""

from dataclasses import KW_ONLY

import numpy as np

from asrkit.archive.policies import FittedPolicy, fingerprint_of
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.evaluation.edits import word_errors
from asrkit.fusion.automaton import WEIGHTS
from asrkit.fusion.combination import Candidates
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues, train_policy
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import seed_setting, setting
from asrkit.stages.common.transcripts import Transcripts
from asrkit.stages.common.two_streams import StreamSettings, TwoStreams
from asrkit.training.trainer import Trainer
from asrkit.utterance import Utterance


class TrainFusion(Trainer[FittedPolicy], StreamSettings, command="train-fusion"):
    """Learn the policy that gives the video its weight in `Fuse`, on development speech."""

    _: KW_ONLY
    method: str = setting(  # type: ignore[misc]
        "automaton",
        "automaton is the second paper's, repaired, and grid is the search that it can at best "
        "equal. imm, csmaf and nn are our readings of that paper's rivals.",
        choices=list(SNR_ESTIMATORS),
    )
    levels: int = setting(
        10, "Levels of reliability, each with its own weight. nn has none.", between=(1, 100)
    )
    caution: float = setting(
        0.16,
        "Errors charged to each utterance for trusting the audio, since in a noise that IN lacks "
        "the lips are safer. A model that was trained on varied noise needs little.",
        between=(0, 10),
    )
    seed: int = seed_setting()

    def result(self, run: Run, *inputs: Input) -> Trained[FittedPolicy]:
        archive = run.archive(*inputs)
        streams, transcripts = (
            TwoStreams(self, flow := Flow.of(archive), run),
            Transcripts(None, "", ""),
        )

        def trial(utterance: Utterance) -> Array | None:
            """The cues, and then the expected errors at each weight."""
            reference = transcripts.said(utterance)
            heard, seen = streams.fuser.hear(utterance), streams.seen(utterance)
            if not (heard and seen):
                utterance.pass_over("it is left out, since it lacks sound or video")
                return None
            candidates = Candidates.of(heard, seen.reading)
            wrong = [word_errors(reference, s) for s in candidates.sentences]
            cues = streams.fuser.cues(utterance, heard, seen, self.method)
            return np.array([*cues, *candidates.chances(WEIGHTS) @ wrong])

        with run.gather(flow, (), trial, skip_bad=self.skip_bad, reads=streams.reads) as found:
            trials = [row for rows in found for row in rows]
        run.counts.require_some()
        cues, errors = np.hsplit(np.array(trials), [len(Cues._fields)])
        policy = train_policy(
            self.method, cues, errors, levels=self.levels, caution=self.caution, seed=self.seed
        )
        provenance = run.learned(self.after(archive.provenance, **streams.inputs), archive)
        fitted = FittedPolicy(policy, fingerprint_of(streams.models))
        return Trained(fitted, streams.features.front_end, provenance, "fusion", "the policy")


train_fusion = as_function("train_fusion", TrainFusion)

"""`asrkit fuse`."""

import math
import time
from pathlib import Path

import click
import numpy as np

from asrkit.archive.frontend import check_front_end
from asrkit.archive.policies import load_policy
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.searching import hypothesis_streams, sentence_table, word_table
from asrkit.cli.two_streams import StreamOptions, TwoStreams, open_streams, stream_options
from asrkit.errors import AsrkitError
from asrkit.fusion.combination import Candidates
from asrkit.fusion.policy import Cues, Policy
from asrkit.hmm.recognition import Aligner
from asrkit.utterance import Batch, Utterance, for_each


@click.command()
@stream_options
@click.option("--weight", default=0.5, type=Number(0, 1), help="The video's fixed weight.")
@click.option(
    "--policy", "policy_path", type=options.PATH, help="From `train-fusion`, in place of --weight."
)
@click.option("--timing", is_flag=True, help="Record each utterance's processor time, in ms.")
@options.stage()
def command(
    run: Run, chosen: StreamOptions, weight: float, policy_path: Path | None, timing: bool
) -> None:
    """Recognise words from the audio features in IN and the lips together.

    Both streams' best sentences are scored by both models, and the scores are weighed. Where the
    mouth was not seen the audio decides, and without sound the lips do. The weight that was used
    is recorded as the measure video_weight.

    \b
    Example:
      asrkit fuse test.mfcc.h5 --video test.lips.h5 --model am.h5 --video-model vm.h5 -o hyp.h5
    """
    if policy_path and options.was_given("weight"):
        raise AsrkitError("a policy chooses the weight. Give --weight or --policy, not both.")
    with open_streams(chosen, run.jobs) as streams:
        policy = _checked_policy(policy_path, streams, chosen) if policy_path else None
        aligners = [Aligner(model, streams.network.words) for model in streams.models]

        def step(utterance: Utterance) -> None:
            started = time.thread_time()
            heard, seen = streams.read(utterance)
            if not (heard or seen):
                return
            used = 0.0 if heard else 1.0
            if heard and seen:
                cues = streams.cues(utterance, heard, seen, policy.method if policy else "grid")
                used = policy.weight(cues) if policy else weight
                utterance.measures |= {f"fusion_{name}": x for name, x in cues._asdict().items()}
            candidates = Candidates.of(heard, seen)
            scores = candidates.combined(used)
            ranked = {
                candidates.sentences[i]: scores[i] for i in np.argsort(-scores, kind="stable")
            }
            words = next(iter(ranked))
            if heard and heard.trellis.score(words) > -math.inf:
                path = aligners[0].align(utterance.streams["features"], list(words))
                timed_by = streams.features
            else:
                path = aligners[1].align(streams.lip_features(utterance), list(words))
                timed_by = streams.lips
            confidences = candidates.confidences(used, words)
            utterance.streams["words"] = word_table(path, timed_by, confidences)
            utterance.streams["nbest"] = sentence_table(ranked)
            utterance.measures["video_weight"] = used
            utterance.measures["fusion_ms"] = 1000 * (time.thread_time() - started)

        def process(batch: Batch) -> Batch:
            for utterance in batch:
                utterance.idle = False  # the lips may serve where the audio is missing
                for name in measures:
                    utterance.measures.pop(name, None)
            return for_each(batch, step)

        measures = ["video_weight", *(f"fusion_{name}" for name in Cues._fields)]
        run.transform(
            streams.audio,
            process,
            reads=streams.reads,
            writes=hypothesis_streams(streams.features, "word"),
            measures=measures + ["fusion_ms"] * timing,
            inputs=streams.inputs,
            check=lambda batch: streams.report(batch, _remark),
        )


def _checked_policy(path: Path, streams: TwoStreams, chosen: StreamOptions) -> Policy:
    trained = load_policy(path)
    check_front_end(
        streams.features.front_end,
        streams.audio.name,
        trained.front_end,
        str(path),
        allow_mismatch=chosen.allow_mismatch,
    )
    alike = trained.front_end == streams.features.front_end
    if not (chosen.allow_mismatch or (alike and trained.content.models == streams.fingerprint)):
        other = f"models than {chosen.model} and {chosen.video_model}" if alike else "enhancement"
        raise AsrkitError(
            f"{path} was trained with other {other}. Train it again, or pass --allow-mismatch."
        )
    streams.inputs["policy"] = trained.provenance
    return trained.content.policy


def _remark(utterance: Utterance) -> str:
    if utterance.problem or "fusion_snr" in utterance.measures:
        return ""
    if "words" not in utterance.streams:
        return "neither its sound nor its video is of use; it counts as errors"
    if utterance.measures["video_weight"]:
        return "it has no usable sound, so the lips decide"
    return "it has no usable video, so the audio decides"

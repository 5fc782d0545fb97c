"""`asrkit fuse`."""

import time
from pathlib import Path

import click

from asrkit.archive.policies import check_policy, load_policy
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.cli.two_streams import StreamOptions, open_streams, stream_options, weight_options
from asrkit.fusion.policy import Cues
from asrkit.stages.tables import hypothesis_streams
from asrkit.utterance import Batch, Utterance, for_each


@click.command()
@stream_options
@weight_options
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
    with open_streams(chosen, run.jobs) as streams:
        policy = None
        if policy_path:
            trained, front_end = load_policy(policy_path), streams.features.front_end
            check_policy(
                trained, policy_path, front_end, streams.models, allow=chosen.allow_mismatch
            )
            policy, streams.inputs["policy"] = trained.content.policy, trained.provenance

        def step(utterance: Utterance) -> None:
            started = time.thread_time()
            streams.fuser(utterance, streams.seen(utterance), policy, weight)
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


def _remark(utterance: Utterance) -> str:
    if utterance.problem or "fusion_snr" in utterance.measures:
        return ""
    if "words" not in utterance.streams:
        return "neither its sound nor its video is of use; it counts as errors"
    if utterance.measures["video_weight"]:
        return "it has no usable sound, so the lips decide"
    return "it has no usable video, so the audio decides"

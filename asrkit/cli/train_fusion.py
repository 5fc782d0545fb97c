"""`asrkit train-fusion`."""

from collections.abc import Iterator

import click
import numpy as np

from asrkit.archive.policies import FittedPolicy, fingerprint_of, save_policy
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.transcripts import Transcripts
from asrkit.cli.two_streams import StreamOptions, TwoStreams, open_streams, stream_options
from asrkit.evaluation.scoring import count_errors
from asrkit.fusion.automaton import WEIGHTS
from asrkit.fusion.combination import Candidates
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues, train_policy
from asrkit.text import word_key
from asrkit.utterance import Batch, Utterance, for_each, with_only


@click.command()
@stream_options
@click.option(
    "--method",
    default="automaton",
    type=click.Choice(list(SNR_ESTIMATORS)),
    help="automaton is the paper's, repaired, and grid is the search that it can at best equal. "
    "imm, csmaf and nn are our readings of the paper's rivals.",
)
@click.option(
    "--levels",
    default=10,
    type=click.IntRange(1, 100),
    help="Levels of reliability, each with its own weight. nn has none.",
)
@click.option(
    "--caution",
    default=0.16,
    type=Number(0, 10),
    help="Errors charged to each utterance for trusting the audio, since in a noise that IN lacks "
    "the lips are safer. A model that was trained on varied noise needs little.",
)
@options.seed
@options.stage(keep=False)
def command(
    run: Run, chosen: StreamOptions, method: str, levels: int, caution: float, seed: int
) -> None:
    """Learn what weight the video deserves, from transcribed development speech.

    IN holds its audio features, from clean to very noisy. Neither model should have been trained
    on it. The true SNRs are not used.

    \b
    Example:
      asrkit train-fusion dev.mfcc.h5 --video dev.lips.h5 --model am.h5 --video-model vm.h5 -o p.h5
    """
    with open_streams(chosen, run.jobs) as streams:
        trials = list(_trials(run, streams, method))
        provenance = run.learned(streams.audio, **streams.inputs)
    run.require_some()
    cues, errors = np.hsplit(np.concatenate(trials), [len(Cues._fields)])
    policy = train_policy(method, cues, errors, levels=levels, caution=caution, seed=seed)
    fitted = FittedPolicy(policy, fingerprint_of(streams.models))
    save_policy(run.output, Trained(fitted, streams.features.front_end, provenance))
    run.finish(provenance)


def _trials(run: Run, streams: TwoStreams, method: str) -> Iterator[Array]:
    """For each batch, each utterance's cues and then its expected errors at each weight."""
    archive, transcripts = streams.audio, Transcripts(None, "", "")

    def work(rows: range) -> tuple[Batch, Array]:
        found = []

        def step(utterance: Utterance) -> None:
            reference = transcripts.keys(utterance)
            heard, seen = streams.fuser.hear(utterance), streams.seen(utterance)
            if not (heard and seen):
                utterance.idle = True
                return
            candidates = Candidates.of(heard, seen.reading)
            wrong = [
                sum(count_errors(reference, list(map(word_key, s)))) for s in candidates.sentences
            ]
            errors = candidates.chances(WEIGHTS) @ wrong
            found.append([*streams.fuser.cues(utterance, heard, seen, method), *errors])

        batch = for_each(archive.read(rows, streams.reads), step)
        return with_only(batch), np.reshape(found, (-1, len(Cues._fields) + len(WEIGHTS)))

    with run.map(work, archive.batches(), len(archive)) as results:
        for batch, found in results:
            streams.report(batch, lambda u: "left out: it lacks sound or video" * u.idle)
            run.settle(batch)
            yield found

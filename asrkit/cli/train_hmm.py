"""`asrkit train-hmm`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from asrkit.archive.models import save_model
from asrkit.archive.reader import open_archive
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Trained
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, counted, note, progress
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.training_data import TrainingData
from asrkit.cli.transcripts import Transcripts
from asrkit.errors import AsrkitError
from asrkit.frontend.cepstrum import loudness_weights
from asrkit.hmm.flat_start import Endpointer, EvenAligner, flat_model, survey_corpus
from asrkit.hmm.lexicon import Lexicon, read_lexicon
from asrkit.hmm.model import Decoding, Model
from asrkit.hmm.training import Options, Progress, train
from asrkit.text import words_of


@click.command()
@options.archive_input
@click.option(
    "--lexicon",
    "lexicon_path",
    type=options.PATH,
    help="Lines of WORD PHONE ...; a variant repeats the word, bare or as WORD(2).",
)
@click.option(
    "--units",
    type=click.Choice(["position", "monophone", "word"]),
    help="Phones split by their position in the word, plain monophones as in the paper, or whole "
    "words.  [default: position, or word without a lexicon]",
)
@click.option("--silence/--no-silence", default=True, help="Allow pauses around every word.")
@click.option(
    "--gaussians", default=Options.gaussians, type=click.IntRange(1, 256), help="Most per state."
)
@click.option(
    "--frames-per-gaussian",
    default=Options.frames_per_gaussian,
    type=click.IntRange(1),
    help="A state gets no more Gaussians than it has this many frames for.",
)
@click.option(
    "--variance-floor",
    default=Options.variance_floor,
    type=Number(1e-4, 10),
    help="The least variance, as a share of the whole corpus's.",
)
@click.option(
    "--variance-smoothing",
    default=Options.variance_smoothing,
    type=Number(0, 1e6),
    help="How many frames' worth of its state's average variance each Gaussian is given.",
)
@click.option(
    "--passes", default=Options.passes, type=click.IntRange(1, 100), help="At each mixture size."
)
@click.option(
    "--word-penalty",
    default=Decoding.word_penalty,
    type=Number(-1e6, 1e6),
    help="Stored for `decode`: the cost of each word, in nats.",
)
@options.stage(keep=False)
def command(
    run: Run,
    source: Path | None,
    lexicon_path: Path | None,
    units: str | None,
    silence: bool,
    word_penalty: float,
    **settings: Any,
) -> None:
    """Train an acoustic model from features and sentence transcripts. No time labels are needed.

    \b
    Example:
      asrkit train-hmm train.mfcc.h5 --lexicon lexicon.txt -o am.h5
    """
    units = units or ("position" if lexicon_path else "word")
    if units != "word" and not lexicon_path:
        raise AsrkitError(f"--units {units} needs pronunciations. Give --lexicon.")
    lexicon = read_lexicon(lexicon_path) if lexicon_path and units != "word" else None
    plan = Options(by_position=units == "position", **settings)
    announce_compilation()

    with open_archive(source) as archive:
        stream = archive.schema.streams[archive.require("features")]
        transcripts = Transcripts(lexicon, str(lexicon_path), "Add them, or correct the text.")
        transcripts.vocabulary(archive, skip_bad=run.skip_bad)
        data = TrainingData(archive, run)
        data.screen(lambda _, utterance: transcripts.words(utterance))
        while not (start := _flat_start(data, stream, lexicon, silence)):
            pass
        model, aligner = start
        with progress(plan.total_passes) as advance:

            def report(step: Progress) -> None:
                note(
                    f"pass {step.number} of {plan.total_passes}: {step.gaussians:,} Gaussians, "
                    f"log-likelihood {step.log_likelihood:.3f} per frame"
                )
                advance(1)

            model = train(model, data, aligner.align, plan, jobs=run.jobs, report=report)

    if unusable := len(lexicon or ()) and len(lexicon or ()) - len(model.lexicon):
        note(f"left out {counted(unusable, 'word')} whose phones are in no training word")
    provenance = run.provenance(archive.provenance)
    model = replace(model, decoding=Decoding(word_penalty=word_penalty))
    save_model(run.output, Trained(model, stream.front_end, provenance))
    run.finish(provenance, f"{len(model.mixtures):,} mixtures")


def _flat_start(
    data: TrainingData, stream: Stream, lexicon: Lexicon | None, silence: bool
) -> tuple[Model, EvenAligner] | None:
    """The starting point; None if utterances had to be dropped, which may change the words."""
    analysis = stream.front_end.analysis
    loudness = loudness_weights(analysis["kind"], stream.shape[0], analysis["deltas"])
    endpointer = Endpointer(loudness, stream.rate)
    survey = survey_corpus(data, endpointer, timing=lexicon is None)
    model = flat_model(survey, lexicon, frame_rate=stream.rate, silence=silence)
    aligner = EvenAligner(model, endpointer)
    if data.screen(lambda frames, utterance: aligner.check(frames, words_of(utterance.text))):
        return None
    return model, aligner

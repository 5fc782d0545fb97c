"""`asrkit train-hmm`."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from asrkit.acoustic.model import Decoding, Model
from asrkit.archive.models import save_model
from asrkit.archive.reader import open_archive
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Trained
from asrkit.arrays import Array, five_taps
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, chat, counted, note, progress
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.spelling import choose_lexicon, labels_pauses
from asrkit.cli.timings import Timings, timed_stream
from asrkit.cli.training_data import TrainingData, TrainingSpeakers
from asrkit.cli.transcripts import Transcripts
from asrkit.errors import AsrkitError
from asrkit.estimation.endpointing import Endpointer, movement
from asrkit.estimation.flat_start import FirstAligner, flat_model
from asrkit.estimation.training import Options, Progress, train
from asrkit.frontend.cepstrum import frame_levels
from asrkit.language.lexicon import Lexicon
from asrkit.utterance import Utterance

_LIP_LDA = 24
_SPLICE = (4, 8)  # frames, of sound and of lips
_ADAPTATION_PASSES = 2
_LIP_FLOORS = {"frames_per_gaussian": 10, "variance_floor": 0.3}
_WORD_STATE_SECONDS = (0.03, 0.02)  # of sound, and of lips
_MAX_UNTIMED_SECONDS = 180  # beyond, an even first alignment drifts too far to recover
_MAX_STATIC_DIMS = 23  # Kaldi's 13 cepstra or 23 bands; more may have deltas already
_MIN_TRACKING = 0.7  # the mean confidence of a clip that is trained on


@click.command()
@options.archive_input
@click.option(
    "--lexicon",
    "lexicon_path",
    type=options.PATH,
    help="Lines of WORD PHONE ...; a variant repeats the word, bare or as WORD(2).",
)
@options.encoding
@click.option(
    "--graphemes",
    is_flag=True,
    help="Spell words with their letters.  [default: with no lexicon, if most words are rare]",
)
@click.option(
    "--phones",
    is_flag=True,
    help="The transcripts are phone labels.  [default: if they were imported as such]",
)
@click.option(
    "--units",
    type=click.Choice(["position", "triphone", "monophone", "word"]),
    help="Phones split by their position in the word, or by their neighbours in it; plain "
    "monophones as in the paper; or whole words.  [default: position, or word without a lexicon]",
)
@click.option(
    "--leaves",
    default=0,
    type=click.IntRange(0, 100_000),
    help="The triphones' tied states; 0 for the square root of the number of frames.",
)
@click.option(
    "--sat",
    is_flag=True,
    help="Train on speakers adapted by fMLLR. `decode` then adapts to new ones too.",
)
@click.option(
    "--network",
    is_flag=True,
    help="Also train a small network to score the states. It takes up to a few minutes more.",
)
@click.option(
    "--silence/--no-silence",
    default=None,
    help="Allow pauses around every word.  [default: yes, unless phone labels mark them]",
)
@click.option(
    "--gaussians", default=Options.gaussians, type=click.IntRange(1, 256), help="Most per state."
)
@click.option(
    "--frames-per-gaussian",
    default=Options.frames_per_gaussian,
    type=click.IntRange(1),
    help="A state gets no more Gaussians than it has this many frames for; 10 for lips.",
)
@click.option(
    "--variance-floor",
    default=Options.variance_floor,
    type=Number(1e-4, 10),
    help="The least variance, as a share of the whole corpus's; 0.3 for lips.",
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
    help="Stored for `decode`: the cost of each word, or phone label, in nats.",
)
@click.option(
    "--alignment",
    type=options.PATH,
    help="Start from this archive's times, from `align` or from imported label files. "
    "Lips should start from the audio's.",
)
@click.option(
    "--lda",
    type=click.IntRange(0, 256),
    help="Project spliced frames onto this many dimensions, such as 40 for MFCC.  "
    f"[default: {_LIP_LDA} for aligned 2-D DCT lips, else 0 for none]",
)
@click.option(
    "--splice",
    type=click.IntRange(0, 100),
    help=f"LDA sees five frames, spread this far to either side.  [default: {_SPLICE[0]}, or "
    f"{_SPLICE[1]} for lips]",
)
@click.option(
    "--deltas",
    type=click.IntRange(0, 3),
    help="Orders of derivative that the model appends, after any LDA.  "
    f"[default: without LDA, 1 for plain lips and 2 for up to {_MAX_STATIC_DIMS} columns from "
    "Kaldi; else 0]",
)
@options.stage(keep=False)
def command(
    run: Run,
    source: Path | None,
    lexicon_path: Path | None,
    graphemes: bool,
    phones: bool,
    units: str | None,
    sat: bool,
    silence: bool | None,
    word_penalty: float,
    alignment: Path | None,
    **settings: Any,
) -> None:
    """Train a model of speech or lips from features and transcripts. Time labels are optional.

    \b
    Example:
      asrkit train-hmm train.mfcc.h5 --lexicon lexicon.txt -o am.h5
    """
    announce_compilation()
    with ExitStack() as stack:
        archive = stack.enter_context(open_archive(source))
        aligned = stack.enter_context(open_archive(alignment)) if alignment else None
        stream = archive.schema.streams[archive.require("features")]
        lexicon = choose_lexicon(archive, lexicon_path, units, graphemes=graphemes, phones=phones)
        transcripts = Transcripts(lexicon, str(lexicon_path), "Add them, or correct the text.")
        transcripts.vocabulary(archive, skip_bad=run.skip_bad)
        if aligned is None and timed_stream(transcripts) in archive.schema.streams:
            aligned = archive
        if silence is None:
            silence = not labels_pauses(lexicon)
        if not units:
            units = "word" if not lexicon else "monophone" if lexicon.of_phones else "position"
        plan = _plan(stream, units, settings, aligned=aligned is not None)
        timings = None if aligned is None else Timings(aligned, stream, transcripts)
        data = TrainingData(archive, run, transcripts, timings)
        data.screen(lambda _, utterance: _admit(utterance, transcripts, timings))
        while not (start := _flat_start(data, stream, lexicon, silence)):
            pass
        model, aligner = start
        plan = replace(plan, copies=data.copies)
        speakers = TrainingSpeakers(archive, data) if sat else None
        if sat and not speakers:
            note("no utterance has a speaker, so --sat adapts only in decoding")
        with progress(plan.total_passes) as advance:

            def report(step: Progress) -> None:
                chat(
                    f"pass {step.number} of {plan.total_passes}: {step.gaussians:,} Gaussians, "
                    f"log-likelihood {step.log_likelihood:.3f} per frame"
                )
                advance(1)

            model = train(
                model,
                data,
                aligner,
                plan,
                speakers=speakers,
                jobs=run.jobs,
                report=report,
                report_lesson=_report_lesson,
            )
        inputs = {"alignment": aligned.provenance} if alignment and aligned else {}
        provenance = run.learned(archive, **inputs)

    if lexicon and (unusable := len(lexicon) - len(model.lexicon)):
        note(f"left out {counted(unusable, 'word')} whose phones are in no training word")
    decoding = Decoding(adaptation_passes=_ADAPTATION_PASSES * sat)
    if options.was_given("word_penalty"):
        task = "phones" if transcripts.are_phones else "words"
        decoding = decoding.tuned(task, word_penalty, decoding.of(task)[1])
    model = replace(model, decoding=decoding)
    save_model(run.output, Trained(model, stream.front_end, provenance))
    run.finish(provenance, f"{len(model.mixtures):,} mixtures")


def _report_lesson(number: int, total: int) -> None:
    if number % 100 == 0 or number == total:
        chat(f"network: lesson {number} of {total}")


def _plan(stream: Stream, units: str, settings: dict[str, Any], *, aligned: bool) -> Options:
    """The options, with the defaults that depend on the features filled in."""
    analysis = stream.front_end.analysis
    is_lips = analysis["kind"] == "lips"
    if is_lips:
        settings |= {name: x for name, x in _LIP_FLOORS.items() if not options.was_given(name)}
    if settings["lda"] is None:
        settings["lda"] = _LIP_LDA if aligned and analysis.get("lip_features") == "dct" else 0
    if settings["deltas"] is None:
        static_lips = is_lips and not analysis["deltas"]
        static_kaldi = analysis["kind"] == "kaldi" and analysis["dims"] <= _MAX_STATIC_DIMS
        settings["deltas"] = 0 if settings["lda"] else 2 if static_kaldi else int(static_lips)
    if settings["leaves"] and units != "triphone":
        raise AsrkitError("only triphones have --leaves. Add --units triphone, or leave it out.")
    if is_lips and not aligned:
        note("lips train far better from the audio's word times: give --alignment")
    reach = _SPLICE[is_lips] if settings["splice"] is None else settings["splice"]
    settings["splice"] = tuple(five_taps(reach))
    context = units if units in ("position", "triphone") else ""
    return Options(context, project_first=is_lips or not settings["lda"], **settings)


def _admit(utterance: Utterance, transcripts: Transcripts, timings: Timings | None) -> None:
    """Refuse a bad transcript, and pass over a clip whose sound or picture is of no use."""
    transcripts.words(utterance)
    if not timings and utterance.seconds > _MAX_UNTIMED_SECONDS:
        raise AsrkitError(
            f"it lasts {utterance.seconds:.0f} s, and training cannot find the words in more than "
            f"{_MAX_UNTIMED_SECONDS} s. Cut it up with a `segments` file, or give --alignment."
        )
    hidden = utterance.measures.get("tracking", 1) < _MIN_TRACKING
    if hidden or (timings and not timings.check(utterance)):
        cause = "its mouth is mostly hidden" if hidden else "it could not be aligned"
        note(f"left out utterance {utterance.id}: {cause}")
        utterance.idle = True


def _flat_start(
    data: TrainingData, stream: Stream, lexicon: Lexicon | None, silence: bool
) -> tuple[Model, FirstAligner] | None:
    """The starting point; None if utterances had to be dropped, which may change the words."""
    analysis = stream.front_end.analysis
    levels = {"lips": movement, "kaldi": _guessed_levels}
    level = levels.get(analysis["kind"]) or partial(frame_levels, settings=analysis)
    state_frames = stream.rate * _WORD_STATE_SECONDS[analysis["kind"] == "lips"]
    endpointer = Endpointer(level, stream.rate)
    model = flat_model(data, lexicon, endpointer, silence=silence, state_frames=state_frames)
    aligner = FirstAligner(model, data, endpointer)
    if data.screen(lambda frames, utterance: aligner.check(frames, data.split(utterance.text))):
        return None
    return model, aligner


def _guessed_levels(features: Array) -> Array:
    """Bands rise and fall together, so their mean is a level; of cepstra, the first is."""
    mean = features.mean(axis=1)
    return mean if mean.std() > 0.6 * features.std(axis=0).mean() else features[:, 0]

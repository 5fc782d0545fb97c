"""Train an HMM acoustic or lip-reading model from features and transcripts.

Time labels are optional. For an encoder's features, a quick MFCC model is trained first, with the
options below. Its alignment is then used to train LDA, one Gaussian per state and a small neural
network on the encoder's frames.

Example:
  asrkit train-hmm train.mfcc.h5 --lexicon lexicon.txt -o am.h5
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from asrkit.acoustic.model import Decoding, Model
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Trained
from asrkit.arrays import Array, five_taps
from asrkit.errors import AsrkitError
from asrkit.estimation.endpointing import Endpointer, movement
from asrkit.estimation.flat_start import FirstAligner, flat_model
from asrkit.estimation.hybrid import FOR_LIPS, FOR_MFCC
from asrkit.estimation.training import Options, Progress, train
from asrkit.frontend.cepstrum import frame_levels
from asrkit.language.completion import complete_lexicon
from asrkit.language.lexicon import Lexicon
from asrkit.messages import counted, inform, progress, warn
from asrkit.pipeline.flow import Flow, Log
from asrkit.pipeline.operation import as_function
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import encoding_setting, setting
from asrkit.stages.common.new_words import SMALL_LEXICON, lexicon_of, report_guesses
from asrkit.stages.common.transcripts import Transcripts, count_words
from asrkit.stages.subset import selection
from asrkit.training.frames import aligned_frames, model_of_frames, timed_by
from asrkit.training.spelling import choose_lexicon, labels_pauses
from asrkit.training.timings import Timings, timed_stream
from asrkit.training.trainer import Trainer
from asrkit.training.training_data import TrainingData, TrainingSpeakers
from asrkit.utterance import Batch, Utterance

_LIP_LDA, _LDA_LIPS = 24, ("symmetric", "dct")
_SPLICE = (4, 8)  # frames, of sound and of lips
_ADAPTATION_PASSES = 2
_LIP_FLOORS = {"frames_per_gaussian": 10, "variance_floor": 0.3}
_WORD_STATE_SECONDS = (0.03, 0.02)  # of sound, and of lips
MAX_UNTIMED_SECONDS = 180  # beyond, an even first alignment drifts too far to recover
_MAX_STATIC_DIMS = 23  # Kaldi's 13 cepstra or 23 bands; more may have deltas already
_FIRST_GAUSSIANS, _FIRST_WORD_STATE_SECONDS = 2, 0.05  # of the model that aligns for an encoder
_MIN_TRACKING = 0.7  # the mean confidence of a clip that is trained on


class TrainHmm(Trainer[Model], command="train-hmm"):
    """Train an acoustic model, or one of lips, on features with transcripts."""

    lexicon: Path | str | Lexicon | None = setting(
        None,
        "Pronunciations, as lines of WORD PHONE ... For a variant, repeat the word or write "
        "WORD(2).",
    )
    encoding: str = encoding_setting()
    graphemes: bool = setting(
        False, "Spell words with their letters.", shown="with no lexicon, if most words are rare"
    )
    phones: bool = setting(
        False, "The transcripts are phone labels.", shown="if they were imported as such"
    )
    units: str | None = setting(
        None,
        "What the HMMs model: phones by their position in the word, word-internal triphones, plain "
        "monophones, or whole words.",
        choices=("position", "triphone", "monophone", "word"),
        shown="position, or word without a lexicon",
    )
    leaves: int = setting(
        0,
        "The number of tied triphone states; 0 for the square root of the number of frames.",
        between=(0, 100_000),
    )
    sat: bool = setting(
        False, "Speaker-adaptive training with fMLLR. `decode` then adapts to each new speaker."
    )
    network: bool = setting(
        False,
        "Also train a small neural network to score the states. It takes up to a few minutes more.",
    )
    silence: bool | None = setting(
        None, "Allow pauses around every word.", shown="yes, unless phone labels mark them"
    )
    gaussians: int | None = setting(
        None,
        "The largest number of Gaussians per state.",
        between=(1, 256),
        shown=f"{Options.gaussians}, or {_FIRST_GAUSSIANS} for an encoder's first model",
    )
    frames_per_gaussian: int | None = setting(
        None,
        "The training frames that a state needs for each of its Gaussians.",
        between=(1, None),
        shown=f"{Options.frames_per_gaussian}, or 10 for lips",
    )
    variance_floor: float | None = setting(
        None,
        "The smallest variance, as a fraction of the global variance.",
        between=(1e-4, 10),
        shown=f"{Options.variance_floor}, or 0.3 for lips",
    )
    variance_smoothing: float = setting(
        Options.variance_smoothing,
        "Smooth each variance towards its state's average, with the weight of this many frames.",
        between=(0, 1e6),
    )
    passes: int = setting(Options.passes, "Training passes at each mixture size.", between=(1, 100))
    word_penalty: float | None = setting(
        None,
        "The insertion penalty to store for `decode`, in nats for each word or phone label.",
        between=(-1e6, 1e6),
        shown=f"{Decoding.word_penalty:g}",
    )
    alignment: Data | None = setting(
        None,
        "Start from this archive's times, from `align` or from imported label files. "
        "For a lip model, give the audio's alignment.",
    )
    lda: int | None = setting(
        None,
        "Project spliced frames onto this many dimensions, such as 40 for MFCC.",
        between=(0, 256),
        shown=f"{_LIP_LDA} for aligned 2-D DCT lips, else 0 for none",
    )
    splice: int | None = setting(
        None,
        "LDA's input is five spliced frames, which reach this many frames to either side.",
        between=(0, 100),
        shown=f"{_SPLICE[0]}, or {_SPLICE[1]} for lips",
    )
    deltas: int | None = setting(
        None,
        "Orders of derivative that the model appends, after any LDA.",
        between=(0, 3),
        shown=f"without LDA, 1 for plain lips and 2 for up to {_MAX_STATIC_DIMS} columns "
        "from Kaldi; else 0",
    )

    def check(self) -> None:
        if self.leaves and self.units != "triphone":
            raise AsrkitError(
                "only triphones have --leaves. Add --units triphone, or leave it out."
            )

    def result(self, run: Run, *inputs: Input) -> Trained[Model]:
        archive = run.archive(*inputs)
        stream = archive.schema.streams[archive.require("features")]
        if stream.front_end.analysis.get("kind") != "encoder":
            return self._train(run, archive)
        if self.sat or "mfcc" not in archive.schema.streams:
            cause = "gain nothing from --sat" if self.sat else "were projected for another model"
            raise AsrkitError(f"an encoder's features {cause}. Leave that option out.")
        mfcc = run.archive(_mfcc_of(archive))
        first = self.first_model(
            run, run.archive(selection(mfcc, lambda u: timed_by(mfcc, u) == u.id))
        )
        model = model_of_frames(run, first.content, aligned_frames(run, archive, first.content))
        if self.word_penalty is not None:
            model = replace(model, decoding=replace(model.decoding, word_penalty=self.word_penalty))
        return Trained(model, stream.front_end, first.provenance)

    def first_model(self, run: Run, mfcc: Archive) -> Trained[Model]:
        """The model on MFCC whose units and alignment one on an encoder's frames takes over."""
        first = replace(
            self, gaussians=self.gaussians or _FIRST_GAUSSIANS, network=False, silence=True
        )
        return first._train(run, mfcc, is_first=True)

    def spelling(self, archive: Archive) -> Lexicon | None:
        """What spells the transcripts, with guesses for the words that a given lexicon lacks."""
        given = None if self.units == "word" else lexicon_of(self.lexicon, self.encoding)
        lexicon = choose_lexicon(
            archive, given, self.units, graphemes=self.graphemes, phones=self.phones
        )
        if given is None:
            return lexicon
        words = count_words(archive, Transcripts(given, "", "").split)
        lexicon, guessed, _ = complete_lexicon(given, words)
        report_guesses(lexicon, guessed, reliable=len(given) >= SMALL_LEXICON)
        return lexicon

    def _train(self, run: Run, archive: Archive, *, is_first: bool = False) -> Trained[Model]:
        aligned = None if self.alignment is None else run.archive(self.alignment)
        inputs_used = {} if aligned is None else {"alignment": aligned.provenance}
        stream = archive.schema.streams[archive.require("features")]
        lexicon = self.spelling(archive)
        transcripts = Transcripts(
            lexicon,
            str(self.lexicon) if isinstance(self.lexicon, Path) else "the lexicon",
            "Add them, or correct the text.",
        )
        transcripts.vocabulary(archive, skip_bad=self.skip_bad)
        if aligned is None and timed_stream(transcripts) in archive.schema.streams:
            aligned = archive
        plan = self._plan(stream, lexicon, aligned=aligned is not None)
        if is_first and plan.context and not self.units:
            plan = replace(plan, context="triphone")
        timings = None if aligned is None else Timings(aligned, stream, transcripts)

        data = TrainingData(archive, run, transcripts, timings)
        data.screen(lambda _, u: _admit(u, transcripts, timings), skip_bad=self.skip_bad)
        model, aligner = self._flat_start(data, stream, lexicon, is_first=is_first)
        plan = replace(plan, copies=data.copies)
        speakers = TrainingSpeakers(archive, data) if self.sat else None
        if self.sat and not speakers:
            warn("no utterance has a speaker, so --sat adapts only in decoding")
        with progress(self.command, plan.total_passes) as advance:

            def report(step: Progress) -> None:
                if not is_first:
                    inform(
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
                workers=run.workers,
                report=report,
                report_step=_report_step,
            )
        if lexicon and (unusable := len(lexicon) - len(model.lexicon)):
            warn(f"left out {counted(unusable, 'word')} whose phones are in no training word")
        decoding = Decoding(adaptation_passes=_ADAPTATION_PASSES if self.sat else 0)
        if self.word_penalty is not None:
            task = "phones" if transcripts.are_phones else "words"
            decoding = decoding.tuned(task, self.word_penalty, decoding.of(task)[1])
        provenance = run.learned(self.after(archive.provenance, **inputs_used), archive)
        return Trained(replace(model, decoding=decoding), stream.front_end, provenance)

    def _plan(self, stream: Stream, lexicon: Lexicon | None, *, aligned: bool) -> Options:
        """The options, with the defaults that depend on the features filled in."""
        analysis = stream.front_end.analysis
        is_lips = analysis.get("kind") == "lips"
        lda, deltas, units = self.lda, self.deltas, self.units
        if units is None:
            units = "position" if lexicon and not lexicon.of_phones else "word"
        if lda is None:
            lda = _LIP_LDA if aligned and analysis.get("lip_features") in _LDA_LIPS else 0
        if deltas is None:
            deltas = 0 if lda else _missing_deltas(analysis)
        if is_lips and not aligned:
            warn("a lip model trains far better from the audio's word times: give --alignment")
        floors = {x: y for x in _LIP_FLOORS if (y := getattr(self, x)) is not None}
        settings: dict[str, Any] = _LIP_FLOORS | floors if is_lips else floors
        return Options(
            context=units if units in ("position", "triphone") else "",
            leaves=self.leaves,
            gaussians=self.gaussians or Options.gaussians,
            variance_smoothing=self.variance_smoothing,
            passes=self.passes,
            lda=lda,
            splice=tuple(five_taps(_SPLICE[is_lips] if self.splice is None else self.splice)),
            deltas=deltas,
            network=self.network,
            design=FOR_LIPS if is_lips else FOR_MFCC,
            project_first=is_lips or not lda,
            **settings,
        )

    def _flat_start(
        self, data: TrainingData, stream: Stream, lexicon: Lexicon | None, *, is_first: bool
    ) -> tuple[Model, FirstAligner]:
        """The starting point. Dropping utterances may change the words, and so the start."""
        analysis = stream.front_end.analysis
        kind = analysis.get("kind")
        level = movement if kind == "lips" else _guessed_levels
        if kind in ("mfcc", "fbank"):
            level = partial(frame_levels, settings=analysis)
        state_frames = stream.rate * _WORD_STATE_SECONDS[kind == "lips"]
        if is_first:
            state_frames = stream.rate * _FIRST_WORD_STATE_SECONDS
        endpointer = Endpointer(level, stream.rate)
        silence = not labels_pauses(lexicon) if self.silence is None else self.silence
        while True:
            model = flat_model(
                data, lexicon, endpointer, silence=silence, state_frames=state_frames
            )
            aligner = FirstAligner(model, data, endpointer)
            if not data.screen(partial(_check_length, aligner, data), skip_bad=self.skip_bad):
                return model, aligner


train_hmm = as_function("train_hmm", TrainHmm)


def _mfcc_of(archive: Archive) -> Flow:
    """An archive of an encoder's features, with its MFCC in their place."""
    streams = dict(archive.schema.streams)
    streams["features"] = streams.pop("mfcc")

    def make(rows: range, wanted: Collection[str], _: Log) -> Batch:
        batch = archive.read(rows, {"mfcc", *wanted} - {"features"})
        for utterance in batch:
            utterance.streams = {
                "features" if x == "mfcc" else x: y for x, y in utterance.streams.items()
            }
        return batch

    return replace(
        Flow.of(archive), schema=replace(archive.schema, streams=streams), make=make, archive=None
    )


def _check_length(
    aligner: FirstAligner, data: TrainingData, frames: int, utterance: Utterance
) -> None:
    aligner.check(frames, data.split(utterance.text))


def _missing_deltas(analysis: dict[str, Any]) -> int:
    if analysis.get("kind") == "kaldi" and analysis["dims"] <= _MAX_STATIC_DIMS:
        return 2
    return 1 if analysis.get("kind") == "lips" and not analysis["deltas"] else 0


def _report_step(number: int, total: int) -> None:
    if number % 100 == 0 or number == total:
        inform(f"network: training step {number} of {total}")


def _admit(utterance: Utterance, transcripts: Transcripts, timings: Timings | None) -> None:
    """Refuse a bad transcript, and pass over a clip whose sound or picture is of no use."""
    transcripts.words(utterance)
    if not timings and utterance.seconds > MAX_UNTIMED_SECONDS:
        raise AsrkitError(
            f"it lasts {utterance.seconds:.0f} s, and training cannot find the words in more than "
            f"{MAX_UNTIMED_SECONDS} s. Cut it up with a `segments` file, or give --alignment."
        )
    hidden = utterance.measures.get("tracking", 1) < _MIN_TRACKING
    if hidden or (timings and not timings.check(utterance)):
        cause = "its mouth is mostly hidden" if hidden else "it could not be aligned"
        utterance.pass_over(f"it is left out, since {cause}")


def _guessed_levels(features: Array) -> Array:
    """Bands rise and fall together, so their mean is a level; of cepstra, the first is."""
    mean = features.mean(axis=1)
    return mean if mean.std() > 0.6 * features.std(axis=0).mean() else features[:, 0]

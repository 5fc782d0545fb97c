"""How `train` gets a lip model: from the corpus, or by adapting one to a new talker."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained
from asrkit.errors import AsrkitError
from asrkit.estimation.new_talker import Sums, even_states, for_talker, sums_of
from asrkit.evaluation.edits import word_errors
from asrkit.messages import inform
from asrkit.pipeline.flow import Flow, Log
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.stage import Stage, through
from asrkit.stages.align import Align
from asrkit.stages.common.lip_features import LipFeatures, lips_like
from asrkit.stages.common.new_words import able_to_say
from asrkit.stages.common.transcripts import Transcripts
from asrkit.stages.decode import Decode
from asrkit.stages.featurize import Mfcc
from asrkit.stages.spoil_video import SpoilVideo
from asrkit.stages.subset import selection
from asrkit.systems.loading import split
from asrkit.systems.system import System
from asrkit.training.train_hmm import TrainHmm
from asrkit.utterance import Batch, Utterance
from asrkit.visual import FRAME_RATE

_COPIES = 3  # of each clip's crops, with the original
_SPOILINGS = 2  # of each held-out clip, for the policy to learn from
_FOLDS = 10
_LIP_MODEL: dict[str, Any] = {"lda": 40, "deltas": 1, "gaussians": 8, "network": True}


class TooLittleVideoError(AsrkitError):
    """The corpus has too little video of moving mouths to learn the lips from, or to try them."""


class LipTrial(NamedTuple):
    """A lip model, and the features of some clips that it has not learned from."""

    model: Trained[Model]
    clean: Archive
    spoiled: Archive


class NewLips:
    """Lip models that start from the times of a quick model of the sound."""

    def __init__(self, run: Run, speech: Archive, trainer: TrainHmm) -> None:
        inform("tracking the lips")
        self._run, self._stage = run, LipFeatures(skip_bad=True)
        self._features = through(run, replace(self._stage, copies=_COPIES), speech)
        if not any(u.measures["tracking"] > 0 for u in self._features.utterances()):
            raise TooLittleVideoError("no moving mouth is seen in the video.")
        mfcc = through(run, Mfcc(skip_bad=True), speech)
        aligner = replace(trainer, gaussians=4, skip_bad=True)
        aligner.start(run)
        aligned = through(run, Align(aligner.result(run, mfcc), exact=True, skip_bad=True), mfcc)
        self._trainer = replace(aligner, alignment=aligned, **_LIP_MODEL)

    def model(self, without: Collection[str] = ()) -> Trained[Model]:
        """Train on the clips of all sources but those."""
        self._trainer.start(self._run)
        kept = selection(self._features, lambda utterance: utterance.source not in without)
        return self._trainer.result(self._run, kept)

    def trial(self, model: Trained[Model], clips: Archive) -> LipTrial:
        """For clips that the model was not trained on."""
        return LipTrial(model, *_watched(self._run, self._stage, clips))


def adapted_lips(
    run: Run, start: Trained[Model], audio: System, speech: Archive
) -> tuple[Trained[Model], LipTrial, str]:
    """The better of a lip model and its adaptation, its trial, and a sentence on how they did.

    Clips are too few to hold any out, so each is read by a model that was adapted to the others.
    """
    inform("adapting the lips")
    stage = replace(lips_like(start.front_end), skip_bad=True)
    written = Transcripts(start.content.lexicon, "", "").first_uses(speech)
    start = able_to_say(start, written, None, required=False)
    copies = through(run, replace(stage, copies=_COPIES), speech)
    folds, sums = _fold_sums(run, start.content, audio, speech, copies)
    dims = copies.schema.streams["features"].shape[0]
    models = [
        for_talker(start.content, [x for i, x in sums.items() if i != fold], dims)
        for fold in range(_FOLDS)
    ]
    plain = LipTrial(start, *_watched(run, stage, speech))
    # Each clip goes through its own model's transforms, after which one model can score them all.
    observed = partial(_observed, run, lambda u: models[folds[u.source]])
    bare = replace(start, content=replace(start.content, transforms=()))
    crossed = LipTrial(bare, observed(plain.clean), observed(plain.spoiled))
    before, after = (_error_rate(run, trial, audio) for trial in (plain, crossed))
    said = f"the lips alone make {before:.0f} % word errors as they were, and {after:.0f} % adapted"
    if after >= before:
        return start, plain, f"{said}, so they stay as they were"
    provenance = run.learned(speech.provenance.then("adapt", {}, start=start.provenance), speech)
    final = for_talker(start.content, sums.values(), dims)
    return replace(start, content=final, provenance=provenance), crossed, said


def _fold_sums(
    run: Run, model: Model, audio: System, speech: Archive, lips: Archive
) -> tuple[dict[str, int], dict[int, Sums]]:
    """The fold of each source, and what each fold's clips tell of the talker."""
    front, last = split(audio.pipeline)
    aligned = through(run, front | Align(last.trained, exact=True, skip_bad=True), speech)
    sources = dict.fromkeys(utterance.source for utterance in speech.utterances())
    folds = {source: number % _FOLDS for number, source in enumerate(sources)}
    sums: dict[int, Sums] = {}
    for u in lips.utterances(["features", "confidence"]):
        row = aligned.row_of(u.id, u.source)
        if row is None or (features := u.streams.get("features")) is None:
            continue
        words = aligned.rows_at(row, "aligned_words")
        if len(words) and all(word in model.lexicon for word in words["label"]):
            edges = (FRAME_RATE * words[edge] for edge in ("start", "end"))
            states = even_states(model, zip(words["label"], *edges, strict=True), len(features))
            own, fold = sums_of(model, features, states, u.streams["confidence"]), folds[u.source]
            sums[fold] = own.plus(sums[fold]) if fold in sums else own
    if len(sums) < 2:
        raise AsrkitError("too few clips show a moving mouth and have words that the lips know.")
    return folds, sums


def _observed(run: Run, model_of: Callable[[Utterance], Model], lips: Archive) -> Archive:
    """Lip features, each utterance's after the transforms of its own model."""
    flow = Flow.of(lips)
    dims = model_of(lips.at(0)).mixtures.means.shape[2]
    streams = flow.schema.streams | {"features": replace(flow.stream("features"), shape=(dims,))}

    def make(rows: range, wanted: Collection[str], _: Log) -> Batch:
        batch = lips.read(rows, wanted)
        for u in (u for u in batch if "features" in u.streams):
            u.streams["features"] = model_of(u).observations(u.streams["features"])
        return batch

    return run.archive(
        replace(flow, schema=replace(flow.schema, streams=streams), make=make, archive=None)
    )


def _error_rate(run: Run, trial: LipTrial, audio: System) -> float:
    """Of the lips alone, in per cent, with the audio system's grammar."""
    graph = split(audio.pipeline)[1].word_graph
    decode = Decode(trial.model, grammar=graph, reject=False, skip_bad=True)
    errors, words = np.sum(list(counted_errors(run, decode, trial.clean).values()), axis=0)
    return float(100 * errors / max(words, 1))


def counted_errors(run: Run, stage: Stage, features: Input) -> dict[str, tuple[int, int]]:
    """The word errors that a stage makes on each utterance, and the words that were said."""
    transcripts, counts = Transcripts(None, "", ""), {}
    for u in through(run, stage, features).utterances(["words"]):
        said, words = transcripts.split(u.text), u.streams.get("words")
        counts[u.id] = word_errors(said, [] if words is None else list(words["label"])), len(said)
    return counts


def _watched(run: Run, stage: LipFeatures, clips: Archive) -> tuple[Archive, Archive]:
    """The lip features of some clips, and those of spoiled copies."""
    spoiled = through(run, SpoilVideo(draw=_SPOILINGS), clips)
    return through(run, stage, clips), through(run, stage, spoiled)

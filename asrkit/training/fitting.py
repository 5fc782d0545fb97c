"""Checking transcripts against their audio before training, and cutting long recordings up."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from asrkit.acoustic.model import Model
from asrkit.acoustic.new_words import with_words
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained
from asrkit.errors import AsrkitError
from asrkit.messages import counted, inform
from asrkit.pipeline.flow import Flow, Log
from asrkit.pipeline.run import Run
from asrkit.pipeline.stage import through
from asrkit.search.pieces import trusted_pieces
from asrkit.stages.align import MISFIT, MISFIT_SHARE, align_words
from asrkit.stages.common.searching import features_for
from asrkit.stages.common.transcripts import Transcripts
from asrkit.stages.featurize import Mfcc
from asrkit.stages.subset import selection
from asrkit.systems.loading import load_system, packed, split
from asrkit.text import word_key, words_of
from asrkit.training.train_hmm import MAX_UNTIMED_SECONDS, TrainHmm
from asrkit.utterance import Batch, Utterance

_LONG_SECONDS = 40.0
_ENOUGH_SECONDS = 300.0  # of short recordings, to start from
_ROUNDS = 3  # each model is trained on what the one before it has found
_LEAST_TRUSTED_SHARE = 0.05  # of a long transcript's words; so few may fit by chance
_MOST_MISFITS = 0.15  # of the short recordings; more would be the quick model's own fault
_LEAST_WORDS = 3  # a doubt about fewer is too often the quick model's own fault
_ENGLISH_WORDS, _ENGLISH_SHARE = {"the", "and", "of", "to", "that", "you", "it", "with"}, 0.08


class _Cut(NamedTuple):
    start: float  # seconds
    end: float
    text: str


_Cuts = dict[str, list[_Cut]]  # by id; an utterance that is not listed stays whole


def fitted(run: Run, speech: Archive, trainer: TrainHmm, *, may_download: bool) -> Archive:
    """The speech without utterances whose transcripts are another's, and with long ones in pieces.

    The built-in model aligns English. Another language is aligned by models of the speech itself.
    """
    listed = [u for u in speech.utterances() if len(words_of(u.text)) >= _LEAST_WORDS]
    if speech.schema.phone_labels or not listed:
        return speech
    long = [u for u in listed if u.seconds > _LONG_SECONDS]
    if long:
        inform(
            f"cutting {counted(len(long), 'long recording')} where the transcripts can be trusted"
        )
    if may_download and _is_english(listed):
        return _kept(run, speech, _by_ready_model(run, speech))
    mfcc = through(run, Mfcc(), speech)
    short, cuts = _among(mfcc, long, are_long=False), {}
    if len(long) < len(listed):
        cuts = _align(run, short, _quick_model(run, trainer, run.archive(short)))
    if long:
        cuts |= {u.id: [] for u in long if u.seconds > MAX_UNTIMED_SECONDS}
        if (
            may_download
            and sum(u.seconds for u in listed if u.seconds <= _LONG_SECONDS) < _ENOUGH_SECONDS
        ):
            found = _by_ready_model(run, run.archive(_among(speech, long, are_long=True)))
            cuts |= {key: own for key, own in found.items() if own}
        # The pieces so far may lack some words, which letters can still spell.
        trainer = replace(trainer, graphemes=trainer.lexicon is None, skip_bad=True)
        for _ in range(_ROUNDS if len(cuts) < len(speech) or any(cuts.values()) else 0):
            pieces = through(run, Mfcc(), _in_pieces(speech, cuts))
            found = _align(run, _among(mfcc, long, are_long=True), trainer.first_model(run, pieces))
            cuts |= found
            if not any(found.values()):
                break
    return _kept(run, speech, cuts)


def _among(archive: Archive, long: Batch, *, are_long: bool) -> Flow:
    ids = {utterance.id for utterance in long}
    return selection(archive, lambda utterance: (utterance.id in ids) == are_long)


def _by_ready_model(run: Run, speech: Archive) -> _Cuts:
    front, last = split(packed(load_system("english")[0]))
    return _align(run, front.flow(run, speech), last.trained)


def _quick_model(run: Run, trainer: TrainHmm, mfcc: Archive) -> Trained[Model]:
    """One Gaussian a state, and no triphones: a larger model would learn the mistakes by heart."""
    lexicon = trainer.spelling(mfcc)
    trainer = replace(trainer, lexicon=lexicon, graphemes=False, gaussians=1)
    trainer.start(run)
    return replace(trainer, units="monophone" if lexicon else "word").first_model(run, mfcc)


def _is_english(utterances: Batch) -> bool:
    words = [word_key(word) for utterance in utterances for word in words_of(utterance.text)]
    return sum(word in _ENGLISH_WORDS for word in words) > _ENGLISH_SHARE * len(words)


def _align(run: Run, upstream: Flow, trained: Trained[Model]) -> _Cuts:
    """The trusted pieces of each long utterance, and none of a short one that does not fit."""
    flow = Flow.of(features := run.archive(upstream))
    stream = features_for(flow, trained, allow_mismatch=False)
    written = Transcripts(trained.content.lexicon, "", "").first_uses(features)
    model = with_words(trained.content, written).model
    transcripts = Transcripts(model.lexicon, "", "")

    def cuts_of(utterance: Utterance) -> tuple[str, list[_Cut]] | None:
        words, is_long = transcripts.split(utterance.text), utterance.seconds > _LONG_SECONDS
        if not (words and (is_long or len(words) >= _LEAST_WORDS)):
            return None
        found = align_words(model, stream, utterance.streams["features"], words)
        if not is_long:
            fits = sum(word.doubtful for word in found.words) <= MISFIT_SHARE * len(words)
            return None if fits else (utterance.id, [])
        pieces = trusted_pieces(found)
        cuts = [
            _Cut(x.start / stream.rate, x.stop / stream.rate, " ".join(words[x.words]))
            for x in pieces
        ]
        return utterance.id, cuts

    run.label = "aligning"
    with run.gather(flow, ["features"], cuts_of, skip_bad=True) as found:
        cuts = dict(pair for pairs in found for pair in pairs)
    short = {u.id for u in features.utterances() if u.seconds <= _LONG_SECONDS}
    if len(short & cuts.keys()) > max(1, _MOST_MISFITS * len(short)):
        inform("the model is too weak to check the short recordings' transcripts")
        return {key: own for key, own in cuts.items() if key not in short}
    return cuts


def _kept(run: Run, speech: Archive, cuts: _Cuts) -> Archive:
    """Say what is left out, and store the rest."""
    if not cuts:
        return speech
    for utterance in (u for u in speech.utterances() if u.id in cuts):
        used = sum(len(cut.text.split()) for cut in cuts[utterance.id])
        share = used / len(words_of(utterance.text))
        if share < _LEAST_TRUSTED_SHARE:
            cuts[utterance.id] = []
            utterance.remark(f"{MISFIT}, so it is left out")
            run.settle([utterance])
        else:
            pieces = counted(len(cuts[utterance.id]), "piece")
            inform(f"utterance {utterance.id}: {share:.0%} of its words are kept, in {pieces}")
    if len(cuts) == len(speech) and not any(cuts.values()):
        raise AsrkitError(
            f"no transcript of {speech.name} could be fitted to its audio. Check that they belong "
            "together, or add some minutes of single sentences to start from."
        )
    return run.archive(_in_pieces(speech, cuts))


def _in_pieces(speech: Archive, cuts: _Cuts) -> Flow:
    audio = speech.schema.streams["audio"]

    def piece(whole: Utterance, cut: _Cut) -> Utterance:
        samples = whole.streams["audio"][
            round(cut.start * audio.rate) : round(cut.end * audio.rate)
        ]
        key = f"{whole.id}-{round(1000 * cut.start):08}"
        # It keeps the recording's content key, so that a test on the whole is seen to overlap.
        return replace(
            whole,
            id=key,
            source=key,
            text=cut.text,
            seconds=len(samples) / audio.rate,
            video_start=whole.video_start + cut.start,
            streams={"audio": samples},
        )

    def make(rows: range, wanted: Collection[str], _: Log) -> Batch:
        batch = []
        for whole in speech.read(rows, ["audio"]):
            batch += [piece(whole, cut) for cut in cuts[whole.id]] if whole.id in cuts else [whole]
        return batch

    schema = replace(speech.schema, streams={"audio": audio})
    return replace(Flow.of(speech), schema=schema, make=make, archive=None)

"""Find the times of a transcript's words, phones and states.

A recording may be hours long, and its transcript may be wrong in places. Untranscribed speech and
words that were never said are skipped and marked. IN holds audio for --system, or features for
--model.

Example:
  asrkit align test.mfcc.h5 --model am.h5 | asrkit export --format ctm --level phone
"""

from dataclasses import KW_ONLY, replace
from functools import partial
from pathlib import Path

from asrkit.acoustic.model import Model
from asrkit.archive.models import load_model
from asrkit.archive.schema import SCORED_WORDS, Stream
from asrkit.archive.trained import Part
from asrkit.arrays import Array
from asrkit.errors import some_of
from asrkit.language.lexicon import Lexicon
from asrkit.messages import counted, inform, warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import encoding_setting, mismatch_setting, setting
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.search.long_alignment import LongAlignment, align_long
from asrkit.search.paths import StatePath
from asrkit.search.recognition import Aligner
from asrkit.stages.common.new_words import able_to_say, lexicon_of, lexicon_setting
from asrkit.stages.common.searching import features_for, model_setting
from asrkit.stages.common.tables import (
    LEVELS,
    UNTRANSCRIBED,
    doubt_table,
    level_tables,
    scored_word_table,
    segment_stream,
    segment_table,
)
from asrkit.stages.common.transcripts import Transcripts
from asrkit.text import bare
from asrkit.utterance import Batch, Utterance, for_each, usable

_SHORT_SECONDS = 30.0
_MEASURES = ("transcript_words", "doubtful_words", "untranscribed_seconds")
MISFIT_SHARE = 0.5  # of a transcript's words; with more of them doubtful, it is another's
MISFIT = "its transcript does not fit its audio"


class AlignmentSettings(Operation):
    """How transcripts are read, and how far they are believed."""

    _: KW_ONLY
    lexicon: Lexicon | Path | str | None = lexicon_setting()
    encoding: str = encoding_setting()
    exact: bool | None = setting(
        None,
        "--exact is plain forced alignment, which trusts the transcript. It is several times as "
        "fast, but gives no word scores.",
        option="--exact/--tolerant",
        shown=f"exact with --model, if every word is known and no utterance is over "
        f"{_SHORT_SECONDS:g} s",
    )
    allow_mismatch: bool = mismatch_setting()


class Align(Transform, AlignmentSettings, command="align"):
    """Find when each word, phone and state of the transcript was said."""

    model: Part[Model] = model_setting()

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        """All the transcripts' words are looked up first."""
        return Flow.of(run.archive(upstream))

    def step(self, run: Run, upstream: Flow) -> Step:
        archive, trained = run.archive(upstream), load_model(self.model)
        features = features_for(upstream, trained, allow_mismatch=self.allow_mismatch)
        written = Transcripts(trained.content.lexicon, "", "").first_uses(archive)
        trained = able_to_say(
            trained, written, lexicon_of(self.lexicon, self.encoding), required=False
        )
        model, remedy = trained.content, "Correct the text, give --lexicon, or pass --tolerant."
        transcripts = Transcripts(model.lexicon, f"the lexicon of {trained.name}", remedy)
        unknown = [
            f"{word} (in {key})" for word, key in written.items() if word not in model.lexicon
        ]
        writes = {f"aligned_{level}s": segment_stream(features, level) for level in LEVELS}
        step = partial(
            Step, reads=["features"], writes=writes, inputs={"model": trained.provenance}
        )
        is_plain = (
            not unknown and archive.column("seconds", range(len(archive))).max() <= _SHORT_SECONDS
        )
        if self.exact or (self.exact is None and is_plain):
            words = (
                transcripts.vocabulary(archive, skip_bad=self.skip_bad)
                if unknown
                else list(written)
            )
            aligner = Aligner(model, words or model.vocabulary)
            return step(partial(_align_exactly, aligner, transcripts, features))
        if unknown:
            listed = f"{counted(len(unknown), 'word')} that can't be spelled"
            warn(f"{listed} will be aligned as unknown speech: {some_of(unknown)}")
        writes["aligned_words"] = replace(writes["aligned_words"], dtype=SCORED_WORDS)
        writes["aligned_doubts"] = segment_stream(features, "doubt")
        run.push(partial(_report_doubts, run))
        process = each(partial(_align_tolerantly, model, transcripts, features))
        return step(process, measures=_MEASURES)


def _align_exactly(
    aligner: Aligner, transcripts: Transcripts, features: Stream, batch: Batch
) -> None:
    paths: list[StatePath] = []
    for_each(
        batch, lambda u: paths.append(aligner.align(u.streams["features"], transcripts.words(u)))
    )
    if paths:
        aligned = usable(batch)
        for level, tables in level_tables(paths, features).items():
            for utterance, table in zip(aligned, tables, strict=True):
                utterance.streams[f"aligned_{level}s"] = table


def _align_tolerantly(
    model: Model, transcripts: Transcripts, features: Stream, utterance: Utterance
) -> None:
    words, streams = transcripts.said(utterance), utterance.streams
    found = align_words(model, features, streams["features"], words)
    labels = [
        model.lexicon.spelling(word) if model.lexicon.of_phones else bare(word) for word in words
    ]
    streams["aligned_words"] = scored_word_table(found, labels, features)
    streams["aligned_doubts"] = doubts = doubt_table(found, features)
    for level in ("phone", "state"):
        streams[f"aligned_{level}s"] = segment_table(found.path.segments(level), features)
    doubtful, gaps = (
        sum(word.doubtful for word in found.words),
        doubts[doubts["label"] == UNTRANSCRIBED],
    )
    counts = len(words), doubtful, float((gaps["end"] - gaps["start"]).sum())
    utterance.measures.update(zip(_MEASURES, counts, strict=True))
    if doubtful > MISFIT_SHARE * len(words):
        utterance.remark(MISFIT)


def align_words(model: Model, features: Stream, frames: Array, words: list[str]) -> LongAlignment:
    """Align a transcript that may be wrong. A word that the model can't say is unknown speech."""
    spelled = [word if word in model.lexicon else None for word in words]
    return align_long(model, frames, spelled, frame_rate=features.rate)


def _report_doubts(run: Run, failure: type[BaseException] | None, *_: object) -> None:
    words, doubtful, seconds = (run.counts.sums[name] for name in _MEASURES)
    if words and not failure:
        (warn if doubtful or seconds else inform)(
            f"{doubtful:,.0f} of {words:,.0f} words ({doubtful / words:.1%}) are doubtful, and "
            f"{seconds:,.1f} s of speech are not in the transcripts"
        )

"""Paths and sentences as the tables that archives store."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from asrkit.archive.schema import SCORED_WORDS, SEGMENTS, SENTENCES, WORDS, Stream
from asrkit.arrays import Array, offsets_of, split_at, true_runs
from asrkit.search.long_alignment import LongAlignment
from asrkit.search.paths import Segment, Segments, StatePath
from asrkit.search.trellis import Sentence

LEVELS = ("word", "phone", "state")
UNTRANSCRIBED = "untranscribed"


def hypothesis_streams(features: Stream, content: str) -> dict[str, Stream]:
    """The best sentence's times, and the list of the best sentences."""
    nbest = Stream(0, features.front_end, dtype=SENTENCES, content=content)
    return {"words": replace(nbest, dtype=WORDS), "nbest": nbest}


def word_table(path: StatePath, features: Stream, confidences: list[float]) -> Array:
    """A path's words with their times and confidences."""
    table = segment_table(path.segments("word"), features, WORDS)
    table["confidence"] = confidences
    return table


def sentence_table(scores: dict[Sentence, float]) -> Array:
    """Sentences with their scores, in the order given."""
    return np.array([(" ".join(words), score) for words, score in scores.items()], SENTENCES)


def segment_stream(features: Stream, content: str) -> Stream:
    """A table of the times of words, phones or states."""
    return Stream(0, features.front_end, dtype=SEGMENTS, content=content)


def segment_table(segments: Segments, features: Stream, dtype: DTypeLike = SEGMENTS) -> Array:
    """Segments with their frames turned into seconds. Any further fields are left to be filled."""
    table = np.empty(len(segments.labels), dtype)
    table["label"] = segments.labels
    table["start"] = features.start + segments.starts / features.rate
    table["end"] = features.start + segments.stops / features.rate
    return table


def level_tables(paths: list[StatePath], features: Stream) -> dict[str, list[Array]]:
    """Each path's table of words, of phones and of states. Many are made as quickly as one."""
    joined, firsts = StatePath.joined(paths), offsets_of(path.nodes for path in paths)
    tables = {}
    for level in LEVELS:
        labels, starts, stops = joined.segments(level)
        offsets = starts.searchsorted(firsts)
        before = firsts[:-1].repeat(np.diff(offsets))
        table = segment_table(Segments(labels, starts - before, stops - before), features)
        tables[level] = split_at(table, offsets)
    return tables


def scored_word_table(alignment: LongAlignment, labels: list[str], features: Stream) -> Array:
    """A transcript's words with their times and scores. One that was not said has no length."""
    words = alignment.words
    timed = [Segment(x, y.start, y.stop) for x, y in zip(labels, words, strict=True)]
    table = segment_table(Segments.of(timed), features, SCORED_WORDS)
    table["confidence"] = [word.score for word in words]
    table["doubtful"] = [word.doubtful for word in words]
    return table


def doubt_table(alignment: LongAlignment, features: Stream) -> Array:
    """The stretches of doubtful words, and of speech that the transcript lacks, in order."""
    words = alignment.words
    stretches = [Segment(UNTRANSCRIBED, start, stop) for _, start, stop in alignment.untranscribed]
    for first, end in true_runs(np.array([word.doubtful for word in words], bool)).tolist():
        start, stop = words[first].start, words[end - 1].stop
        # Words that were not said still get a frame, or Praat could not show their place.
        stretches.append(
            Segment("doubtful" if stop > start else "not said", start, max(stop, start + 1))
        )
    return segment_table(Segments.of(sorted(stretches, key=lambda x: x[1:])), features)

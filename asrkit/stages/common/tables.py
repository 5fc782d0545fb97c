"""Paths and sentences as the tables that archives store."""

from dataclasses import replace

import numpy as np

from asrkit.archive.schema import SEGMENTS, SENTENCES, WORDS, Stream
from asrkit.arrays import Array
from asrkit.search.paths import Segment, StatePath
from asrkit.search.trellis import Sentence


def hypothesis_streams(features: Stream, content: str) -> dict[str, Stream]:
    """The best sentence's times, and the list of the best sentences."""
    nbest = Stream(0, features.front_end, dtype=SENTENCES, content=content)
    return {"words": replace(nbest, dtype=WORDS), "nbest": nbest}


def word_table(path: StatePath, features: Stream, confidences: list[float]) -> Array:
    """A path's words with their times and confidences."""
    timed = zip(segment_table(path.words(), features).tolist(), confidences, strict=True)
    return np.array([(*row, confidence) for row, confidence in timed], WORDS)


def sentence_table(scores: dict[Sentence, float]) -> Array:
    """Sentences with their scores, in the order given."""
    return np.array([(" ".join(words), score) for words, score in scores.items()], SENTENCES)


def segment_stream(features: Stream, content: str) -> Stream:
    """A table of the times of words, phones or states."""
    return Stream(0, features.front_end, dtype=SEGMENTS, content=content)


def segment_table(segments: list[Segment], features: Stream) -> Array:
    """Segments with their frames turned into seconds."""
    offset, rate = features.start, features.rate
    rows = [(label, offset + start / rate, offset + stop / rate) for label, start, stop in segments]
    return np.array(rows, SEGMENTS)

"""Alignment of a recording of any length to a transcript that may be wrong in places.

Anchors cut both into short parts, and each part is then searched exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.acoustic.scores import ModelScores
from asrkit.arrays import Array, true_runs
from asrkit.search.anchors import WINDOW_WORDS, Anchor, find_anchors
from asrkit.search.filler import UNKNOWN, FilledScores
from asrkit.search.matching import Match, Matcher
from asrkit.search.paths import Segment, StatePath
from asrkit.search.scores import StateScores

_MAX_WORDS = 300  # searched between two anchors; of more, those in the middle count as not said
_ROOM = 1.5  # frames of a gap for each state, if words that were passed over are to be put there
_MAX_REACH = 0.5  # seconds that an untranscribed stretch reaches into the pause at each end


class AlignedWord(NamedTuple):
    """A word of the transcript and its frames. One that was not said starts where it stops."""

    label: str  # as the transcript has it, or UNKNOWN
    start: int
    stop: int
    score: float  # from 0 to 1

    @property
    def doubtful(self) -> bool:
        """Whether it is likelier than not that something else was said here, or nothing."""
        return self.score < 0.5


@dataclass(frozen=True)
class LongAlignment:
    """What was found, in frames."""

    words: list[AlignedWord]  # one for each of the transcript's, in order
    untranscribed: list[Segment]  # speech, or loud noise, that the transcript lacks
    path: StatePath  # for phones and states, where all unknown speech is labelled UNKNOWN
    frame_rate: float  # Hz

    @cached_property
    def in_pause(self) -> Array:
        """Whether each frame is in a pause."""
        vocabulary = self.path.vocabulary
        return np.asarray(vocabulary.places.word[self.path.nodes] == vocabulary.pause)


def align_long(
    model: Model,
    features: Array,
    words: Sequence[str | None],
    adaptation: Array | None = None,
    *,
    frame_rate: float = 100.0,
) -> LongAlignment:
    """Align features, (frames, dims) at `frame_rate` Hz. None is a word that cannot be spelled."""
    scores = ModelScores.of(model, features, adaptation)
    return align_scores(model, scores, words, frame_rate=frame_rate)


def align_scores(
    model: Model, scores: StateScores, words: Sequence[str | None], *, frame_rate: float = 100.0
) -> LongAlignment:
    """The same for frames that are scored in any way. They are asked for in blocks."""
    matcher, filled = Matcher(model, words, frame_rate), FilledScores.of(model, scores)
    anchors = find_anchors(matcher, filled) if len(words) > WINDOW_WORDS else []
    points = [Anchor(0, 0), *anchors, Anchor(len(scores), len(words))]
    match = Match.joined(
        [
            _match_part(matcher, filled.part(a.frame, b.frame), np.arange(a.word, b.word))
            for a, b in pairwise(points)
        ]
    )
    labels = [UNKNOWN if word is None else word for word in words]
    found = map(
        AlignedWord,
        labels,
        match.starts.tolist(),
        match.stops.tolist(),
        match.trust().tolist(),
        strict=True,
    )
    alignment = LongAlignment(list(found), [], match.path, frame_rate)
    reach = round(_MAX_REACH * frame_rate)
    return replace(alignment, untranscribed=_stretches(match.in_gap, alignment.in_pause, reach))


def _match_part(matcher: Matcher, scores: FilledScores, words: Array) -> Match:
    """Match the words between two anchors."""
    extra = max(0, len(words) - _MAX_WORDS)
    middle = min(len(words), _MAX_WORDS // 2)
    words = np.delete(words, slice(middle, middle + extra))
    match = matcher.match(scores, words)
    # Words that were passed over beside a gap may be said there unclearly, so they get times.
    gaps, unclear = match.gap_frames(), np.zeros(len(words), bool)
    for i, j in true_runs(match.starts == match.stops).tolist():
        unclear[i:j] = gaps[i : j + 1].sum() >= _ROOM * matcher.sizes[words[i:j]].sum()
    if unclear.any() and not extra:
        forced = matcher.match(scores, words, forced=unclear)
        match = replace(forced, evidence=np.where(unclear, -np.inf, forced.evidence))
    place = np.full(extra, match.stops[middle - 1] if extra else 0)
    return replace(
        match,
        starts=np.insert(match.starts, middle, place),
        stops=np.insert(match.stops, middle, place),
        evidence=np.insert(match.evidence, middle, np.full(extra, -np.inf)),
    )


def _stretches(in_gap: Array, in_pause: Array, reach: int) -> list[Segment]:
    """The gaps, each with up to `reach` frames of the pauses beside it, but no word's half."""
    marked = in_gap.copy()
    for start, stop in true_runs(in_pause).tolist():
        share = min(reach, (stop - start + 1) // 2)
        if start > 0 and in_gap[start - 1]:
            marked[start : start + share] = True
        if stop < len(in_gap) and in_gap[stop]:
            marked[stop - share : stop] = True
    return [Segment(UNKNOWN, start, stop) for start, stop in true_runs(marked).tolist()]

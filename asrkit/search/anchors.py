"""Anchors: points of a long recording whose place in the transcript is beyond doubt."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array, offsets_of
from asrkit.jit import kernel
from asrkit.search.filler import FilledScores
from asrkit.search.matching import Matcher

WINDOW_WORDS = 100  # what one chunk of sound is matched against
_CHUNK_SPEECH, _MAX_CHUNK, _MAX_OVERLAP = 12.0, 60.0, 5.0  # seconds
_TRUSTED = 0.9
_BEHIND = 25  # of those words, how many lie before the one that is due
_DISTANCE_COST = 0.3  # for each word from it: if the text repeats itself, the nearest copy wins
_EDGE_WORDS = 2  # at each end of a run; they may have matched by chance
_CLOSE_WORDS, _CLOSE_SECONDS = 10, 4.0  # runs that are further apart have a break between them
_APART_WORDS = 200  # the most between two anchors, where there is a choice
_CLEAR_WORDS = 15  # from a break to an anchor, where there is a choice
_PROBE_SPEECH = 4.0  # seconds that are sought in the whole text when the place is lost
_PROBE_STATES = 100_000  # of text that may be searched for each chunk, on average
_FREE_PROBES = 4
_PROBE_BLOCK = 8192  # states; they fit the processor's cache


class Anchor(NamedTuple):
    """The frame at which a word of the transcript starts."""

    frame: int
    word: int


class _Run(NamedTuple):
    """Words that were said as written, between two anchors."""

    first: Anchor
    last: Anchor
    evidence: float


def find_anchors(matcher: Matcher, scores: FilledScores) -> list[Anchor]:
    """Anchors that rise in both time and text, some seconds apart wherever the two agree."""
    runs = _in_order(list(_follow(matcher, scores)))
    anchors = [anchor for run in runs for anchor in (run.first, run.last)]
    points = [Anchor(0, 0), *anchors, Anchor(len(scores), len(matcher.words))]
    # In a text that repeats itself, the runs beside a gap or an omission may be the wrong copy.
    breaks = [
        word
        for a, b in zip(points[::2], points[1::2], strict=True)
        if b.word - a.word > _CLOSE_WORDS or b.frame - a.frame > _CLOSE_SECONDS * matcher.frame_rate
        for word in (a.word, b.word)
    ]
    kept = [points[0]]
    for anchor, following in pairwise(points[1:]):
        near = bisect(breaks, anchor.word - _CLEAR_WORDS) < bisect(
            breaks, anchor.word + _CLEAR_WORDS
        )
        needed = following.word - kept[-1].word > _APART_WORDS
        if anchor.word > kept[-1].word and (needed or not near):
            kept.append(anchor)
    return kept[1:]


def _follow(matcher: Matcher, scores: FilledScores) -> Iterator[_Run]:
    """Match each chunk to the words that are due; failing that, to those that it sounds like."""
    rate, text = matcher.frame_rate, _Text(matcher)
    speech = np.append(0, np.cumsum(scores.is_speech))
    start = stop = word = 0
    credit = _FREE_PROBES * len(text.states)  # rationing the probes keeps the time linear
    while stop < len(scores):
        enough = int(np.searchsorted(speech, speech[start] + _CHUNK_SPEECH * rate))
        stop = min(enough, start + round(_MAX_CHUNK * rate), len(scores))
        chunk = scores.part(start, stop)
        runs = _runs(matcher, chunk, word)
        credit += _PROBE_STATES
        if not runs and credit >= len(text.states) and chunk.is_speech.any():
            credit -= len(text.states)
            runs = _runs(matcher, chunk, max(0, text.locate(chunk) - WINDOW_WORDS // 3))
        yield from runs
        start = stop
        if runs:
            frame, word = runs[-1].last
            start = max(frame, stop - round(_MAX_OVERLAP * rate))


def _runs(matcher: Matcher, chunk: FilledScores, due: int) -> list[_Run]:
    """The convincing runs of words in a chunk that should start at about the word `due`."""
    first = max(0, due - _BEHIND)
    words = np.arange(first, min(first + WINDOW_WORDS, len(matcher.words)))
    costs = _DISTANCE_COST * (np.abs(words - due) - (due - first))
    match = matcher.match(chunk, words, start_costs=costs)
    runs = []
    for i, j in match.convincing_runs(_TRUSTED):
        ends = i + _EDGE_WORDS, j - _EDGE_WORDS
        early, late = (Anchor(chunk.start + int(match.starts[k]), first + k) for k in ends)
        runs.append(_Run(early, late, float(match.evidence[i:j].sum())))
    return runs


def _in_order(runs: list[_Run]) -> list[_Run]:
    """The runs with the most evidence that follow each other in the text, as they do in time."""
    ends = np.array([run.last for run in runs]).reshape(-1, 2)
    totals, previous = np.zeros(len(runs) + 1), np.zeros(len(runs) + 1, int)  # 0 is for no run
    for i, run in enumerate(runs):
        fits = np.append(True, (ends[:i] < run.first).all(axis=1))
        previous[i + 1] = np.argmax(np.where(fits, totals[: i + 1], -1))
        totals[i + 1] = totals[previous[i + 1]] + run.evidence
    chosen, at = [], int(totals.argmax())
    while at:
        chosen.append(runs[at - 1])
        at = previous[at]
    return chosen[::-1]


class _Text:
    """The whole transcript as one row of states, without pauses or variants, for a rough search."""

    def __init__(self, matcher: Matcher) -> None:
        templates = matcher.vocabulary.templates
        firsts = templates.first_node[matcher.words]
        words = [templates.mixture[i : i + n] for i, n in zip(firsts, matcher.sizes, strict=True)]
        self._first_state = offsets_of(words)
        self._tied, columns = np.unique(np.concatenate(words), return_inverse=True)
        self.states = columns.astype(np.uint32)
        self._frames = round(_PROBE_SPEECH * matcher.frame_rate)

    def locate(self, chunk: FilledScores) -> int:
        """The word at which the best match to the chunk's last speech ends."""
        frames = np.flatnonzero(chunk.is_speech)[-self._frames :]
        gains = chunk(self._tied, slice(frames[0], None))[frames - frames[0]]
        best = np.full(len(self.states), -np.inf, np.float32)
        for start in range(0, len(best), _PROBE_BLOCK):
            span = slice(max(0, start - len(frames)), start + _PROBE_BLOCK)
            _local_match(gains, self.states[span], best[span])
        return int(np.searchsorted(self._first_state, best.argmax(), "right")) - 1


@kernel
def _local_match(gains: Array, states: Array, best: Array) -> None:
    """Raise `best` to the gain of any stretch of frames whose path ends in each of the states."""
    old, new = np.zeros((2, len(states) + 1), np.float32)
    for gain in gains:
        for i in range(len(states)):
            new[i + 1] = gain[states[i]]
        for i in range(len(states)):
            new[i + 1] += max(old[i], old[i + 1], np.float32(0))
        for i in range(len(states)):
            best[i] = max(best[i], new[i + 1])
        old, new = new, old

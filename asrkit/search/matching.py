"""Matching some of a transcript to some of a recording, when either may have what the other lacks.

Costs and evidence are in spreads (see `filler`), summed over frames of 10 ms. A right word gains
5 to 15 over the filler, and a wrong one loses about as much.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.arrays import Array, true_runs
from asrkit.language.word_graph import EMPTY
from asrkit.search.filler import UNKNOWN, FilledScores, with_filler_units
from asrkit.search.paths import StatePath, Vocabulary, check_known
from asrkit.search.scores import ScoreTable, StateScores
from asrkit.search.viterbi import TRELLIS_CELLS, best_path

_GAP_COST = 20.0  # for each stretch of untranscribed speech
_FAR_COST, _NEAR_SECONDS = 8.0, 30.0  # more for one among words, by the log of the time searched
_SKIP_COST = 15.0  # for each run of words that were not said
_STATE_SKIP_COST = 0.35  # and for each of their states
_SWITCH_COST = 6.0  # between right and wrong words
_PLAIN_GAIN, _STRICTNESS = 0.22, 0.5  # of a frame of right words under a weak model; see `match`
_TEMPERATURE = 2.0  # the evidence that makes a word e times as likely to be right
_FIRST_ODDS = 1.0  # log odds that a transcript starts, or ends, right
_LEAST_WORDS, _LEAST_EVIDENCE = 5, 40.0  # of a run of words that is no chance match
_CHANCE = 0.25  # the most trust in words that may match by chance
_BLOCK_FRAMES = 512


@dataclass(frozen=True)
class Match:
    """Where each of some words lies. One that was passed over starts where it stops."""

    starts: Array  # (words,): frames
    stops: Array  # (words,)
    evidence: Array  # (words,): the gain over the filler; -inf if it was passed over
    in_gap: Array  # (frames,): whether the sound is untranscribed
    path: StatePath

    @classmethod
    def joined(cls, parts: Sequence[Match]) -> Match:
        """Matches of consecutive words and frames, as one."""
        before = np.cumsum([0, *(len(part.in_gap) for part in parts[:-1])])
        paths = [part.path for part in parts]
        by_frame = zip(*((x.nodes, x.word_begins, x.shares) for x in paths), strict=True)
        return cls(
            np.concatenate([part.starts + t for part, t in zip(parts, before, strict=True)]),
            np.concatenate([part.stops + t for part, t in zip(parts, before, strict=True)]),
            np.concatenate([part.evidence for part in parts]),
            np.concatenate([part.in_gap for part in parts]),
            StatePath(
                paths[0].vocabulary, sum(x.score for x in paths), *map(np.concatenate, by_frame)
            ),
        )

    def gap_frames(self) -> Array:
        """How many untranscribed frames lie before each word, and after the last: (words + 1,)."""
        so_far = np.append(0, np.cumsum(self.in_gap))
        return np.diff(so_far[self.starts], prepend=0, append=so_far[-1])

    def trust(self) -> Array:
        """Each word's score from 0 to 1, above a half if it is likely to be right: (words,).

        A few words will match somewhere by chance. They are not believed between two gaps or
        omissions unless they are most of the transcript, nor anywhere in a mostly wrong one.
        """
        trust, count = self._posteriors(), len(self.starts)
        said = self.stops > self.starts
        believed = np.zeros(count, bool)
        for i, j in self._unbroken(said):
            believed[i:j] = 2 * (j - i) > count or self._convinces(i, j)
        if np.count_nonzero(believed & (trust >= 0.5)) < count / 2:
            believed[:] = False
            for i, j in self.convincing_runs(0.5):
                believed[i:j] = (
                    j - i >= 2 * _LEAST_WORDS and self.evidence[i:j].sum() >= _LEAST_EVIDENCE
                )
        return np.where(believed, trust, _CHANCE * trust)

    def convincing_runs(self, least: float) -> list[tuple[int, int]]:
        """Runs of words with no gap, each at `least` so likely, too long to match by chance."""
        runs = self._unbroken(self._posteriors() >= least)
        return [(i, j) for i, j in runs if self._convinces(i, j)]

    def _convinces(self, i: int, j: int) -> bool:
        return j - i >= _LEAST_WORDS and self.evidence[i:j].clip(min=0).sum() >= _LEAST_EVIDENCE

    def _unbroken(self, chosen: Array) -> list[tuple[int, int]]:
        """The runs of chosen words, cut at every gap."""
        cuts = self.gap_frames() > 0
        cuts[true_runs(chosen)] = True
        return [(i, j) for i, j in pairwise(np.flatnonzero(cuts).tolist()) if chosen[i]]

    def _posteriors(self) -> Array:
        """Each word's probability of being right.

        A short word tells little, so this is forward-backward over the words, in which right ones
        and wrong ones each come in runs. A gap counts as a wrong word.
        """
        after_gap = self.gap_frames() > 0
        gaps = np.flatnonzero(after_gap)
        odds = np.insert(self.evidence / _TEMPERATURE, gaps, -np.inf)
        total = odds + _carried(odds) + _carried(odds[::-1])[::-1]
        return np.asarray(0.5 + 0.5 * np.tanh(np.delete(total, gaps + np.arange(len(gaps))) / 2))


def _carried(odds: Array) -> Array:
    """The log odds that each word gets from those before it. At first, the text is believed."""
    switch = _SWITCH_COST / _TEMPERATURE
    carried, prior = np.empty(len(odds)), _FIRST_ODDS
    for i, own in enumerate(odds.tolist()):
        carried[i] = prior
        prior = np.logaddexp(prior + own, -switch) - np.logaddexp(prior + own - switch, 0)
    return carried


class Matcher:
    """Matches parts of one transcript, in which None is a word that cannot be spelled."""

    def __init__(self, model: Model, words: Sequence[str | None], frame_rate: float) -> None:
        check_known(model, [word for word in words if word is not None])
        keys = [None if word is None else model.lexicon.headword(word) for word in words]
        distinct = {key: word for key, word in zip(keys, words, strict=True) if word is not None}
        labels = [model.lexicon.spelling(word) for word in distinct.values()]
        variants = [list(map(model.units_of, model.lexicon[word])) for word in distinct.values()]
        variants += [[[len(model.units)]], [[len(model.units) + 1]]]
        index = {key: i for i, key in enumerate([*distinct, None])}
        self.frame_rate = frame_rate
        self.vocabulary = Vocabulary(
            with_filler_units(model), [*labels, UNKNOWN, UNKNOWN], variants, 1.0
        )
        self._gap = len(labels) + 1
        self.words = np.array([index[key] for key in keys], np.int64)  # in the vocabulary
        sizes = [sum(len(self.vocabulary.model.units[u]) for u in said[0]) for said in variants]
        self.sizes = np.array(sizes)[self.words]  # the states of each word's first pronunciation

    def match(
        self,
        scores: FilledScores,
        words: Array,
        *,
        forced: Array | None = None,
        start_costs: Array | None = None,
    ) -> Match:
        """The best match of the words at some places in the transcript to all the frames.

        Words that are `forced` cannot be passed over. With `start_costs`, the match may start at
        any word and stop at any. Both have shape (words,).
        """
        skip_costs = _STATE_SKIP_COST * self.sizes[words]
        if forced is not None:
            skip_costs[forced] = np.inf
        unit = scores.spread * self.frame_rate / 100  # nats
        arcs, costs = self._word_graph(self.words[words], skip_costs, start_costs, len(scores))
        spelled = self.vocabulary.spell(2 * len(words) + 1, arcs, -unit * costs)
        graph = spelled.graph
        source: StateScores = scores
        if len(scores) * len(graph.mixtures) <= TRELLIS_CELLS:  # the evidence needs them again
            source = ScoreTable(scores(graph.mixtures, slice(None)))
            graph = graph._replace(mixtures=np.arange(len(graph.mixtures)))
        score, trace = best_path(graph, source, TRELLIS_CELLS)
        path = StatePath(self.vocabulary, score, graph.origin[trace.nodes], *trace[1:])
        arc_of_node = np.arange(len(spelled.arcs)).repeat(self.vocabulary.sizes[spelled.arcs[:, 2]])
        arc = arc_of_node[trace.nodes - graph.junctions]
        frames = np.flatnonzero(arc < len(words))
        # Words come in order, so each one's frames are a run of these.
        bounds = np.searchsorted(arc[frames], np.arange(len(words) + 1))
        said = bounds[1:] > bounds[:-1]
        stops = np.append(0, frames + 1)[bounds[1:]]
        gains = _scores_along(source, graph.mixtures[graph.column[trace.nodes]])
        gains = gains[frames] / np.maximum(scores.spreads[frames], scores.spread / 2)
        if len(gains):  # where the model fits well, more is asked of each word
            gains -= _STRICTNESS * max(0.0, gains.mean() - _PLAIN_GAIN)
        totals = np.bincount(arc[frames], gains, len(words)) * 100 / self.frame_rate
        evidence = np.where(said, totals, -np.inf)
        in_gap = graph.word[trace.nodes] == self._gap
        return Match(stops - np.diff(bounds), stops, evidence, in_gap, path)

    def _word_graph(
        self, words: Array, skip_costs: Array, start_costs: Array | None, frames: int
    ) -> tuple[Array, Array]:
        """Arcs, the words' own first, and their costs.

        Node 2i lies before word i, and may hold a gap. Node 2i + 1 is reached by passing over
        word i, and leads on to pass over the next or to stop doing so.
        """
        at = 2 * np.arange(len(words) + 1)
        before, gap_costs = at[:-1], np.full(len(at), _GAP_COST)
        # The longer the recording, the likelier that a few words fit better somewhere far away.
        gap_costs[1:-1] += _FAR_COST * np.log(max(1, frames / self.frame_rate / _NEAR_SECONDS))
        kinds: list[tuple[Array | float, ...]] = [
            (before, before + 2, words, 0.0),
            (at, at, self._gap, gap_costs),
            (before, before + 1, EMPTY, _SKIP_COST + skip_costs),
            (before[1:] - 1, before[1:] + 1, EMPTY, skip_costs[1:]),
            (before + 1, before + 2, EMPTY, 0.0),
        ]
        if start_costs is not None:
            kinds += [(0, before[1:], EMPTY, start_costs[1:]), (before, at[-1], EMPTY, 0.0)]
        table = np.concatenate([np.broadcast_arrays(*kind) for kind in kinds], axis=1)
        return np.ascontiguousarray(table[:3].T, np.int64), table[3]


def _scores_along(scores: StateScores, states: Array) -> Array:
    """Each frame's score in its own one of `states`, (frames,)."""
    found = np.empty(len(states))
    for start in range(0, len(states), _BLOCK_FRAMES):
        span = slice(start, start + _BLOCK_FRAMES)
        wanted, columns = np.unique(states[span], return_inverse=True)
        found[span] = scores(wanted, span)[np.arange(len(columns)), columns]
    return found

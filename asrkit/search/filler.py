"""The filler: a score in each frame for speech whose words are not known.

It lies between what a right and a wrong transcript reach. Both keep their rank among the states
whatever the model, so the filler is set by rank, and all costs are counted in `spread`: how far
the 90th percentile of a frame's scores lies over their median, or under the best if that is more,
as it is with a state network.
"""

from dataclasses import dataclass, replace

import numpy as np

from asrkit.acoustic.model import Model, Unit, left_to_right
from asrkit.arrays import Array
from asrkit.search.scores import StateScores

UNKNOWN = "<unk>"  # the label of speech that is not transcribed, or cannot be spelled
_BLOCK_FRAMES = 2048
_MAX_RANKED = 1200  # states; a sample of this many gives the ranks
_MARGIN = 0.22  # spreads, under the midpoint of the best state and the 95th percentile
_SAMPLE_BIAS = 0.06  # spreads by which that midpoint falls when a sample is e times smaller
_PAUSE_MARGIN = 0.05  # spreads: the filler bridges pauses, but leaves those at its ends alone
_WORD_MARGIN = 0.07  # spreads: an unspelled word must not swallow an untranscribed sentence
_LEAST_SPREAD = 1.0  # nats, for models of so few states that the percentiles coincide
_WORD_STATES = 8


def with_filler_units(model: Model) -> Model:
    """A model whose last two units are the filler's: for an unspelled word, and for a gap."""
    units = [Unit(UNKNOWN, "", left_to_right(np.full(n, 0.5))) for n in (_WORD_STATES, 1)]
    tied = len(model.mixtures) + np.repeat([0, 1], [_WORD_STATES, 1])
    state_mixture = np.append(model.state_mixture, tied)
    return replace(model, units=[*model.units, *units], state_mixture=state_mixture)


def ranked(model: Model, scores: StateScores) -> tuple[Array, Array, Array]:
    """In each frame, the filler's score, the spread, and the best score of a pause."""
    silent = np.empty(0, int) if model.silence is None else model.states_of([model.silence])
    pauses = np.unique(model.state_mixture[silent])
    spoken = np.setdiff1d(model.state_mixture, pauses)
    count = min(len(spoken), _MAX_RANKED)
    wanted = np.append(spoken[np.arange(count) * len(spoken) // count], pauses)
    ranks = np.round(np.array([0.5, 0.9, 0.95, 1]) * (count - 1)).astype(int)
    margin = _MARGIN - _SAMPLE_BIAS * np.log(len(spoken) / count)
    filler, spreads, pause = np.empty((3, len(scores)), np.float32)
    for start in range(0, len(scores), _BLOCK_FRAMES):
        span = slice(start, start + _BLOCK_FRAMES)
        block = scores(wanted, span)
        median, high, higher, best = np.sort(block[:, :count])[:, ranks].T
        bulk = np.maximum(high - median, _LEAST_SPREAD)
        spreads[span] = np.maximum(bulk, best - high)
        filler[span] = (higher + best) / 2 - margin * bulk
        pause[span] = block[:, count:].max(axis=1, initial=-np.inf)
    return filler, spreads, pause


@dataclass(frozen=True)
class FilledScores:
    """A stretch of a recording's state scores, with those of `with_filler_units` added."""

    scores: StateScores
    states: int  # the model's own tied states
    start: int  # in `scores`
    filler: Array  # (frames,)
    spreads: Array  # (frames,)
    is_speech: Array  # (frames,): whether the filler beats a pause

    @classmethod
    def of(cls, model: Model, scores: StateScores) -> FilledScores:
        """Rank the states in every frame of a recording."""
        filler, spreads, pause = ranked(model, scores)
        pause -= _PAUSE_MARGIN * spreads
        return cls(
            scores, len(model.mixtures), 0, np.maximum(filler, pause), spreads, filler > pause
        )

    def __len__(self) -> int:
        return len(self.filler)

    def __call__(self, states: Array, span: slice) -> Array:
        """Scores less the filler's, so that a path's total says how well its words fit."""
        start, stop, _ = span.indices(len(self))
        own = np.minimum(states, self.states - 1)
        scores = self.scores(own, slice(self.start + start, self.start + stop))
        scores -= self.filler[span, None]
        scores[:, states == self.states] = -_WORD_MARGIN * self.spreads[span, None]
        scores[:, states > self.states] = 0
        return scores

    @property
    def spread(self) -> float:
        """The mean spread of the speech, in nats."""
        return float(
            np.mean(self.spreads[self.is_speech] if self.is_speech.any() else self.spreads)
        )

    def part(self, start: int, stop: int) -> FilledScores:
        """Some of the frames."""
        by_frame = (x[start:stop] for x in (self.filler, self.spreads, self.is_speech))
        return FilledScores(self.scores, self.states, self.start + start, *by_frame)

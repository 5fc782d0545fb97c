"""Embedded Viterbi training from sentence transcripts.

Each pass reads the corpus batch by batch, sums statistics in batch order and updates the model,
so memory does not grow with the corpus and the number of jobs does not change the result.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asrkit.arrays import split_at
from asrkit.hmm.mixtures import reestimate, split
from asrkit.hmm.model import Model, left_to_right
from asrkit.hmm.network import estimate_bigram
from asrkit.hmm.positions import split_by_position, tie_rare_positions
from asrkit.hmm.recognition import Aligner
from asrkit.hmm.statistics import Align, Corpus, Statistics, run_pass

_STAY_RANGE = (0.05, 0.95)
_SINGLE_GAUSSIAN_PASSES = 4  # alignments move most, and cost least, before mixtures grow
_MIN_POSITION_EXAMPLES = 5


@dataclass(frozen=True)
class Options:
    """What to train, and the floors that keep it sound."""

    by_position: bool = True
    gaussians: int = 16  # at most, in each state
    frames_per_gaussian: int = 20
    variance_floor: float = 0.05  # of the global variance
    variance_smoothing: float = 30.0  # frames' worth of the state's average variance
    passes: int = 3  # at each size of mixture

    @property
    def mixture_sizes(self) -> list[int]:
        """The sizes that mixtures grow through, doubling from 2."""
        steps = (self.gaussians - 1).bit_length()
        return [min(2 << step, self.gaussians) for step in range(steps)]

    @property
    def total_passes(self) -> int:
        """How often training reads the corpus."""
        growing = self.passes * len(self.mixture_sizes)
        return 1 + _SINGLE_GAUSSIAN_PASSES + 2 * self.by_position + growing


class Progress(NamedTuple):
    """How a pass went."""

    number: int
    gaussians: int
    log_likelihood: float  # per frame


def train(
    model: Model,
    corpus: Corpus,
    first_alignment: Align,
    options: Options,
    *,
    jobs: int = 1,
    report: Callable[[Progress], None] = lambda _: None,
) -> Model:
    """Train a `flat_model` on utterances that are all long enough for their transcripts."""
    floor = options.variance_floor * model.mixtures.variances[0, 0]
    passes = 0

    def improve(align: Align | None) -> Statistics:
        nonlocal model, passes
        statistics = run_pass(model, corpus, align, alignments, jobs)
        passes += 1
        per_frame = statistics.log_likelihood / statistics.occupancy.sum()
        report(Progress(passes, len(statistics.moments), per_frame))
        mixtures = reestimate(
            model.mixtures,
            statistics.moments,
            model.scorer.centre,
            variance_floor=floor,
            smoothing=options.variance_smoothing,
        )
        model = _with_transitions(replace(model, mixtures=mixtures), statistics)
        return statistics

    with tempfile.TemporaryFile() as alignments:
        statistics = improve(first_alignment)
        for _ in range(_SINGLE_GAUSSIAN_PASSES):
            statistics = improve(_viterbi(model))
        if options.by_position:
            model = split_by_position(model)
            statistics = improve(_viterbi(model))
            model = tie_rare_positions(model, statistics.visits, _MIN_POSITION_EXAMPLES)
            statistics = improve(_viterbi(model))
        for size in options.mixture_sizes:
            frames = np.bincount(model.state_mixture, statistics.occupancy).astype(int)
            sizes = np.minimum(size, frames // options.frames_per_gaussian)
            model = replace(model, mixtures=split(model.mixtures, sizes))
            for _ in range(options.passes - 1):
                improve(None)
            statistics = improve(_viterbi(model))
    return model


def _viterbi(model: Model) -> Align:
    aligner = Aligner(model, model.vocabulary)
    return lambda features, words: aligner.align(features, words).states


def _with_transitions(model: Model, statistics: Statistics) -> Model:
    """Re-estimate how long states last, and which phone follows which."""
    # One imagined visit of three frames keeps states that have no data sound.
    stay = np.clip(1 - (statistics.visits + 1) / (statistics.occupancy + 3), *_STAY_RANGE)
    units = [
        replace(unit, transitions=left_to_right(part))
        for unit, part in zip(model.units, split_at(stay, model.first_state), strict=True)
    ]
    pairs = statistics.phone_pairs
    return replace(model, units=units, phone_bigram=estimate_bigram(pairs) if pairs.size else None)

"""Embedded Viterbi training from sentence transcripts.

Each pass reads the corpus batch by batch, sums statistics in batch order and updates the model,
so memory does not grow with the corpus and the number of jobs does not change the result.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array, spliced, split_at
from asrkit.hmm.corpus import Corpus, Transformed
from asrkit.hmm.mixtures import Mixtures, reestimate, split
from asrkit.hmm.model import Model, check_features, left_to_right
from asrkit.hmm.network import estimate_bigram
from asrkit.hmm.positions import split_by_position, tie_rare_positions
from asrkit.hmm.recognition import Aligner
from asrkit.hmm.statistics import Align, Statistics, run_pass
from asrkit.hmm.transforms import Scatter, Transform, delta_transform, estimate_lda
from asrkit.parallel import ordered_map

_STAY_RANGE = (0.05, 0.95)
_SINGLE_GAUSSIAN_PASSES = 4  # alignments move most, and cost least, before mixtures grow
_MIN_POSITION_EXAMPLES = 5
_MIN_VARIANCE = 1e-4


@dataclass(frozen=True)
class Options:
    """What to train, and the floors that keep it sound."""

    by_position: bool = True
    gaussians: int = 16  # at most, in each state
    frames_per_gaussian: int = 20
    variance_floor: float = 0.05  # of the global variance
    variance_smoothing: float = 30.0  # frames' worth of the state's average variance
    passes: int = 3  # at each size of mixture
    lda: int = 0  # dimensions to project spliced frames onto; 0 for none
    splice: tuple[int, ...] = (0,)  # the frames that LDA sees, relative to the current one
    deltas: int = 0  # orders to append, after any LDA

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
    transforms = []
    if options.lda:
        transforms.append(_lda(corpus, first_alignment, len(model.state_mixture), options, jobs))
        corpus = Transformed(corpus, transforms[-1])
    if options.deltas:
        transforms.append(delta_transform(corpus.features(0)[0].shape[1], options.deltas))
        corpus = Transformed(corpus, transforms[-1])
    mean, variance = _moments(corpus, jobs)
    model = replace(model, mixtures=Mixtures.alike(len(model.mixtures), mean, variance))
    floor = options.variance_floor * variance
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
            statistics = improve(_viterbi(model, corpus))
        if options.by_position:
            model = split_by_position(model)
            statistics = improve(_viterbi(model, corpus))
            model = tie_rare_positions(model, statistics.visits, _MIN_POSITION_EXAMPLES)
            statistics = improve(_viterbi(model, corpus))
        for size in options.mixture_sizes:
            frames = np.bincount(model.state_mixture, statistics.occupancy).astype(int)
            sizes = np.minimum(size, frames // options.frames_per_gaussian)
            model = replace(model, mixtures=split(model.mixtures, sizes))
            for _ in range(options.passes - 1):
                improve(None)
            statistics = improve(_viterbi(model, corpus))
    return replace(model, transforms=tuple(transforms))


def _lda(corpus: Corpus, align: Align, states: int, options: Options, jobs: int) -> Transform:
    """LDA whose classes are the states of the first alignment."""
    offsets = np.array(options.splice)

    def scatter(batch: int) -> Scatter:
        parts = split_at(*corpus.features(batch))
        frames = np.concatenate([spliced(part, offsets) for part in parts])
        check_features(frames, frames.shape[1])
        return Scatter.of(frames, np.concatenate(list(align(batch, parts))), states)

    return estimate_lda(ordered_map(scatter, range(len(corpus)), jobs), offsets, options.lda)


def _moments(corpus: Corpus, jobs: int) -> tuple[Array, Array]:
    """The mean of all frames, and their variance, which is never zero."""

    def sums(batch: int) -> Array:
        frames, _ = corpus.features(batch)
        check_features(frames, frames.shape[1])
        first = np.einsum("td->d", frames, dtype=float)
        second = np.einsum("td,td->d", frames, frames, dtype=float)
        return np.array([np.full(len(first), len(frames)), first, second])

    count, first, second = reduce(np.add, ordered_map(sums, range(len(corpus)), jobs))
    return first / count, np.maximum(second / count - (first / count) ** 2, _MIN_VARIANCE)


def _viterbi(model: Model, corpus: Corpus) -> Align:
    aligner = Aligner(model, model.vocabulary)
    return lambda batch, parts: (
        path.states for path in map(aligner.align, parts, corpus.transcripts(batch))
    )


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

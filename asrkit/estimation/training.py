"""Embedded Viterbi training from sentence transcripts.

Each pass reads the corpus batch by batch, sums statistics in batch order and updates the model,
so memory does not grow with the corpus and the number of jobs does not change the result.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import IO, NamedTuple

import numpy as np

from asrkit.acoustic.adaptation import Evidence, gather, solve
from asrkit.acoustic.mixtures import Mixtures, reestimate, split
from asrkit.acoustic.model import Model, check_features, left_to_right
from asrkit.acoustic.transforms import Scatter, Transform, delta_transform, estimate_lda
from asrkit.arrays import Array, spliced, split_at
from asrkit.estimation.corpus import Corpus, Transformed
from asrkit.estimation.hybrid import FOR_MFCC, NetworkDesign, train_state_network
from asrkit.estimation.positions import split_by_position, tie_rare_positions
from asrkit.estimation.speakers import Adapted, Speakers
from asrkit.estimation.statistics import Align, Statistics, run_pass, stored
from asrkit.estimation.trees import split_by_context, tie_contexts
from asrkit.language.word_graph import estimate_bigram
from asrkit.parallel import ONE_WORKER, Workers, ordered_map
from asrkit.search.recognition import Aligner

_STAY_RANGE = (0.05, 0.95)
_SINGLE_GAUSSIAN_PASSES = 4  # alignments move most, and cost least, before mixtures grow
_ROTATIONS = 3  # rounds of MLLT
_ROTATION_FRAMES = 200_000
_ADAPTED_SIZES = 3  # speakers' maps have settled after this many sizes of mixture
_MIN_POSITION_EXAMPLES = 5
_MIN_LEAF_FRAMES = 60
_LEAVES_PER_ROOT_FRAME = 1.0  # a corpus gets this many tied states times the root of its frames
_MIN_VARIANCE = 1e-4


@dataclass(frozen=True)
class Options:
    """What to train, and the floors that keep it sound."""

    context: str = "position"  # what tells a phone's models apart; or "triphone", or "" for nothing
    leaves: int = 0  # tied triphone states; 0 to go by the corpus's size
    gaussians: int = 16  # at most, in each state
    frames_per_gaussian: int = 20
    variance_floor: float = 0.05  # of the global variance
    variance_smoothing: float = 30.0  # frames' worth of the state's average variance
    passes: int = 3  # at each size of mixture
    lda: int = 0  # dimensions to project spliced frames onto; 0 for none
    splice: tuple[int, ...] = (0,)  # the frames that LDA sees, relative to the current one
    deltas: int = 0  # orders to append, after any LDA
    network: bool = False  # whether a network scores the states too
    design: NetworkDesign = FOR_MFCC  # of that network
    project_first: bool = False  # for features that are too weak to align with as they are
    copies: float = 1.0  # of each recording; they tell less than as many recordings would

    @property
    def mixture_sizes(self) -> list[int]:
        """The sizes that mixtures grow through, doubling from 2."""
        steps = (self.gaussians - 1).bit_length()
        return [min(2 << step, self.gaussians) for step in range(steps)]

    @property
    def total_passes(self) -> int:
        """How often training updates the model."""
        projecting = (1 + _ROTATIONS if self.lda else 0) + (1 if self.deltas else 0)
        tying = 2 if self.context else 0
        growing = self.passes * len(self.mixture_sizes)
        return 1 + _SINGLE_GAUSSIAN_PASSES + tying + projecting + growing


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
    speakers: Speakers | None = None,
    workers: Workers = ONE_WORKER,
    report: Callable[[Progress], None] = lambda _: None,
    report_step: Callable[[int, int], None] = lambda *_: None,
) -> Model:
    """Train a `flat_model` on utterances that are all long enough for their transcripts.

    With `speakers`, training is speaker-adaptive.
    """
    with tempfile.TemporaryFile() as alignments:
        trainer = _Trainer(model, corpus, options, alignments, workers, report)
        trainer.start(first_alignment)
        if options.project_first:
            trainer.project()
        for _ in range(_SINGLE_GAUSSIAN_PASSES):
            trainer.realign()
        trainer.add_context()
        if not options.project_first:
            trainer.project()
        trainer.grow(speakers)
        if options.network:
            trainer.add_network(report_step)
    likelihoods = np.array([step[1:] for step in trainer.passes])
    return replace(trainer.model, transforms=tuple(trainer.transforms), likelihoods=likelihoods)


class _Trainer:
    """A model in training. Its transforms are applied to the corpus, and kept apart from it."""

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        options: Options,
        alignments: IO[bytes],
        workers: Workers,
        report: Callable[[Progress], None],
    ) -> None:
        self.model, self._corpus, self._options = model, corpus, options
        self._alignments, self._workers, self._report = alignments, workers, report
        self.transforms: list[Transform] = []
        self.passes: list[Progress] = []

    def start(self, align: Align | None) -> None:
        """Forget the Gaussians, and estimate one for each state."""
        mean, variance = _moments(self._corpus, self._workers)
        self._floor = self._options.variance_floor * variance
        mixtures = Mixtures.alike(len(self.model.mixtures), mean, variance)
        self.model = replace(self.model, mixtures=mixtures)
        self._improve(align)

    def realign(self) -> None:
        """One pass with a new alignment."""
        aligner, corpus = Aligner(self.model, self.model.vocabulary), self._corpus
        self._improve(
            lambda batch, parts: (
                path.states
                for path in map(aligner.align, parts, corpus.transcripts(batch), strict=True)
            )
        )

    def add_context(self) -> None:
        """Split the phones, and tie again what has too little data."""
        options = self._options
        if options.context == "position":
            self.model = split_by_position(self.model)
            self.realign()
            least = _MIN_POSITION_EXAMPLES * options.copies
            self.model = tie_rare_positions(self.model, self._statistics.visits, least)
            self.realign()
        elif options.context == "triphone":
            self.model = split_by_context(self.model)
            self.realign()
            frames = self._statistics.occupancy.sum() / options.copies
            self.model = tie_contexts(
                self.model,
                self._statistics.moments,
                leaves=options.leaves or round(_LEAVES_PER_ROOT_FRAME * frames**0.5),
                least_frames=_MIN_LEAF_FRAMES * options.copies,
                variance_floor=self._floor,
            )
            self.realign()

    def project(self) -> None:
        """Go on with LDA and deltas, if they are wanted."""
        if self._options.lda:
            unprojected = self._corpus
            self._transform(self._lda())
            for _ in range(_ROTATIONS):
                self.transforms[-1] = self.transforms[-1].then(self._rotation())
                self._corpus = Transformed(unprojected, self.transforms[-1])
                self._improve(None)
        if self._options.deltas:
            dims = self.model.mixtures.means.shape[2]
            self._transform(delta_transform(dims, self._options.deltas))

    def grow(self, speakers: Speakers | None) -> None:
        """Double the mixtures, and adapt the speakers to them on the way."""
        options, adapted = self._options, None
        if speakers:
            self._corpus = adapted = Adapted(self._corpus, speakers, self.transforms)
        for step, size in enumerate(options.mixture_sizes):
            frames = np.bincount(self.model.state_mixture, self._statistics.occupancy)
            room = frames / (options.frames_per_gaussian * options.copies)
            mixtures = split(self.model.mixtures, np.minimum(size, room.astype(int)))
            if adapted and step < _ADAPTED_SIZES:
                adapted.readapt(self.model, self._workers)
            self.model = replace(self.model, mixtures=mixtures)
            for _ in range(options.passes - 1):
                self._improve(None)
            self.realign()

    def add_network(self, report: Callable[[int, int], None]) -> None:
        """Train a network on the last alignment."""
        alignments = partial(stored, self._corpus, self._alignments)
        network = train_state_network(
            self.model,
            self._corpus,
            alignments,
            design=self._options.design,
            jobs=self._workers.jobs,
            report=report,
        )
        self.model = replace(self.model, network=network)

    def _improve(self, align: Align | None) -> None:
        model = self.model
        statistics = run_pass(model, self._corpus, align, self._alignments, self._workers)
        self._statistics = statistics
        per_frame = statistics.log_likelihood / statistics.occupancy.sum()
        self.passes.append(Progress(len(self.passes) + 1, len(statistics.moments), per_frame))
        self._report(self.passes[-1])
        mixtures = reestimate(
            model.mixtures,
            statistics.moments,
            model.scorer.centre,
            variance_floor=self._floor,
            smoothing=self._options.variance_smoothing * self._options.copies,
        )
        self.model = _with_transitions(replace(model, mixtures=mixtures), statistics)

    def _transform(self, transform: Transform) -> None:
        self.transforms.append(transform)
        self._corpus = Transformed(self._corpus, transform)
        self.start(None)

    def _lda(self) -> Transform:
        """LDA whose classes are the mixtures of the last alignment."""
        offsets, model, corpus = np.array(self._options.splice), self.model, self._corpus

        def scatter(task: tuple[int, Array]) -> Scatter:
            parts = split_at(*corpus.features(task[0]))
            frames = np.concatenate([spliced(part, offsets) for part in parts])
            return Scatter.of(frames, model.state_mixture[task[1]], len(model.mixtures))

        parts = ordered_map(scatter, stored(self._corpus, self._alignments), self._workers)
        return estimate_lda(parts, offsets, self._options.lda)

    def _rotation(self) -> Array:
        """MLLT, the map that best suits diagonal Gaussians: fMLLR with everyone as one speaker."""
        stride = 1 + int(self._statistics.occupancy.sum()) // _ROTATION_FRAMES
        model, corpus = self.model, self._corpus

        def evidence(task: tuple[int, Array]) -> Evidence:
            frames = corpus.features(task[0])[0][::stride]
            return gather(model, frames, frames, task[1][::stride], np.ones(len(frames), "f"))

        parts = ordered_map(evidence, stored(self._corpus, self._alignments), self._workers)
        return solve(self.model, reduce(Evidence.plus, parts))


def _moments(corpus: Corpus, workers: Workers) -> tuple[Array, Array]:
    """The mean of all frames, and their variance, which is never zero."""

    def sums(batch: int) -> Array:
        frames, _ = corpus.features(batch)
        check_features(frames, frames.shape[1])
        first = np.einsum("td->d", frames, dtype=float)
        second = np.einsum("td,td->d", frames, frames, dtype=float)
        return np.array([np.full(len(first), len(frames)), first, second])

    count, first, second = reduce(np.add, ordered_map(sums, range(len(corpus)), workers))
    return first / count, np.maximum(second / count - (first / count) ** 2, _MIN_VARIANCE)


def _with_transitions(model: Model, statistics: Statistics) -> Model:
    """Re-estimate how long states last, and which phone follows which."""
    visits, frames = statistics.visits, statistics.occupancy
    if model.contexts:  # most triphones are rare or unheard, so tied states share their counts
        tied = model.state_mixture
        visits, frames = (np.bincount(tied, counts)[tied] for counts in (visits, frames))
    # One imagined visit of three frames keeps states that have no data sound.
    stay = np.clip(1 - (visits + 1) / (frames + 3), *_STAY_RANGE)
    units = [
        replace(unit, transitions=left_to_right(part))
        for unit, part in zip(model.units, split_at(stay, model.first_state), strict=True)
    ]
    pairs = statistics.phone_pairs
    return replace(model, units=units, phone_bigram=estimate_bigram(pairs) if pairs.size else None)

"""Training a network that tells a model's states apart, to score frames beside the Gaussians."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model, StateNetwork
from asrkit.arrays import Array, offsets_of, spliced, split_at
from asrkit.estimation.corpus import Features
from asrkit.frontend.mixing import seeded
from asrkit.frontend.perceptron import STEP_ROWS, MakeBatch, Perceptron, train_perceptron

MAX_STEPS = 600
_PAUSE_SHARE = 0.2  # how likely a frame of a pause is to be drawn, beside one of speech
_HELD_FRAMES, _HELD_VALUES = 1_000_000, 96_000_000  # in memory at once, to be shuffled
_QUANTUM = 1 / 16  # standard deviations: frames are held as bytes; their added noise is coarser
_STEPS_PER_LOAD = 200
_STRETCH = 0.2  # the offsets vary by this share, as if the speech were faster or slower


class NetworkDesign(NamedTuple):
    """The shape of a network, and how it is trained and trusted. The defaults suit MFCC."""

    offsets: tuple[int, ...] = (-12, -8, -4, -2, 0, 2, 4, 8, 12)
    hidden: tuple[int, ...] = (384, 384)
    epochs: float = 6
    input_noise: float = 0.4  # standard deviations
    gaussian_weight: float = 0.5  # with the next, about as sure as the Gaussians alone
    network_weight: float = 2.0


FOR_MFCC = NetworkDesign()
FOR_LIPS = NetworkDesign(gaussian_weight=0.15)  # Gaussians fit lips far worse than a network does


def train_state_network(
    model: Model,
    corpus: Features,
    alignments: Callable[[], Iterable[tuple[int, Array]]],
    *,
    design: NetworkDesign = FOR_MFCC,
    jobs: int,
    report: Callable[[int, int], None],
) -> StateNetwork:
    """From a corpus of observations, and each batch's states. `report` gets steps and total."""
    count, offsets = len(model.mixtures), np.array(design.offsets)
    frames = sum(np.bincount(model.state_mixture[s], minlength=count) for _, s in alignments())
    chances = np.ones(count)
    if model.silence is not None:
        chances[model.state_mixture[model.states_of([model.silence])]] = _PAUSE_SHARE
    drawn = frames * chances + 1
    steps = min(MAX_STEPS, 20 + math.ceil(design.epochs * drawn.sum() / STEP_ROWS))
    used = model.mixtures.weights > 0
    centre, means = model.scorer.centre, model.mixtures.means[used]
    scale = (means.var(axis=0) + model.mixtures.variances[used].mean(axis=0)) ** -0.5

    held_frames = min(_HELD_FRAMES, _HELD_VALUES // len(centre))
    held = math.ceil(len(corpus) * held_frames / np.sum(frames))  # batches

    def load(number: int) -> Callable[[int], tuple[Array, Array]]:
        chosen = set(seeded(0, "load", str(number)).permutation(len(corpus))[:held].tolist())
        parts = {batch: states for batch, states in alignments() if batch in chosen}
        labels = model.state_mixture[np.concatenate(list(parts.values()))]
        values = np.empty((len(labels), len(centre)), np.int8)
        for batch, rows in zip(parts, split_at(values, offsets_of(parts.values())), strict=True):
            rows[:] = np.rint((corpus.features(batch)[0] - centre) * scale / _QUANTUM).clip(
                -127, 127
            )
        return partial(_draw_batch, design, values, labels, np.cumsum(chances[labels]))

    def batches() -> Iterator[MakeBatch]:
        stride = _STEPS_PER_LOAD if held < len(corpus) else steps
        for first in range(0, steps, stride):
            draw = load(first)
            for number in range(first, min(first + stride, steps)):
                yield partial(draw, number)
                report(number + 1, steps)
            del draw  # or two loads would be in memory at once

    first, *middle, last = train_perceptron(
        batches(), steps, hidden=design.hidden, classes=count, seed=0, jobs=jobs
    ).layers
    first[:-1] *= np.tile(scale, len(offsets))[:, None]
    first[-1] -= np.tile(centre, len(offsets)) @ first[:-1]
    last[-1] -= np.log(drawn / drawn.mean())  # from posteriors to likelihoods
    layers = (first, *middle, last * np.float32(design.network_weight))
    return StateNetwork(offsets, Perceptron(layers), design.gaussian_weight)


def _draw_batch(
    design: NetworkDesign, values: Array, labels: Array, odds: Array, number: int
) -> tuple[Array, Array]:
    """Frames drawn by their cumulative `odds`. At an utterance's ends they see its neighbour."""
    rng = seeded(0, str(number))
    rows = np.searchsorted(odds, rng.random(STEP_ROWS) * odds[-1])
    offsets = np.rint(
        np.array(design.offsets) * rng.uniform(1 - _STRETCH, 1 + _STRETCH, (STEP_ROWS, 1))
    )
    inputs = spliced(values, offsets.astype(int), rows) * np.float32(_QUANTUM)
    inputs += design.input_noise * rng.standard_normal(inputs.shape, np.float32)
    return inputs, labels[rows]

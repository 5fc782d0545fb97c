"""Training a network that tells a model's states apart, to score frames beside the Gaussians."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from asrkit.acoustic.model import Model, StateNetwork
from asrkit.arrays import Array, spliced
from asrkit.estimation.corpus import Corpus
from asrkit.frontend.mixing import seeded
from asrkit.frontend.perceptron import LESSON_ROWS, Lesson, Perceptron, train_perceptron

MAX_LESSONS = 600
_OFFSETS = np.array([-12, -8, -4, -2, 0, 2, 4, 8, 12])
_HIDDEN = (384, 384)
_EPOCHS = 6
_PAUSE_SHARE = 0.2  # how likely a frame of a pause is to be drawn, beside one of speech
_HELD_FRAMES = 1_000_000  # in memory at once, to be shuffled
_LESSONS_PER_LOAD = 200
_STRETCH = 0.2  # the offsets vary by this share, as if the speech were faster or slower
_INPUT_NOISE = 0.4  # standard deviations
_GAUSSIAN_WEIGHT, _NETWORK_WEIGHT = 0.5, 2.0  # together about as sure as the Gaussians alone


def train_state_network(
    model: Model,
    corpus: Corpus,
    alignments: Callable[[], Iterable[tuple[int, Array]]],
    *,
    jobs: int,
    report: Callable[[int, int], None],
) -> StateNetwork:
    """From a corpus of observations, and each batch's states. `report` gets lessons and total."""
    count = len(model.mixtures)
    frames = sum(np.bincount(model.state_mixture[s], minlength=count) for _, s in alignments())
    chances = np.ones(count)
    if model.silence is not None:
        chances[model.state_mixture[model.states_of([model.silence])]] = _PAUSE_SHARE
    drawn = frames * chances + 1
    lessons = min(MAX_LESSONS, 20 + math.ceil(_EPOCHS * drawn.sum() / LESSON_ROWS))
    used = model.mixtures.weights > 0
    centre, means = model.scorer.centre, model.mixtures.means[used]
    scale = (means.var(axis=0) + model.mixtures.variances[used].mean(axis=0)) ** -0.5

    def course() -> Iterator[Lesson]:
        for number in range(lessons):
            if not number % _LESSONS_PER_LOAD:
                held = math.ceil(len(corpus) * _HELD_FRAMES / np.sum(frames))
                chosen = set(
                    seeded(0, "load", str(number)).permutation(len(corpus))[:held].tolist()
                )
                parts = [
                    (((corpus.features(batch)[0] - centre) * scale).astype(np.float16), states)
                    for batch, states in alignments()
                    if batch in chosen
                ]
                values, states = map(np.concatenate, zip(*parts, strict=True))
                del parts
                labels = model.state_mixture[states]
                odds = np.cumsum(chances[labels])
            yield partial(_lesson, values, labels, odds, number)
            report(number + 1, lessons)

    first, *middle, last = train_perceptron(
        course(), lessons, hidden=_HIDDEN, classes=count, seed=0, jobs=jobs
    ).layers
    first[:-1] *= np.tile(scale, len(_OFFSETS))[:, None]
    first[-1] -= np.tile(centre, len(_OFFSETS)) @ first[:-1]
    last[-1] -= np.log(drawn / drawn.mean())  # from posteriors to likelihoods
    layers = (first, *middle, last * np.float32(_NETWORK_WEIGHT))
    return StateNetwork(_OFFSETS, Perceptron(layers), _GAUSSIAN_WEIGHT)


def _lesson(values: Array, labels: Array, odds: Array, number: int) -> tuple[Array, Array]:
    """Frames drawn by their cumulative `odds`. At an utterance's ends they see its neighbour."""
    rng = seeded(0, str(number))
    rows = np.searchsorted(odds, rng.random(LESSON_ROWS) * odds[-1])
    offsets = np.rint(_OFFSETS * rng.uniform(1 - _STRETCH, 1 + _STRETCH, (LESSON_ROWS, 1)))
    inputs = spliced(values, offsets.astype(int), rows).astype(np.float32)
    inputs += _INPUT_NOISE * rng.standard_normal(inputs.shape, np.float32)
    return inputs, labels[rows]

"""Small feed-forward networks: trained with scikit-learn, and kept as plain arrays."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from asrkit.arrays import Array
from asrkit.parallel import threads

STEP_ROWS = 4096
# Makes a training step's shuffled examples: float32 inputs, (examples, dims), and their targets.
MakeBatch = Callable[[], tuple[Array, Array]]

_BLOCK_ROWS = 1024
_MINIBATCH, _RATE = 512, 1.5e-3  # of Adam
_DECAY = 1e-3  # the share by which the weights shrink in a step
_REPLICAS = 2  # fixed, so that the number of jobs does not change the result
_MEMORY = 0.15  # the share of training that the running average of the weights remembers


@dataclass(frozen=True)
class Perceptron:
    """Affine layers with rectifiers between them."""

    layers: tuple[Array, ...]  # each float32 (inputs + 1, outputs): the last row is the bias

    def __call__(self, inputs: Array) -> Array:
        """The last layer's values, (rows, outputs), from float32 (rows, inputs)."""
        outputs = np.empty((len(inputs), self.layers[-1].shape[1]), np.float32)
        for start in range(0, len(inputs), _BLOCK_ROWS):
            values = inputs[start : start + _BLOCK_ROWS]
            for depth, layer in enumerate(self.layers):
                values = (np.maximum(values, 0, out=values) if depth else values) @ layer[:-1]
                values += layer[-1]
            outputs[start : start + _BLOCK_ROWS] = values
        return outputs


def train_perceptron(
    batches: Iterable[MakeBatch],
    count: int,
    *,
    hidden: tuple[int, ...],
    classes: int = 0,
    seed: int,
    jobs: int,
) -> Perceptron:
    """Learn from about `count` batches: by least squares, or the log odds of that many `classes`.

    Replicas of the network take a batch each and are then averaged, which uses two cores better
    than threads within BLAS do. A running average of the weights stands in for a falling
    learning rate.
    """
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    # Of two classes scikit-learn would give only one output.
    labels = {"classes": np.arange(max(classes, 3))} if classes else {}
    first = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=hidden,
        alpha=0,
        learning_rate_init=_RATE,
        shuffle=False,
        random_state=seed,
    )

    def train_step(replica: Any, batch: Future[tuple[Array, Array]]) -> list[Array]:
        inputs, targets = batch.result()
        replica.batch_size = min(_MINIBATCH, len(inputs))
        replica.partial_fit(inputs, targets, **labels)
        return [*replica.coefs_, *replica.intercepts_]

    with threads(jobs) as pool:
        # Batches are made ahead, by whichever thread would otherwise wait for the average.
        made = map(pool.submit, batches)
        ready = deque(islice(made, 1 + 2 * _REPLICAS))
        average = [
            array.copy() for array in pool.submit(train_step, first, ready.popleft()).result()
        ]
        replicas = [deepcopy(first) for _ in range(_REPLICAS)]
        done = 1
        while ready:
            steps = [pool.submit(train_step, x, ready.popleft()) for x in replicas[: len(ready)]]
            ready.extend(islice(made, _REPLICAS))
            done += len(steps)
            pace = min(1.0, len(steps) / (_MEMORY * min(done, count)))
            for running, *copies in zip(average, *(x.result() for x in steps), strict=True):
                running += pace * (_merge(copies) - running)
    depth = len(hidden) + 1
    return Perceptron(tuple(map(np.vstack, zip(average[:depth], average[depth:], strict=True))))


def _merge(copies: list[Array]) -> Array:
    """Set the replicas' copies of some weights to their mean, a little shrunk, and return it."""
    mean: Array = np.sum(copies, axis=0) * np.float32((1 - _DECAY) / len(copies))
    mean[np.abs(mean) < 1e-12] = 0  # a dead unit's weights would turn subnormal, and slow
    for copy in copies:
        copy[:] = mean
    return mean

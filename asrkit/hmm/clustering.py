"""One large Gaussian mixture, trained without labels on frames that are streamed."""

from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np

from asrkit.arrays import Array
from asrkit.hmm.emissions import Scorer, accumulate, pack
from asrkit.hmm.mixtures import Mixtures, reestimate, split
from asrkit.parallel import ordered_map

_PASSES = 3  # at each size
_VARIANCE_FLOOR = 0.01  # nats squared


def growth_passes(size: int) -> int:
    """How often `train_mixture` reads the frames."""
    return 1 + _PASSES * (size - 1).bit_length()


def train_mixture(
    batches: Callable[[], Iterable[Array]], dims: int, size: int, jobs: int
) -> Mixtures:
    """Double a mixture up to `size` Gaussians. `batches` gives float32 (frames, dims) anew."""
    mixture, floor = (
        Mixtures.alike(1, np.zeros(dims), np.ones(dims)),
        np.full(dims, _VARIANCE_FLOOR),
    )
    for done in range(growth_passes(size)):
        if done % _PASSES == 1:
            mixture = split(mixture, np.array([min(2 << done // _PASSES, size)]))
        scorer = pack(mixture)
        moments = reduce(np.add, ordered_map(partial(_moments, scorer), batches(), jobs))
        mixture = reestimate(mixture, moments, scorer.centre, variance_floor=floor, smoothing=1)
    return mixture


def _moments(scorer: Scorer, frames: Array) -> Array:
    return accumulate(scorer, frames, np.arange(len(frames)), np.array([len(frames)]))[0]

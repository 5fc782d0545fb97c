"""One large Gaussian mixture, trained without labels on frames that are streamed."""

from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np

from asrkit.acoustic.emissions import Scorer, accumulate, pack
from asrkit.acoustic.mixtures import Mixtures, reestimate, split
from asrkit.arrays import Array, spliced
from asrkit.parallel import Workers, ordered_map

_PASSES = 3  # at each size
_VARIANCE_FLOOR = 0.01  # nats squared


def growth_passes(size: int) -> int:
    """How often `train_mixture` reads the frames."""
    return 1 + _PASSES * (size - 1).bit_length()


def train_mixture(
    batches: Callable[[], Iterable[list[Array]]],
    offsets: Array,
    bands: int,
    size: int,
    workers: Workers,
) -> Mixtures:
    """Double a mixture up to `size` Gaussians, over the frames at `offsets` side by side.

    `batches` gives lists of float32 (frames, bands) anew.
    """
    dims = len(offsets) * bands
    mixture, floor = (
        Mixtures.alike(1, np.zeros(dims), np.ones(dims)),
        np.full(dims, _VARIANCE_FLOOR),
    )
    for done in range(growth_passes(size)):
        if done % _PASSES == 1:
            mixture = split(mixture, np.array([min(2 << done // _PASSES, size)]))
        scorer = pack(mixture)
        work = partial(_moments, scorer, offsets)
        moments = reduce(np.add, ordered_map(work, batches(), workers))
        mixture = reestimate(mixture, moments, scorer.centre, variance_floor=floor, smoothing=1)
    return mixture


def _moments(scorer: Scorer, offsets: Array, parts: list[Array]) -> Array:
    frames = np.concatenate([spliced(part, offsets) for part in parts])
    return accumulate(scorer, frames, np.arange(len(frames)), np.array([len(frames)]))[0]

"""Training on a pretrained encoder's frames, whose states a first model on MFCC has given.

The first model also lends its units and transitions. Nothing is aligned again, since that did not
help, so the wide frames are read only twice.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from asrkit.acoustic.mixtures import Mixtures
from asrkit.acoustic.model import Decoding, Model
from asrkit.acoustic.projection import REPEATS, Projection
from asrkit.acoustic.transforms import Scatter, estimate_lda
from asrkit.arrays import Array
from asrkit.estimation.hybrid import NetworkDesign, train_state_network
from asrkit.parallel import threads

# Some utterances' frames end to end, (frames, dims), in float16 or wider, and each frame's state.
Batch = tuple[Array, Array]

_DIMS = 128
_RIDGE = 0.3  # the encoder's weak directions tell more of the few speakers than of the sounds
_SHARDS = 8  # fixed, so that the number of jobs does not change the result
_BLOCK_FRAMES = 3072  # widened at once
_NETWORK = NetworkDesign(
    offsets=(-6, -3, 0, 3, 6),
    hidden=(256,),
    epochs=4,
    input_noise=0.8,
    network_weight=1.5,
)
# The network overfits a small corpus, so there the Gaussians have more say.
_CORPUS_FRAMES, _GAUSSIAN_WEIGHTS = (50_000, 250_000), (0.3, 0.15)
_NGRAM_WEIGHTS = (19.0, 15.0)  # in step with how sure the two are together


def train_on_frames(
    first: Model,
    batches: Sequence[Batch],
    *,
    jobs: int = 1,
    report: Callable[[int, int], None] = lambda *_: None,
) -> tuple[Projection, Model]:
    """The projection of the frames, and a model of its output.

    `batches` may map its frames from disk, and is indexed from several threads. `report` is told
    the network's steps so far, and their number.
    """

    def scatters(shard: int) -> Iterator[Scatter]:
        for batch in range(shard, len(batches), _SHARDS):
            frames, states = batches[batch]
            for start in range(0, len(frames), _BLOCK_FRAMES):
                block = slice(start, start + _BLOCK_FRAMES)
                labels = first.state_mixture[states[block]]
                yield Scatter.of(frames[block].astype(np.float32), labels, len(first.mixtures))

    def shard(number: int) -> Scatter:
        return reduce(Scatter.add, scatters(number))

    with threads(jobs) as pool:
        total = reduce(Scatter.add, pool.map(shard, range(min(_SHARDS, len(batches)))))
        dims = min(_DIMS, len(first.mixtures) - 1, batches[0][0].shape[1] - 1)
        projection = Projection(estimate_lda([total], np.zeros(1, int), dims, _RIDGE).matrix)

    # LDA has made the variance within a state one, and few speakers can't be trusted to say more.
    # One imagined frame at the mean of all keeps states that have no data sound.
    means = (total.sums @ projection.matrix / (total.sums[:, -1:] + 1))[:, None]
    mixtures = Mixtures(np.ones((len(means), 1)), means, np.ones_like(means))
    gaussian_weight, ngram_weight = (
        float(np.interp(total.sums[:, -1].sum(), _CORPUS_FRAMES, weights))
        for weights in (_GAUSSIAN_WEIGHTS, _NGRAM_WEIGHTS)
    )
    decoding = Decoding(
        stride=REPEATS, transition_weight=3.0, word_penalty=45.0, ngram_weight=ngram_weight
    )
    model = replace(first, mixtures=mixtures, transforms=(), network=None, decoding=decoding)
    network = train_state_network(
        model,
        _Projected(batches, projection),
        lambda: enumerate(states for _, states in batches),
        design=_NETWORK._replace(gaussian_weight=gaussian_weight),
        jobs=jobs,
        report=report,
    )
    network = replace(network, offsets=network.offsets * REPEATS)
    return projection, replace(model, network=network, likelihoods=None)


@dataclass(frozen=True)
class _Projected:
    batches: Sequence[Batch]
    projection: Projection

    def __len__(self) -> int:
        return len(self.batches)

    def features(self, batch: int) -> tuple[Array, Array]:
        frames = self.projection.reduced(self.batches[batch][0])
        return frames, np.array([0, len(frames)])

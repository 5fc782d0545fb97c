"""One pass over the training corpus: align, or reuse the last alignment, and accumulate."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import starmap
from typing import IO

import numpy as np

from asrkit.acoustic.emissions import accumulate
from asrkit.acoustic.model import Model
from asrkit.arrays import Array, split_at
from asrkit.estimation.corpus import Corpus
from asrkit.language.lexicon import SILENCE
from asrkit.parallel import Workers, bundled, ordered_map

# From a batch's number and its utterances' features to each one's state in each frame.
Align = Callable[[int, list[Array]], Iterable[Array]]


@dataclass
class Statistics:
    """Sums over aligned frames."""

    moments: Array  # (gaussians, 2 * dims + 1), from `emissions.accumulate`
    log_likelihood: float
    occupancy: Array  # (states,): frames
    visits: Array  # (states,)
    phone_pairs: Array  # laid out as for `word_graph.bigram`; empty if the model has no bigram

    def add(self, other: Statistics) -> Statistics:
        """Include another batch, in place."""
        for name, value in vars(other).items():
            vars(self)[name] += value
        return self


def run_pass(
    model: Model, corpus: Corpus, align: Align | None, alignments: IO[bytes], workers: Workers
) -> Statistics:
    """Accumulate over the corpus. `alignments` is written, or with no `align` read."""

    def work(task: list[tuple[int, Array | None]]) -> tuple[list[Array], Statistics]:
        found = []

        def of(batch: int, states: Array | None) -> Statistics:
            frames, offsets = corpus.features(batch)
            if states is None:
                assert align is not None
                parts = align(batch, split_at(frames, offsets))
                found.append(states := np.concatenate(list(parts), dtype=np.int32))
            return _accumulate(model, frames, offsets, states)

        return found, reduce(Statistics.add, starmap(of, task))

    def saving(found: list[Array], statistics: Statistics) -> Statistics:
        for states in found:
            np.save(alignments, states)
        return statistics

    alignments.seek(0)
    batches = ((i, None) for i in range(len(corpus))) if align else stored(corpus, alignments)
    # Statistics are as large as the model, so a worker sums several batches before it answers.
    tasks = bundled(batches, len(corpus))
    return reduce(Statistics.add, starmap(saving, ordered_map(work, tasks, workers)))


def stored(corpus: Corpus, alignments: IO[bytes]) -> Iterator[tuple[int, Array]]:
    """Each batch's number and its frames' states, as the last aligning pass left them."""
    alignments.seek(0)
    return ((batch, np.load(alignments)) for batch in range(len(corpus)))


def _accumulate(model: Model, frames: Array, offsets: Array, states: Array) -> Statistics:
    mixture = model.state_mixture[states]
    narrow = mixture.astype(np.min_scalar_type(len(model.mixtures)))  # lets numpy radix-sort
    moments, log_likelihood = accumulate(
        model.scorer, frames, np.argsort(narrow, kind="stable"), np.bincount(mixture)
    )
    entries = np.flatnonzero(np.diff(states, prepend=-1))
    count = len(model.state_mixture)
    return Statistics(
        moments,
        log_likelihood,
        np.bincount(states, minlength=count),
        np.bincount(states[entries], minlength=count),
        _phone_pairs(model, states[entries], np.searchsorted(entries, offsets[1:-1])),
    )


def _phone_pairs(model: Model, visited: Array, utterance_starts: Array) -> Array:
    """Count each phone after each other, across pauses, from the states in order of visit."""
    if model.phone_bigram is None:
        return np.zeros(0)
    edge = len(model.phones)
    index = {SILENCE: -1} | {phone: i for i, phone in enumerate(model.phones)}
    begun = np.full(len(model.state_mixture), -1)
    begun[model.first_state[:-1]] = [index[unit.label] for unit in model.units]
    sequence = np.insert(begun[visited], [0, *utterance_starts, len(visited)], edge)
    sequence = sequence[sequence >= 0]
    pairs = np.bincount(sequence[:-1] * (edge + 1) + sequence[1:], minlength=(edge + 1) ** 2)
    return pairs.reshape(edge + 1, edge + 1)

"""A compact back-off model of long n-grams over a few hundred tokens, held in arrays.

`ngrams` keeps words in dictionaries, which for a million 8-grams would take a gigabyte.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array, offsets_of
from asrkit.jit import kernel

BOUNDARY = 0  # the token before and after every sequence
ORDER = 8
_DISCOUNTS = np.array([0, 0.9, 1.4, 1.8])  # for counts of 0, 1, 2 and more
_NATS = 0.125  # the step of stored costs


@dataclass(frozen=True)
class NgramTrie:
    """Node 0 is the empty history. The others are n-grams, by length, then parent, then token.

    A history is the nodes of its last 0, 1, ... ORDER - 1 tokens, with -1 for those not stored.
    """

    token: Array  # (nodes,): the n-gram's last
    children: Array  # (nodes,): how many n-grams continue it
    cost: Array  # (nodes,): minus the log probability of the token, in steps
    backoff: Array  # (nodes,): minus the log of the weight for other continuations, in steps

    @cached_property
    def _first_child(self) -> Array:
        """Where each node's children start, and the last one's end: (nodes + 1,)."""
        return np.append(1, 1 + self.children.cumsum(dtype=np.int64))

    def unigrams(self) -> Array:
        """Each token's probability with no history."""
        return np.asarray(np.exp(-_NATS * self.cost[1 : 1 + int(self.children[0])]))

    def start(self) -> Array:
        """The history at the start of a sequence: shape (ORDER,)."""
        return np.array([0, 1 + BOUNDARY] + [-1] * (ORDER - 2))

    def extended(self, histories: Array, tokens: Array) -> Array:
        """Histories of shape (paths, ORDER), each after one more token."""
        return _extended(self._first_child, self.token, histories, tokens)

    def costs(self, histories: Array, first: int, stop: int) -> Array:
        """Minus log probabilities of a range of tokens after each history: (paths, tokens)."""
        trie = self._first_child, self.token, self.cost, self.backoff
        return _costs(*trie, histories, first, stop)


@kernel
def _extended(first_child: Array, token: Array, histories: Array, tokens: Array) -> Array:
    extended = np.zeros(histories.shape, np.int64)
    for path in range(len(histories)):
        for length in range(1, ORDER):
            node, extended[path, length] = histories[path, length - 1], -1
            if node >= 0:
                for child in range(first_child[node], first_child[node + 1]):
                    if token[child] == tokens[path]:
                        extended[path, length] = child
    return extended


@kernel
def _costs(
    first_child: Array,
    token: Array,
    cost: Array,
    backoff: Array,
    histories: Array,
    first: int,
    stop: int,
) -> Array:
    """Each longer history adds its back-off cost, and then replaces the tokens that it lists."""
    costs = np.zeros((len(histories), stop - first), np.float64)
    for path in range(len(histories)):
        for node in histories[path]:
            if node >= 0:
                for column in range(stop - first):
                    costs[path, column] += _NATS * backoff[node]
                for child in range(first_child[node], first_child[node + 1]):
                    if first <= token[child] < stop:
                        costs[path, np.int64(token[child]) - first] = _NATS * cost[child]
    return costs


class _Level(NamedTuple):
    """The n-grams of one length. Parents and suffixes are places in the level before."""

    token: Array
    parent: Array  # without the last token
    suffix: Array  # without the first
    seen: Array  # the weighted count
    share: Array  # the discounted probability, before interpolation


def estimate_trie(sequences: list[list[int]], weights: Array, size: int) -> NgramTrie:
    """Interpolated Kneser-Ney n-grams, pruned to about the `size` that tell the most.

    Every token up to the highest must occur. Each sequence counts as often as its whole weight.
    """
    levels = _counted(sequences, weights)
    kept = [np.ones(len(level.token), bool) for level in levels]
    if sum(map(len, kept)) > size:
        kept = _most_telling(levels, size)
    probabilities, backoffs = _interpolated(levels, kept)
    children = [
        np.bincount(level.parent[keep], minlength=len(backoff))
        for level, keep, backoff in zip(levels, kept, backoffs, strict=True)
    ]

    def joined(parts: list[Array]) -> Array:
        """From the root's value and each level's, those of the nodes."""
        return np.concatenate([parts[0], *(x[k] for x, k in zip(parts[1:], kept, strict=True))])

    def steps(probability: Array) -> Array:
        return np.asarray(np.round(-np.log(probability) / _NATS).clip(0, 255), np.uint8)

    small = np.min_scalar_type(len(levels[0].token))
    return NgramTrie(
        token=joined([np.zeros(1), *(level.token for level in levels)]).astype(small),
        children=joined([*children, np.zeros(len(kept[-1]))]).astype(small),
        cost=steps(joined([np.ones(1), *probabilities])),
        backoff=steps(joined([*backoffs, np.ones(len(kept[-1]))])),
    )


def _counted(sequences: list[list[int]], weights: Array) -> list[_Level]:
    marked = [[BOUNDARY, *sequence, BOUNDARY] for sequence in sequences]
    offsets = offsets_of(marked)
    tokens = np.fromiter((token for sequence in marked for token in sequence), np.int64)
    depth = np.arange(len(tokens)) - offsets[:-1].repeat(np.diff(offsets))
    weight, kinds = weights.repeat(np.diff(offsets)), tokens.max() + 1
    ending = np.zeros(len(tokens), np.int64)  # the n-gram of the last level that ends at each place
    found = []
    for length in range(1, ORDER + 1):
        places = np.flatnonzero(depth >= length - 1)
        keys, first, which = np.unique(
            ending[places - 1] * kinds + tokens[places], return_index=True, return_inverse=True
        )
        at_start = (depth[places[first]] == length - 1) & (length > 1)
        found.append((keys, ending[places[first]], np.bincount(which, weight[places]), at_start))
        ending[places] = which
    levels = []
    for length, (keys, suffix, seen, at_start) in enumerate(found, 1):
        counts = seen.astype(int)
        if length < ORDER:  # a shorter n-gram counts the different tokens that it follows
            counts = np.where(at_start, counts, np.bincount(found[length][1], minlength=len(keys)))
        parent, token = np.divmod(keys, kinds)
        share = (counts - _DISCOUNTS[counts.clip(max=3)]) / np.bincount(parent, counts)[parent]
        levels.append(_Level(token, parent, suffix, seen, share))
    return levels


def _interpolated(levels: list[_Level], kept: list[Array]) -> tuple[list[Array], list[Array]]:
    """By level, the n-grams' probabilities and their parents' back-off weights."""
    probabilities, backoffs = [np.array([1 / len(levels[0].token)])], []
    for level, keep in zip(levels, kept, strict=True):
        share = np.where(keep, level.share, 0)
        backoffs.append(1 - np.bincount(level.parent, share, len(probabilities[-1])))
        probabilities.append(share + backoffs[-1][level.parent] * probabilities[-1][level.suffix])
    return probabilities[1:], backoffs


def _most_telling(levels: list[_Level], size: int) -> list[Array]:
    """Which n-grams add the most to the likelihood of the data, with the shorter ones in them."""
    probabilities, _ = _interpolated(levels, [np.ones(len(x.token), bool) for x in levels])
    gains = [np.full(len(levels[0].token), np.inf)]
    for level, own, shorter in zip(levels[1:], probabilities[1:], probabilities, strict=False):
        gains.append(level.seen * np.log(own / shorter[level.suffix]))
    for length in reversed(range(1, ORDER)):
        np.maximum.at(gains[length - 1], levels[length].parent, gains[length])
        np.maximum.at(gains[length - 1], levels[length].suffix, gains[length])
    least = np.sort(np.concatenate(gains))[-size]
    return [gain >= least for gain in gains]

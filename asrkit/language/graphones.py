"""Aligning each word's phones to its letters, by expectation maximisation.

A graphone is a letter with the phones that it stands for: none, one or more.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.language.lexicon import Pronunciation

_ITERATIONS = 6
_UNUSUAL = 0.1  # the prior weight of each phone more or fewer than one, for a letter
_FLOOR = 1e-6  # of probabilities, so that every entry keeps some path

Graphone = tuple[str, Pronunciation]


class _Batch(NamedTuple):
    """Entries with the same numbers of letters and of phones."""

    entries: list[int]
    # (letters, phones taken, phones before, entries): which graphone each step would be.
    steps: Array


def align_letters(entries: list[tuple[str, Pronunciation]]) -> list[list[Graphone]]:
    """The likeliest graphones of each (letters, phones), one for every letter."""
    letters, chunks, pairs, batches = _possible_steps(entries)
    letter, chunk = np.divmod(pairs, len(chunks))
    prior = _UNUSUAL ** np.abs(np.array(list(map(len, chunks)))[chunk] - 1.0)
    weights = prior
    for _ in range(_ITERATIONS):
        counts = sum((_expected_counts(x.steps, weights) for x in batches), np.zeros(len(pairs)))
        weights = np.sqrt(prior) * (counts / np.bincount(letter, counts)[letter] + _FLOOR)
    graphones = [
        (letters[i], chunks[j]) for i, j in zip(letter.tolist(), chunk.tolist(), strict=True)
    ]
    aligned: list[list[Graphone]] = [[] for _ in entries]
    logs = np.log(weights)
    for batch in batches:
        for entry, path in zip(batch.entries, _best_paths(batch.steps, logs).tolist(), strict=True):
            aligned[entry] = [graphones[step] for step in path]
    return aligned


def _possible_steps(
    entries: list[tuple[str, Pronunciation]],
) -> tuple[list[str], list[Pronunciation], Array, list[_Batch]]:
    """The letters, the runs of phones, and their pairs as letter * runs + run; and the batches."""
    shapes = defaultdict(list)
    for i, (word, phones) in enumerate(entries):
        shapes[len(word), len(phones)].append(i)
    letters: dict[str, int] = {}
    chunks: dict[Pronunciation, int] = {}
    numbered = []
    for (length, count), members in shapes.items():
        # Two phones to a letter suit alphabets. Abbreviations and syllabic scripts need more.
        longest = 2 if count <= 1.5 * length else min(math.ceil(count / length) + 1, count)
        spelled = [[letters.setdefault(x, len(letters)) for x in entries[i][0]] for i in members]
        said = [
            [
                [chunks.setdefault(entries[i][1][j : j + size], len(chunks)) for i in members]
                for j in range(count + 1)
            ]
            for size in range(longest + 1)
        ]
        numbered.append((np.array(spelled).T[:, None, None], np.array(said)))
    pairs = np.unique(np.concatenate([np.unique(a * len(chunks) + b) for a, b in numbered]))
    batches = [
        _Batch(members, np.searchsorted(pairs, a * len(chunks) + b).astype(np.int32))
        for members, (a, b) in zip(shapes.values(), numbered, strict=True)
    ]
    return list(letters), list(chunks), pairs, batches


def _expected_counts(steps: Array, weights: Array) -> Array:
    """How often each graphone is used, over all ways through a batch: forward-backward."""
    length, sizes, places, entries = steps.shape
    step = weights[steps]
    forward, backward = np.zeros((2, length + 1, places, entries))
    forward[0, 0] = backward[-1, -1] = 1
    for i in range(length):
        for size in range(sizes):
            forward[i + 1, size:] += (forward[i] * step[i, size])[: places - size]
    used = np.zeros(steps.shape)
    for i in reversed(range(length)):
        for size in range(sizes):
            onward = step[i, size, : places - size] * backward[i + 1, size:]
            backward[i, : places - size] += onward
            used[i, size, : places - size] = onward * forward[i, : places - size]
    used /= np.maximum(forward[-1, -1], np.finfo(float).tiny)
    return np.bincount(steps.ravel(), used.ravel(), len(weights))


def _best_paths(steps: Array, logs: Array) -> Array:
    """The graphones on each entry's best path: shape (entries, letters)."""
    length, sizes, places, entries = steps.shape
    best = np.full((places, entries), -np.inf)
    best[0] = 0
    taken = []
    for i in range(length):
        ways = np.full((sizes, places, entries), -np.inf)
        for size in range(sizes):
            ways[size, size:] = (best + logs[steps[i, size]])[: places - size]
        # Either of a doubled letter may be the silent one. Rounding must not be what decides.
        ways += 1e-9 * i * np.arange(sizes)[:, None, None]
        best = ways.max(axis=0)
        taken.append(ways.argmax(axis=0))
    paths, each = np.zeros((entries, length), int), np.arange(entries)
    place = np.full(entries, places - 1)
    for i in reversed(range(length)):
        phones = taken[i][place, each]
        place -= phones
        paths[:, i] = steps[i, phones, place, each]
    return paths

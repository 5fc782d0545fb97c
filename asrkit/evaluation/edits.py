"""The edits between two sentences, counted as NIST's sclite counts them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrkit.arrays import Array
from asrkit.text import keys_among

GAP, SUBSTITUTION = 3, 4  # sclite's costs; a gap is a deletion or an insertion
FAR = 1 << 30  # the cost of what cannot be reached
_FEW_CELLS = 10_000  # a table that Python fills in far less time than numba takes to start


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[int, int, int]:
    """Substitutions, deletions and insertions on the cheapest alignment."""
    numbers: dict[str, int] = {}  # rapidfuzz would compare the words' hashes
    wanted, said = (
        [numbers.setdefault(word, len(numbers)) for word in side]
        for side in (reference, hypothesis)
    )
    surplus = len(wanted) - len(said)  # deletions less insertions, on any alignment
    if len(wanted) * len(said) <= _FEW_CELLS:
        cost = Levenshtein.distance(wanted, said, weights=(GAP, GAP, SUBSTITUTION))
    else:  # a bound, since only the unweighted distance is quick
        cost = SUBSTITUTION * Levenshtein.distance(wanted, said, score_hint=64) + 3 * SUBSTITUTION
    spare = cost - GAP * abs(surplus)  # spent on substitutions, and on gaps in pairs
    if spare < 3 * SUBSTITUTION:
        # Too little to trade three substitutions for two pairs, so the cost fixes the counts.
        substitutions = (spare - (2 * GAP if spare % SUBSTITUTION else 0)) // SUBSTITUTION
    else:
        align = sized_for(_sclites_path, len(wanted) * len(said))
        sides = np.array(wanted, np.int32), np.array(said[::-1], np.int32)
        cost, substitutions = align(*sides, spare // (2 * GAP))
    gaps = (cost - SUBSTITUTION * substitutions) // GAP
    return substitutions, (gaps + surplus) // 2, (gaps - surplus) // 2


def sized_for(function: Callable[..., Any], cells: int) -> Callable[..., Any]:
    """A function that fills a table of so many cells: compiled, if that is worth the wait."""
    return function if cells <= _FEW_CELLS else _compiled(function)


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from asrkit.jit import kernel

    return kernel(function)


def _sclites_path(wanted: Array, backwards: Array, pairs: int) -> tuple[int, int]:
    """The cost and the substitutions of the best path, which has at most so many `pairs` of gaps.

    `backwards` is the hypothesis reversed. Where costs tie, sclite prefers to pair two words, and
    then to insert. The table is filled by anti-diagonals, whose cells do not depend on one
    another and so vectorise. Only three are held, with row i in place i + 1.
    """
    n, m = len(wanted), len(backwards)
    least, most = min(n - m, 0) - pairs - 1, max(n - m, 0) + pairs + 1  # of row less column
    costs, counts = np.full((3, n + 3), FAR, np.int32), np.zeros((3, n + 3), np.int32)
    for k in range(n + m + 1):
        now, last, older = k % 3, (k - 1) % 3, (k - 2) % 3
        start, stop = max(1, k - m, (k + least + 1) // 2), min(n, k - 1, (k + most) // 2) + 1
        words, heard = wanted[start - 1 :], backwards[m - k + start :]
        cost, count = costs[now, start + 1 :], counts[now, start + 1 :]
        corner, corner_count = costs[older, start:], counts[older, start:]
        above, above_count = costs[last, start:], counts[last, start:]
        left, left_count = costs[last, start + 1 :], counts[last, start + 1 :]
        for i in range(stop - start):
            wrong = np.int32(words[i] != heard[i])
            pairing = np.int32(corner[i] + SUBSTITUTION * wrong)
            gap = np.int32(min(left[i], above[i]) + GAP)
            paired, inserted, deleted = corner_count[i] + wrong, left_count[i], above_count[i]
            gapped = inserted if left[i] <= above[i] else deleted
            cost[i] = min(pairing, gap)
            count[i] = paired if pairing <= gap else gapped
        costs[now, start] = costs[now, stop + 1] = FAR  # just outside the band
        costs[now, 1], counts[now, 1] = GAP * k, 0
        if k <= n:
            costs[now, k + 1], counts[now, k + 1] = GAP * k, 0
    return int(costs[(n + m) % 3, n + 1]), int(counts[(n + m) % 3, n + 1])


def word_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """The errors between words as they are spelled, whose case is settled as `score` settles it."""
    key = keys_among([*reference, *hypothesis]).__getitem__
    return sum(count_errors(list(map(key, reference)), list(map(key, hypothesis))))

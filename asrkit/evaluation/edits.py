"""The edits between two sentences, counted as NIST's sclite counts them."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

_GAP, _SUBSTITUTION = 3, 4  # sclite's costs; a gap is a deletion or an insertion


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[int, int, int]:
    """Substitutions, deletions and insertions on the cheapest alignment."""
    numbers: dict[str, int] = {}  # rapidfuzz would compare the words' hashes
    wanted, said = (
        [numbers.setdefault(word, len(numbers)) for word in side]
        for side in (reference, hypothesis)
    )
    cost = Levenshtein.distance(wanted, said, weights=(_GAP, _GAP, _SUBSTITUTION))
    surplus = len(wanted) - len(said)  # deletions less insertions, on any alignment
    spare = cost - _GAP * abs(surplus)  # spent on substitutions, and on gaps in pairs
    if spare < 3 * _SUBSTITUTION:
        # Too little to trade three substitutions for two pairs, so the cost fixes the counts.
        substitutions = (spare - (2 * _GAP if spare % _SUBSTITUTION else 0)) // _SUBSTITUTION
    else:
        substitutions = _substitutions_on_sclites_path(wanted, said)
    gaps = (cost - _SUBSTITUTION * substitutions) // _GAP
    return substitutions, (gaps + surplus) // 2, (gaps - surplus) // 2


def _substitutions_on_sclites_path(wanted: list[int], said: list[int]) -> int:
    """Where costs tie, sclite prefers to pair two words, and then to insert.

    Only one row of the table is held, so that an hour's words fit.
    """
    hypothesis, places = np.array(said), np.arange(len(said) + 1)
    inserting = _GAP * places
    cost, substitutions = inserting, np.zeros_like(places)
    for word in wanted:
        wrong = hypothesis != word
        pairing = cost[:-1] + _SUBSTITUTION * wrong
        cost = cost + _GAP
        np.minimum(cost[1:], pairing, out=cost[1:])
        cost = np.minimum.accumulate(cost - inserting) + inserting
        paired = cost[1:] == pairing
        substitutions[1:] = np.where(paired, substitutions[:-1] + wrong, substitutions[1:])
        origins = places.copy()  # where each run of insertions began
        origins[1:][~paired & (cost[1:] == cost[:-1] + _GAP)] = 0
        substitutions = substitutions[np.maximum.accumulate(origins)]
    return int(substitutions[-1])

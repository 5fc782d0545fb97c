"""Error counts by condition, with bootstrap intervals."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrkit.arrays import Array
from asrkit.utterance import Utterance

_RESAMPLES = 1000
_COUNTS = ("utterances", "undecoded", "words", "substitutions", "deletions", "insertions")


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[int, int, int]:
    """Substitutions, deletions and insertions on a path with the fewest errors."""
    numbers: dict[str, int] = {}  # rapidfuzz would compare the words' hashes
    sides = (
        [numbers.setdefault(w, len(numbers)) for w in side] for side in (reference, hypothesis)
    )
    edits = [edit[0] for edit in Levenshtein.editops(*sides).as_list()]
    return edits.count("replace"), edits.count("delete"), edits.count("insert")


@dataclass
class Tally:
    """Each utterance's counts, by noise and SNR."""

    _sources: dict[str, int] = field(default_factory=dict)
    _rows: dict[tuple[str, str], "array[int]"] = field(
        default_factory=lambda: defaultdict(lambda: array("i"))
    )

    def add(
        self, utterance: Utterance, reference: Sequence[str], hypothesis: Sequence[str] | None
    ) -> None:
        """Count an utterance. One with no hypothesis loses all its words."""
        source = self._sources.setdefault(utterance.source, len(self._sources))
        errors = count_errors(reference, hypothesis or [])
        row = (source, 1, hypothesis is None, len(reference), *errors)
        self._rows[utterance.noise, utterance.snr_label].extend(row)

    def summary(self, seed: int) -> dict[str, Any]:
        """Results in all, for each condition, for each noise, and over all noisy speech."""
        conditions = sorted(self._rows, key=_table_order)
        noises = list(dict.fromkeys(noise for noise, _ in conditions if noise))
        groups = [
            conditions,
            [key for key in conditions if key[0]],
            *([key] for key in conditions),
            *([key for key in conditions if key[0] == noise] for noise in noises),
        ]
        by_source = np.stack([self._by_source(group) for group in groups], axis=1)
        overall, noisy, *results = _results(by_source, seed)
        return overall | {
            "noisy": noisy if noises else None,
            "conditions": [
                {"noise": noise or None, "snr": _snr_value(snr) if noise else None} | result
                for (noise, snr), result in zip(conditions, results, strict=False)
            ],
            "noises": [
                {"noise": noise} | result
                for noise, result in zip(noises, results[len(conditions) :], strict=True)
            ],
        }

    def _by_source(self, conditions: list[tuple[str, str]]) -> Array:
        totals = np.zeros((len(self._sources), len(_COUNTS)), np.int32)
        for key in conditions:
            rows = np.asarray(self._rows[key]).reshape(-1, 1 + len(_COUNTS))
            np.add.at(totals, rows[:, 0], rows[:, 1:])
        return totals


def _snr_value(label: str) -> float | str:
    return label if ":" in label else float(label)


def _table_order(key: tuple[str, str]) -> tuple[str, float]:
    noise, snr = key
    return noise, -float(snr.split(":")[-1]) if noise else -math.inf


def _results(by_source: Array, seed: int) -> list[dict[str, Any]]:
    """Counts, rates and intervals for each group, from counts of shape (sources, groups, counts).

    Noisy copies of one recording err together, so it is recordings that are resampled.
    """
    words, errors = by_source[..., 2].astype(float), by_source[..., 3:].sum(axis=2, dtype=float)
    rng, sources = np.random.default_rng(seed), len(by_source)
    draws = (
        np.bincount(rng.integers(sources, size=sources), minlength=sources)
        for _ in range(_RESAMPLES)
    )
    resampled = np.array([(draw @ errors, draw @ words) for draw in draws])
    results = []
    for group, totals in enumerate(by_source.sum(axis=0).tolist()):
        result: dict[str, Any] = dict(zip(_COUNTS, totals, strict=True))
        result |= {"errors": sum(totals[3:]), "wer": None, "accuracy": None, "interval": None}
        if result["words"]:
            wer = 100 * result["errors"] / result["words"]
            result |= {"wer": round(wer, 4), "accuracy": round(100 - wer, 4)}
        if np.count_nonzero(words[:, group]) > 1:
            wrong, said = resampled[resampled[:, 1, group] > 0, :, group].T
            result["interval"] = np.percentile(100 * wrong / said, [2.5, 97.5]).round(4).tolist()
        results.append(result)
    return results

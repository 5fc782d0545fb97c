"""Error counts by condition, with bootstrap intervals and paired comparisons."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from asrkit.arrays import Array
from asrkit.evaluation.edits import count_errors as count_errors
from asrkit.utterance import CLEAN, Utterance, condition_name

_RESAMPLES = 1000
_COUNTS = ("utterances", "undecoded", "words", "substitutions", "deletions", "insertions")
_UTTERANCES, _WORDS, _ERRORS = 0, 2, slice(3, None)  # places in _COUNTS

Condition = tuple[str, str]  # the noise and the SNR's label
Result = dict[str, Any]


@dataclass
class Tally:
    """One system's counts for each utterance, by noise and SNR."""

    _sources: dict[str, int] = field(default_factory=dict)
    _rows: dict[Condition, array[int]] = field(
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

    def mismatch(self, other: Tally) -> str:
        """Why two systems cannot be compared in pairs; empty if they can."""
        if lone := self._sources.keys() ^ other._sources.keys():
            return f"only one of them has utterance {min(lone)}"
        if conditions := self._rows.keys() ^ other._rows.keys():
            noise, snr = min(conditions)
            return f"only one of them has {condition_name(noise, snr) if noise else 'clean speech'}"
        groups = [[condition] for condition in self._rows]
        unequal = (self._by_source(groups) != other._by_source(groups)).any(axis=1)
        for count, what in ((_UTTERANCES, "copies of"), (_WORDS, "references for")):
            if unequal[:, count].any():
                source = sorted(self._sources)[unequal[:, count].argmax()]
                return f"they have different {what} utterance {source}"
        return ""

    def summary(self, seed: int, baseline: Tally | None = None) -> Result:
        """Results in all, for each condition, for each noise, and over all noisy speech.

        Each is compared with that of `baseline`, with which there must be no `mismatch`.
        """
        conditions = sorted(self._rows, key=_table_order)
        noises = list(dict.fromkeys(noise for noise, _ in conditions if noise))
        in_noise = [key for key in conditions if key[1] != CLEAN]  # a room alone is not
        groups = [
            conditions,
            in_noise,
            *([key] for key in conditions),
            *([key for key in conditions if key[0] == noise] for noise in noises),
        ]
        theirs = baseline._by_source(groups) if baseline else None
        overall, noisy, *results = _results(self._by_source(groups), theirs, seed)
        return overall | {
            "noisy": noisy if in_noise else None,
            "conditions": [
                {"noise": noise or None, "snr": snr_value(snr)} | result
                for (noise, snr), result in zip(conditions, results, strict=False)
            ],
            "noises": [
                {"noise": noise} | result
                for noise, result in zip(noises, results[len(conditions) :], strict=True)
            ],
        }

    def _by_source(self, groups: list[list[Condition]]) -> Array:
        """Shape (sources, groups, counts). The sources are sorted, so that systems line up."""
        totals = np.zeros((len(self._sources), len(groups), len(_COUNTS)), np.int32)
        for i, conditions in enumerate(groups):
            for key in conditions:
                rows = np.asarray(self._rows[key]).reshape(-1, 1 + len(_COUNTS))
                np.add.at(totals[:, i], rows[:, 0], rows[:, 1:])
        return totals[[self._sources[source] for source in sorted(self._sources)]]


def snr_value(label: str) -> float | str | None:
    """An SNR label as results hold it: a number, a range as text, or None for no noise."""
    if label == CLEAN:
        return None
    return label if ":" in label else float(label)


def _table_order(key: Condition) -> tuple[str, float]:
    noise, snr = key
    return noise, -math.inf if snr == CLEAN else -float(snr.split(":")[-1])


def _results(counts: Array, baseline: Array | None, seed: int) -> list[Result]:
    """Counts, rates and intervals for each group, from counts shaped (sources, groups, counts)."""
    words, errors = counts[..., _WORDS], counts[..., _ERRORS].sum(axis=2)
    results = []
    for totals, rates in zip(counts.sum(0).tolist(), _resampled(errors, words, seed), strict=True):
        result: Result = dict(zip(_COUNTS, totals, strict=True))
        result |= {"errors": sum(totals[_ERRORS]), "wer": None, "accuracy": None}
        if result["words"]:
            wer = 100 * result["errors"] / result["words"]
            result |= {"wer": round(wer, 4), "accuracy": round(100 - wer, 4)}
        results.append(result | {"interval": _interval(rates), "comparison": None})
    if baseline is not None:
        excess = errors - baseline[..., _ERRORS].sum(axis=2)
        groups = zip(results, excess.sum(0).tolist(), _resampled(excess, words, seed), strict=True)
        for result, total, differences in groups:
            result["comparison"] = {
                "difference": round(100 * total / result["words"], 4) if result["words"] else None,
                "interval": _interval(differences),
                "p_value": _p_value(differences),
            }
    return results


def _resampled(errors: Array, words: Array, seed: int) -> list[Array]:
    """Each group's rate in per cent on each bootstrap sample, from counts of (sources, groups).

    Noisy copies of one recording err together, so it is recordings that are resampled. A group
    with words from fewer than two gets no samples.
    """
    rng, sources = np.random.default_rng(seed), len(words)
    draws = (
        np.bincount(rng.integers(sources, size=sources), minlength=sources)
        for _ in range(_RESAMPLES)
    )
    both = np.stack([errors, words]).astype(float)
    wrong, said = np.stack([draw @ both for draw in draws], axis=2)
    valid = (said > 0) & (np.count_nonzero(words, axis=0) > 1)[:, None]
    return [100 * w[kept] / s[kept] for w, s, kept in zip(wrong, said, valid, strict=True)]


def _interval(samples: Array) -> list[float] | None:
    return np.percentile(samples, [2.5, 97.5]).round(4).tolist() if len(samples) else None


def _p_value(differences: Array) -> float | None:
    """Two-sided: twice the share of samples on the rarer side of no difference."""
    if not len(differences):
        return None
    rarer = min(int(np.sum(differences <= 0)), int(np.sum(differences >= 0)))
    return round(min(1.0, 2 * (rarer + 1) / (len(differences) + 1)), 4)

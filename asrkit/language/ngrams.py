"""Estimating a back-off language model from sentences, by interpolated Kneser-Ney smoothing."""

import math
from collections import Counter
from collections.abc import Iterable

from asrkit.language.arpa import BEGIN, END, LanguageModel, Ngram

_DISCOUNT = 0.8  # counts of counts would be too few to estimate it from, in a small corpus


def estimate_ngrams(sentences: Iterable[list[str]], order: int) -> LanguageModel:
    """A model of n-grams up to `order`, under which any sequence of the words is possible."""
    counts: list[Counter[Ngram]] = [Counter() for _ in range(order + 1)]
    for sentence in sentences:
        marked = (BEGIN, *sentence, END)
        for stop in range(2, len(marked) + 1):
            ngram = marked[max(0, stop - order) : stop]
            counts[len(ngram)][ngram] += 1
    # A shorter n-gram counts the different words that it follows.
    for n in range(order, 1, -1):
        counts[n - 1].update(ngram[1:] for ngram in counts[n])

    probabilities: dict[Ngram, float] = {(): 1 / len(counts[1])}
    backoffs: dict[Ngram, float] = {}
    for level in counts[1:]:
        totals: Counter[Ngram] = Counter()
        for ngram, count in level.items():
            totals[ngram[:-1]] += count
        # Longer n-grams than pairs that were seen once would swell the search and tell little.
        shares = {
            ngram: (count - _DISCOUNT) / totals[ngram[:-1]]
            for ngram, count in level.items()
            if len(ngram) < 3 or (count > 1 and {ngram[1:], ngram[:-1]} <= probabilities.keys())
        }
        for ngram, share in shares.items():
            backoffs[ngram[:-1]] = backoffs.get(ngram[:-1], 1) - share
        for ngram, share in shares.items():
            probabilities[ngram] = share + backoffs[ngram[:-1]] * probabilities[ngram[1:]]
    logs, backoff_logs = (
        {g: math.log10(p) for g, p in table.items() if g} for table in (probabilities, backoffs)
    )
    model = LanguageModel(logs, backoff_logs)
    model.probabilities[BEGIN,] = -math.inf
    return model

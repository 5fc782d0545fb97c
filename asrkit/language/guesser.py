"""Guessing pronunciations from spelling, by joint-sequence n-grams learned from a lexicon."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.language.graphones import Graphone, align_letters
from asrkit.language.lexicon import Lexicon, Pronunciation
from asrkit.language.ngram_trie import BOUNDARY, NgramTrie, estimate_trie
from asrkit.text import is_tag, keys_among, letters_of, possible_keys

MAX_LETTERS = 64
MAX_NGRAMS = 900_000
_MAX_PHONES = 10  # for each letter
_SHORT = 4  # letters
_EMPHASIS = 12  # how many times a short or common word counts
_TURKISH = 0.2  # the least ratio of dotless i's to dotted ones
_PATHS = 24  # followed at once
_MARGIN = 2.0  # nats by which a variant may be less likely than the best


class Guesser:
    """Gives any word that is written in a lexicon's letters some likely pronunciations."""

    def __init__(
        self,
        graphones: list[Graphone],
        ngrams: NgramTrie,
        exceptions: Iterable[tuple[str, Pronunciation]] = (),
    ) -> None:
        """`graphones` are the tokens after the boundary, sorted. The n-grams run right to left."""
        self._graphones, self._ngrams = graphones, ngrams
        self._exceptions = Lexicon(exceptions, merge=False)
        self._tokens: dict[str, tuple[int, int]] = {}  # each letter's range
        for token, (letter, _) in enumerate(graphones, 1):
            self._tokens[letter] = self._tokens.get(letter, (token,))[0], token + 1
        # A foreign name or two in the lexicon must not make every capital I dotless.
        self._is_turkish = self._chance("ı") > _TURKISH * self._chance("i")

    def _chance(self, letter: str) -> float:
        first, stop = self._tokens.get(letter, (0, 0))
        return float(self._ngrams.unigrams()[first:stop].sum())

    @classmethod
    def learn(
        cls, lexicon: Lexicon, common: Iterable[str] = (), max_ngrams: int = MAX_NGRAMS
    ) -> Guesser:
        """Learn from a lexicon, taking most care over its short words and the `common` ones."""
        listed = list(lexicon.entries())
        keys = keys_among(word for word, _ in listed)
        favoured = {lexicon.headword(word) for word in common if word in lexicon}
        abbreviations = set(lexicon.abbreviations())
        entries, weights = [], []
        for word, phones in listed:
            letters = _letters(keys[word])
            if is_tag(word) or word in abbreviations or len(letters) > MAX_LETTERS:
                continue
            if 0 < len(phones) <= _MAX_PHONES * len(letters):
                entries.append((letters, phones))
                weights.append(_EMPHASIS if len(letters) <= _SHORT or word in favoured else 1)
        if not entries:
            raise AsrkitError("the lexicon has no spelled words to learn from. Add some.")
        aligned = align_letters(entries)
        graphones = sorted({graphone for word in aligned for graphone in word})
        tokens = {graphone: token for token, graphone in enumerate(graphones, 1)}
        sequences = [[tokens[graphone] for graphone in reversed(word)] for word in aligned]
        return cls(graphones, estimate_trie(sequences, np.array(weights), max_ngrams))

    def corrected(self, lexicon: Lexicon, words: Iterable[str]) -> Guesser:
        """One that keeps a lexicon's entries for those of the `words` that it guesses otherwise."""
        known = sorted({lexicon.headword(word) for word in words if word in lexicon})
        wrong = [word for word in known if set(self.guess(word)) != set(lexicon[word])]
        entries = [(word, phones) for word in wrong for phones in lexicon[word]]
        return Guesser(self._graphones, self._ngrams, [*self._exceptions.entries(), *entries])

    def guess(self, word: str, variants: int = 3) -> list[Pronunciation]:
        """The likeliest pronunciation, and any that come close. None if a letter is unknown."""
        if word in self._exceptions:
            return self._exceptions[word][:variants]
        letters = self._known_letters(word)
        if not letters or len(letters) > MAX_LETTERS or is_tag(word):
            return []
        likelihoods: dict[Pronunciation, float] = {}
        for tokens, cost in zip(*self._search(letters), strict=True):
            if phones := tuple(x for token in tokens for x in self._graphones[token - 1][1]):
                likelihoods[phones] = np.logaddexp(likelihoods.get(phones, -np.inf), -cost)
        ranked = sorted(likelihoods, key=lambda phones: -likelihoods[phones])[:variants]
        return [x for x in ranked if likelihoods[x] >= likelihoods[ranked[0]] - _MARGIN]

    def _known_letters(self, word: str) -> str:
        """A word's letters, less accents and marks that the lexicon never had; or else nothing."""
        dotless, dotted = possible_keys(word)[0], possible_keys(word)[-1]
        letters = ""
        for letter in _letters(dotless if self._is_turkish else dotted):
            parts = letter if letter in self._tokens else unicodedata.normalize("NFD", letter)
            for part in parts:
                if part in self._tokens:
                    letters += part
                elif unicodedata.category(part)[0] in "LN":
                    return ""
        return letters if letters_of(letters) else ""

    def _search(self, letters: str) -> tuple[list[list[int]], list[float]]:
        """By beam search, some sequences of graphones that spell the letters, and their costs."""
        histories, costs = self._ngrams.start()[None], np.zeros(1)
        paths = np.zeros((1, 0), int)
        for letter in reversed(letters):
            first, stop = self._tokens[letter]
            totals = (costs[:, None] + self._ngrams.costs(histories, first, stop)).ravel()
            best = np.argsort(totals, kind="stable")[:_PATHS]
            path, token = np.divmod(best, stop - first)
            costs, paths = totals[best], np.column_stack([first + token, paths[path]])
            histories = self._ngrams.extended(histories[path], first + token)
        costs += self._ngrams.costs(histories, BOUNDARY, BOUNDARY + 1)[:, 0]
        return paths.tolist(), costs.tolist()

    def to_arrays(self) -> dict[str, Array]:
        """Vectors of unsigned integers, which compress well."""
        arrays = {field.name: getattr(self._ngrams, field.name) for field in fields(NgramTrie)}
        if len(self._exceptions):
            arrays["exceptions"] = _encoded(self._exceptions.entries())
        return arrays | {"graphones": _encoded(self._graphones)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Guesser:
        """The inverse of `to_arrays`."""
        ngrams = NgramTrie(*(arrays[field.name] for field in fields(NgramTrie)))
        return cls(_decoded(arrays["graphones"]), ngrams, _decoded(arrays.get("exceptions", b"")))


def _encoded(entries: Iterable[tuple[str, Pronunciation]]) -> Array:
    text = "\n".join("\t".join([letters, *phones]) for letters, phones in entries)
    return np.frombuffer(text.encode(), np.uint8)


def _decoded(data: Array | bytes) -> list[tuple[str, Pronunciation]]:
    rows = (line.split("\t") for line in bytes(data).decode().split("\n") if line)
    return [(letters, tuple(phones)) for letters, *phones in rows]


def _letters(key: str) -> str:
    """Apostrophes count as letters, since they tell we'll from well."""
    if key.isascii() and key.isalpha():
        return key
    return "'".join("".join(letters_of(part)) for part in key.split("'"))

"""Giving pronunciations to the words that a lexicon lacks."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from asrkit.language.guesser import Guesser
from asrkit.language.lexicon import Lexicon, Pronunciation
from asrkit.language.numerals import has_english_numbers, readings
from asrkit.text import bare, is_tag, letters_of

MAX_VARIANTS = 8  # of a numeral or a compound
_MAX_INITIALS = 4
_FEW_WORDS = 10_000  # a larger lexicon of any language may have borrowed one, two and three
_JOINT = re.compile(r"[-‐–_/.]+")


class Completion(NamedTuple):
    """A lexicon with words added to it."""

    lexicon: Lexicon
    guessed: list[str]  # the headwords that were added, numerals among them
    unspellable: list[str]  # still lacking: tags, symbols and words with unknown letters


def complete_lexicon(
    lexicon: Lexicon,
    words: Iterable[str],
    guesser: Guesser | None = None,
    *,
    own: Lexicon | None = None,
    english: bool | None = None,
) -> Completion:
    """Add the `words` that a lexicon lacks, after the user's `own` entries have replaced its own.

    With no `guesser`, one is learned from the lexicon if it is needed. Numerals are read out if
    the language is `english`, which by default is judged by the number words in the lexicon.
    """
    if own is not None:
        kept = (entry for entry in lexicon.entries() if entry[0] not in own)
        lexicon = Lexicon([*own.entries(), *kept], merge=False)
    wanted = list(dict.fromkeys(words))
    missing = [word for word in wanted if word not in lexicon]
    if not missing or lexicon.of_phones:
        return Completion(lexicon, [], missing)
    if english is None:
        english = has_english_numbers(lexicon, teens=len(lexicon) > _FEW_WORDS)
    # Capitals mark initials only in a text that is not all in capitals.
    speller = _Speller(lexicon, guesser, english, english and not " ".join(wanted).isupper())
    added = Lexicon((bare(word), phones) for word in missing for phones in speller.say(word))
    guessed = list(dict.fromkeys(word for word, _ in added.entries()))
    completed = Lexicon([*lexicon.entries(), *added.entries()], merge=False)
    return Completion(completed, guessed, [word for word in missing if word not in completed])


class _Speller:
    def __init__(
        self, lexicon: Lexicon, guesser: Guesser | None, english: bool, initials: bool
    ) -> None:
        self._lexicon, self._english, self._initials = lexicon, english, initials
        self._guesser = cache(lambda: guesser or Guesser.learn(lexicon))
        self._by_letters = not guesser and lexicon.is_graphemic
        # A model of whole words has no phones to build other words from.
        self._guesses = bool(guesser) or any(x != (word,) for word, x in lexicon.entries())

    def say(self, token: str) -> list[Pronunciation]:
        """The pronunciations of a word, numeral or compound; none if it cannot be spelled."""
        word = bare(token)
        if is_tag(word):
            return []
        ways = readings(token) if self._english else []
        if ways or any(map(str.isdigit, word)):
            # Every reading gets its best pronunciation before any gets a second.
            ranks = zip_longest(*map(self._in_turn, ways))
            return list(dict.fromkeys(x for rank in ranks for x in rank if x))[:MAX_VARIANTS]
        if len(parts := list(filter(None, _JOINT.split(word)))) > 1:
            return self._in_turn(parts)
        variants = self._word(word)
        if self._initials and word.isupper() and word.isalpha() and len(word) <= _MAX_INITIALS:
            variants = [*variants, *self._in_turn(list(word))[:2]]  # A is also uh
        return variants

    def _word(self, word: str) -> list[Pronunciation]:
        if word in self._lexicon:
            return self._lexicon[word]
        if self._by_letters:
            return [tuple(letters)] if (letters := letters_of(word)) else []
        return self._guesser().guess(word) if self._guesses else []

    def _in_turn(self, words: Iterable[str]) -> list[Pronunciation]:
        """Words said one after another. At most one strays from its first pronunciation."""
        parts = list(map(self._word, words))
        if not all(parts):
            return []
        best = [variants[0] for variants in parts]
        ways = [best] + [
            [*best[:i], other, *best[i + 1 :]] for i, x in enumerate(parts) for other in x[1:]
        ]
        return [sum(way, ()) for way in ways[:MAX_VARIANTS]]

"""Pronunciation dictionaries."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from asrkit.errors import AsrkitError
from asrkit.text import VARIANT_NUMBER, bare, is_phone_word, letters_of, numbered_lines, word_key

SILENCE = "<sil>"
Pronunciation = tuple[str, ...]

_COMMENT = re.compile(r"^;;;.*|(?:^|\s)#\s.*")  # both of CMUdict's styles
_PROBABILITY = re.compile(r"(?:\d*\.\d+|1|\d(?=e))(?:e-?\d+)?")


class Lexicon:
    """Words with their pronunciations. Look-up ignores case, punctuation and Unicode form."""

    def __init__(self, entries: Iterable[tuple[str, Pronunciation]]) -> None:
        self._spellings: dict[str, str] = {}
        self._variants: dict[str, list[Pronunciation]] = {}
        for word, phones in entries:
            key = word_key(word)
            self._spellings.setdefault(key, bare(word))
            if phones not in (variants := self._variants.setdefault(key, [])):
                variants.append(phones)
        # The lexicon of a phone recogniser: it has each phone as a word, and no others.
        self.of_phones = all(map(is_phone_word, self._variants))

    def __contains__(self, word: str) -> bool:
        return word_key(word) in self._variants

    def __getitem__(self, word: str) -> list[Pronunciation]:
        return self._variants[word_key(word)]

    def __len__(self) -> int:
        return len(self._variants)

    def spelling(self, word: str) -> str:
        """The word as the lexicon writes it, or the phone that it stands for."""
        return self[word][0][0] if self.of_phones else self._spellings[word_key(word)]

    def entries(self) -> Iterator[tuple[str, Pronunciation]]:
        """Each pronunciation with its word."""
        for key, variants in self._variants.items():
            for phones in variants:
                yield self._spellings[key], phones


def phone_lexicon(words: Iterable[str]) -> Lexicon:
    """Each `phone_word` with its phone."""
    return Lexicon((word, (word[1:-1],)) for word in words)


def grapheme_lexicon(words: Iterable[str]) -> Lexicon:
    """Words spelled with their letters. A tag such as ``<noise>``, or a symbol, is one unit."""

    def units(word: str) -> Pronunciation:
        is_tag = word[0] + word[-1] in ("<>", "[]", "()", "++")
        return (word_key(word),) if is_tag else tuple(letters_of(word) or [word_key(word)])

    return Lexicon((word, units(bare(word))) for word in words)


def read_lexicon(path: Path, encoding: str | None = None) -> Lexicon:
    """Read lines of ``WORD PHONE ...``. A variant repeats the word, bare or as ``WORD(2)``."""
    lines = [(number, _COMMENT.sub("", line)) for number, line in numbered_lines(path, encoding)]
    rows = [(number, line, fields) for number, line in lines if (fields := line.split())]
    tabbed = 2 * sum(line.startswith(f"{fields[0]}\t") for _, line, fields in rows) > len(rows)
    weighted = all(len(fields) > 2 and _PROBABILITY.fullmatch(fields[1]) for *_, fields in rows)
    composed = partial(unicodedata.normalize, "NFC")
    entries = []
    for number, line, (word, *phones) in rows:
        if tabbed and "\t" in line and len(line.partition("\t")[0].split()) > 1:
            continue  # a phrase, which no word of a transcript can match
        # Kaldi's lexiconp.txt gives up to four probabilities. A bare digit may be a phone.
        phones = phones[weighted:]
        while phones and "." in phones[0] and _PROBABILITY.fullmatch(phones[0]):
            del phones[0]
        if len(phones) > 1 and phones[0].upper() in ("[]", f"[{word.upper()}]"):
            del phones[0]  # HTK's output symbol
        if not phones:
            raise AsrkitError(
                f"{path}, line {number}: {word} has no phones. "
                "Write the word and then its phones, with spaces or tabs between."
            )
        entries.append((VARIANT_NUMBER.sub("", word), tuple(map(composed, phones))))
    if not entries:
        raise AsrkitError(f"{path} has no words. Write one `WORD PHONE ...` on each line.")
    return Lexicon(entries)

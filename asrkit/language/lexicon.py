"""Pronunciation dictionaries."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from itertools import dropwhile, islice, takewhile
from pathlib import Path

from asrkit.errors import AsrkitError
from asrkit.language.spellings import HTK_MARKERS, Spellings, word_in_file
from asrkit.text import (
    VARIANT_NUMBER,
    bare,
    is_phone_word,
    is_tag,
    keys_among,
    letters_of,
    numbered_lines,
)

SILENCE = "<sil>"
Pronunciation = tuple[str, ...]

# CMUdict's and Sphinx's comments, and the symbols that Kaldi adds to tell homophones apart.
_COMMENT = re.compile(r"^(?:;;|##).*|(?:^|\s)(?:#+|;;;)(?:\s.*)?$|\s##.*|\s#\d+$")
_BRACKETED = re.compile(r"\[([^\]]*)\](?:\s+|$)")
_FRACTION = re.compile(r"[-+]?(?:(?:\d*[.,]\d+|\d+\.)(?:e[-+]?\d+)?|\d+e[-+]?\d+)", re.I)
_JOINED = re.compile(r"\S+(?:[\xa0\u202f](\S+))+(?=[ \t])")
_KALDI_NUMBERS = 4  # in lexiconp_silprob.txt: a probability, and three numbers about silence


class Lexicon:
    """Words with their pronunciations. Look-up ignores case, punctuation and Unicode form.

    Spellings of one word are merged, as `Spellings` says. Entries that come from another
    lexicon's `entries` need no `merge`, and then stay exactly as they were.
    """

    def __init__(self, entries: Iterable[tuple[str, Pronunciation]], *, merge: bool = True) -> None:
        listed = list(entries)
        self._spellings = Spellings((word for word, _ in listed), merge=merge)
        self._variants: dict[str, list[Pronunciation]] = {}
        for word, phones in listed:
            self._add(self._spellings[word], phones)
        if merge:
            # In a transcript, "in." may as well be "in" at the end of a sentence.
            for word in self._spellings.abbreviations():
                for phones in self._variants[self._spellings.find_plain(word) or word]:
                    self._add(word, phones)
        # The lexicon of a phone recogniser: it has each phone as a word, and no others.
        self.of_phones = bool(listed) and all(map(is_phone_word, self._variants))

    def _add(self, headword: str, phones: Pronunciation) -> None:
        if phones not in (variants := self._variants.setdefault(headword, [])):
            variants.append(phones)

    def __contains__(self, word: str) -> bool:
        return self._spellings.find(word) is not None

    def __getitem__(self, word: str) -> list[Pronunciation]:
        return self._variants[self.headword(word)]

    def __len__(self) -> int:
        return len(self._variants)

    @cached_property
    def is_graphemic(self) -> bool:
        """Whether its words are spelled with their own letters, as by `grapheme_lexicon`."""
        spelled = [list(phones) == letters_of(word) for word, phones in islice(self.entries(), 200)]
        return 2 * sum(spelled) > len(spelled)

    def headword(self, word: str) -> str:
        """The word as the lexicon writes it: the same for all spellings that share an entry."""
        return self._spellings[word]

    def spelling(self, word: str) -> str:
        """The headword, or the phone that it stands for."""
        return self[word][0][0] if self.of_phones else self.headword(word)

    def abbreviations(self) -> list[str]:
        """The headwords that only their punctuation tells from another."""
        return self._spellings.abbreviations()

    def entries(self) -> Iterator[tuple[str, Pronunciation]]:
        """Each pronunciation with its word."""
        for headword, variants in self._variants.items():
            for phones in variants:
                yield headword, phones


def phone_lexicon(words: Iterable[str]) -> Lexicon:
    """Each `phone_word` with its phone."""
    return Lexicon((word, (word[1:-1],)) for word in words)


def grapheme_lexicon(words: Iterable[str]) -> Lexicon:
    """Words spelled with their letters. A tag such as ``<noise>``, or a symbol, is one unit."""

    def units(key: str) -> Pronunciation:
        return (key,) if is_tag(key) else tuple(letters_of(key) or [key])

    return Lexicon((word, units(key)) for word, key in keys_among(map(bare, words)).items())


def read_lexicon(path: Path, encoding: str = "utf-8") -> Lexicon:
    """Read lines of ``WORD [OUTPUT] PROBABILITY PHONE ...``, of which the middle two are optional.

    A variant repeats the word, bare or as ``WORD(2)``.
    """
    lines = {
        number: text
        for number, line in numbered_lines(path, encoding)
        if (text := _COMMENT.sub("", line).strip() if "#" in line or ";" in line else line)
    }
    rows = dict(_rows(lines))
    weighted = all(len(fields) > 1 and _is_weight(fields[0]) for _, fields in rows.values())
    # SAMPA has digits for phones. So 1 is a probability only if it never follows a phone.
    late = {x for _, fields in rows.values() for x in dropwhile(_is_weight, fields)}
    composed = cache(partial(unicodedata.normalize, "NFC"))
    entries = []
    for number, (word, fields) in rows.items():
        numbers = int(weighted)
        for i, field in enumerate(takewhile(_is_number, fields), 1):
            certain = not field.isdigit() or (i == _KALDI_NUMBERS and numbers > 0)
            if certain or (_is_weight(field) and field not in late and i < len(fields)):
                numbers = i
        if not (phones := fields[numbers:]):
            raise AsrkitError(
                f"{path}, line {number}: {word} has no phones. "
                "Write the word and then its phones, with spaces or tabs between."
            )
        if word not in HTK_MARKERS:
            word = VARIANT_NUMBER.sub("", word_in_file(word, path, encoding))
            entries.append((word, tuple(map(composed, phones))))
    if not entries:
        raise AsrkitError(f"{path} has no words. Write one `WORD PHONE ...` on each line.")
    return Lexicon(entries)


def _rows(lines: dict[int, str]) -> Iterator[tuple[int, tuple[str, list[str]]]]:
    """By line number, the word and the fields that follow it and HTK's output symbol."""
    firsts = {number: line.split(maxsplit=1)[0] for number, line in lines.items()}
    tabbed = 2 * sum(lines[n].startswith(f"{word}\t") for n, word in firsts.items()) > len(lines)

    @cache
    def symbols() -> set[str]:
        return {symbol for line in lines.values() for symbol in re.split("[ \t]", line)[1:]}

    for number, line in lines.items():
        if tabbed and "\t" in line and len(line.partition("\t")[0].split()) > 1:
            continue  # a phrase, which no word of a transcript can match
        word = firsts[number]
        # Among ordinary spaces, a lone no-break space joins the parts of a word.
        if not line.isascii() and (joined := _JOINED.match(line)) and joined[1] not in symbols():
            word = joined[0]
        rest = line[len(word) :].strip()
        if output := _BRACKETED.match(rest):
            if output.end() < len(rest) or not output[1]:
                rest = rest[output.end() :]
            elif word[0].isalnum():  # phones in brackets; a noise tag's own unit keeps them
                rest = output[1] if " " in output[1] else ""
        yield number, (word, rest.split())


@lru_cache(maxsize=1 << 12)
def _is_weight(field: str) -> bool:
    return field in ("0", "1") or bool(_FRACTION.fullmatch(field))


def _is_number(field: str) -> bool:
    return field.isdecimal() or _is_weight(field)

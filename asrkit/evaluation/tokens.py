"""What is counted: the words, characters or phones of a text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from asrkit.errors import AsrkitError
from asrkit.evaluation.sclite import closest_readings
from asrkit.text import keys_among, word_key, words_of

UNITS = ("word", "character", "phone")
# How Unicode's names begin in the scripts that put no spaces between words.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI "),
    *("THAI ", "LAO ", "KHMER ", "MYANMAR ", "TIBETAN "),
)
_WORD = re.compile(r"[^\s{}/—―]+")  # also within alternatives
_MAX_MAP_COLUMNS = 3  # TIMIT's sets of 61, 48 and 39

MapLine = tuple[str, list[str]]  # where it stands, for messages, and its symbols


class Tokenizer:
    """Turns references and hypotheses alike into the tokens that are compared.

    With no `unit`, a token is a word, or a character in a script that has no spaces. Each line of
    `mapping` turns its symbols into its last, or deletes its only one.
    """

    def __init__(
        self, unit: str | None = None, mapping: Iterable[MapLine] = (), ignored: Iterable[str] = ()
    ) -> None:
        self.unit = unit
        self._ignored = set(map(self._key, ignored))
        self._mapping: dict[str, str] = {}
        self.has_mapped = False
        for place, symbols in mapping:
            self._add_to_map(place, list(map(self._key, symbols)))

    def __call__(self, text: str) -> list[str]:
        words = text.split() if self.unit == "phone" else map(word_key, words_of(text))
        tokens = self._mapped(words)
        if self.unit in ("phone", "word"):
            return tokens
        result: list[str] = []
        for token in tokens:
            pieces = _pieces(token, self.unit == "character")
            result += pieces if pieces == (token,) else self._mapped(pieces)
        return result

    def settled(self, reference: str, hypothesis: str | None) -> tuple[str, str | None]:
        """The two texts, with what each leaves open decided by the other.

        That is whether a capital I is Turkish, and which of sclite's alternatives was said.
        """
        if self.unit == "phone":  # SAMPA has {, } and @
            return reference, hypothesis
        wanted, said = closest_readings(*self.cased(reference, hypothesis or ""), self)
        return wanted, None if hypothesis is None else said

    def cased(self, first: str, second: str) -> tuple[str, str]:
        """Two texts, with each capital I made small as the words of both suggest."""
        texts = [first, second]
        if self.unit != "phone" and "I" in (both := " ".join(texts)) and not both.isascii():
            labels = self._ignored | self._mapping.keys()
            dotless = {
                word: unicodedata.normalize("NFC", word).replace("I", "ı" if "ı" in key else "i")
                for word, key in keys_among(_WORD.findall(both)).items()
                if word_key(word) not in labels
            }
            texts = [_WORD.sub(lambda word: dotless.get(word[0], word[0]), x) for x in texts]
        return texts[0], texts[1]

    def unit_of(self, tokens: Iterable[str]) -> str:
        """The name for a corpus's tokens: "token" if words and characters are mixed."""
        if self.unit:
            return self.unit
        unspaced = {_is_unspaced(token[0]) for token in tokens}
        return "word" if True not in unspaced else "token" if False in unspaced else "character"

    def _key(self, symbol: str) -> str:
        # Case and marks tell phone symbols apart.
        return symbol if self.unit == "phone" else word_key(symbol)

    def _mapped(self, tokens: Iterable[str]) -> list[str]:
        kept = [token for token in tokens if token not in self._ignored]
        self.has_mapped |= not self._mapping.keys().isdisjoint(kept)
        mapped = (self._mapping.get(token, token) for token in kept)
        return [token for token in mapped if token and token not in self._ignored]

    def _add_to_map(self, place: str, symbols: list[str]) -> None:
        form = "Write FROM TO on each line, or FROM alone to delete it."
        if len(symbols) > _MAX_MAP_COLUMNS:
            raise AsrkitError(f"{place}: {len(symbols)} fields are too many. {form}")
        *sources, target = symbols if len(symbols) > 1 else [*symbols, ""]
        for source in sources:
            if (earlier := self._mapping.setdefault(source, target)) != target:
                raise AsrkitError(
                    f"{place}: {source} already becomes {earlier or 'nothing'}. {form}"
                )


@lru_cache(maxsize=1 << 16)
def _pieces(word: str, every_script: bool) -> tuple[str, ...]:
    """A word's characters, without punctuation. Unless `every_script`, spaced ones stay whole."""
    if every_script:
        return tuple(_characters(word))
    if not any(map(_is_unspaced, word)):
        return (word,)
    pieces: list[str] = []
    for unspaced, run in groupby(word, _is_unspaced):
        text = "".join(run)
        if unspaced:
            pieces += _characters(text)
        else:
            pieces += [text.strip("".join(filter(_is_punctuation, text)))]
    return tuple(filter(None, pieces))


def _characters(text: str) -> Iterator[str]:
    return (character for character in text if not _is_punctuation(character))


def _is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED)


def _is_punctuation(character: str) -> bool:
    """Invisible marks count too: Thai and Khmer are often typed with zero-width spaces."""
    return unicodedata.category(character).startswith(("P", "Cf"))

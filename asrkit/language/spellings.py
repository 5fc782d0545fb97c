"""Which spellings in a list are one word, and which of its words another spelling means."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from asrkit.errors import AsrkitError
from asrkit.text import bare, keys_among, possible_keys, unescaped

HTK_MARKERS = {"!ENTER": "<s>", "!EXIT": "</s>", "!!UNK": "<unk>"}


class Spellings:
    """The words of a list, each under its headword: its first spelling, without punctuation.

    A word that is listed both with and without punctuation is two words, as are CMUdict's ``in.``
    (inch) and ``in``. Without `merge`, every spelling is a headword just as it stands.
    """

    def __init__(self, words: Iterable[str], *, merge: bool = True) -> None:
        self.keys = keys_among(words)
        self._listed: dict[str, str] = {}  # the headwords by spelling
        self._plain: dict[str, str] = {}  # by key
        self._marked: dict[str, str] = {}  # by spelling in lower case, with its punctuation
        marked = []
        for word, key in self.keys.items():
            if not word.isalnum() and bare(word) != _composed(word):
                marked.append(word)
            else:
                self._listed[word] = self._plain.setdefault(key, _composed(word) if merge else word)
        unmarked = set(self._plain)
        for word in marked:
            if (key := self.keys[word]) in unmarked:
                self._listed[word] = self._marked.setdefault(_composed(word).lower(), word)
            else:
                self._listed[word] = self._plain.setdefault(key, bare(word) if merge else word)
        if not merge:
            self._listed = {word: word for word in self.keys}
        for headword in [word for word in self._plain.values() if "I" in word]:
            for key in possible_keys(headword):
                self._plain.setdefault(key, headword)

    def find(self, word: str) -> str | None:
        """The headword that a spelling means, if any."""
        if word in self._listed:
            return self._listed[word]
        return self._marked.get(_composed(word).lower()) or self.find_plain(word)

    def find_plain(self, word: str) -> str | None:
        """As `find`, taking any punctuation to be the sentence's."""
        return next((self._plain[key] for key in possible_keys(word) if key in self._plain), None)

    def __getitem__(self, word: str) -> str:
        if (headword := self.find(word)) is None:
            raise KeyError(word)
        return headword

    def abbreviations(self) -> list[str]:
        """The headwords that only their punctuation tells from another."""
        return list(self._marked.values())


def word_in_file(word: str, path: Path, encoding: str | None) -> str:
    """A word of a lexicon or a language model, without HTK's escapes."""
    try:
        return unescaped(word, encoding or "utf-8") if "\\" in word else word
    except UnicodeError as error:
        raise AsrkitError(
            f"{path}: the octal codes in {word} are not {encoding or 'UTF-8'}. "
            "Name their encoding, such as --encoding cp1252."
        ) from error


def _composed(word: str) -> str:
    return unicodedata.normalize("NFC", word)

"""Which spellings in a list are one word, and which of its words another spelling means."""

import re
import unicodedata
from collections.abc import Iterable

from asrkit.text import bare, keys_among, possible_keys

HTK_MARKERS = {"!ENTER": "<s>", "!EXIT": "</s>", "!!UNK": "<unk>"}
_HTK_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|['\"\\])")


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


def unescaped(word: str) -> str:
    """A word without HTK's backslashes, which come before quotes and UTF-8 bytes in octal."""
    if "\\" not in word:
        return word
    raw = _HTK_ESCAPE.sub(lambda x: bytes([int(x[1], 8)]) if x[1][1:] else x[1], word.encode())
    return raw.decode(errors="backslashreplace")


def _composed(word: str) -> str:
    return unicodedata.normalize("NFC", word)

"""Cutting transcripts into the words of a lexicon, and checking them before any long work."""

import math
from collections import Counter
from collections.abc import Callable

from asrkit.archive.reader import Archive
from asrkit.errors import AsrkitError, some_of
from asrkit.language.lexicon import SILENCE, Lexicon
from asrkit.messages import counted
from asrkit.text import phone_word, syllables_of, words_of
from asrkit.utterance import Utterance

_REMEMBERED_TOKENS = 50_000  # in unspaced text, every sentence is one


def phone_words(text: str) -> list[str]:
    """Each label of a phone transcript as a word. Our own pauses are allowed anywhere already."""
    return [phone_word(label) for label in text.split() if label != SILENCE]


def count_words(archive: Archive, split: Callable[[str], list[str]]) -> Counter[str]:
    """How often each word occurs in the transcripts, in order of first use."""
    return Counter(word for u in archive.utterances() if not u.skipped for word in split(u.text))


class Transcripts:
    """An archive's transcripts, to be said with a lexicon; with None, any word will do."""

    def __init__(self, lexicon: Lexicon | None, lexicon_name: str, remedy: str) -> None:
        self._lexicon, self._lexicon_name, self._remedy = lexicon, lexicon_name, remedy
        self.are_phones = lexicon is not None and lexicon.of_phones
        self._tokens: dict[str, list[str]] = {}

    def split(self, text: str) -> list[str]:
        """A transcript's words, known or not. Unspaced text is cut up if that makes it known."""
        return [word for token in text.split() for word in self._words_in(token)]

    def _words_in(self, token: str) -> list[str]:
        if (words := self._tokens.get(token)) is None:
            words = []
            for word in phone_words(token) if self.are_phones else words_of(token):
                parts = syllables_of(word) if self._lacks(word) and not self.are_phones else [word]
                words += [word] if any(map(self._lacks, parts)) else parts
            if len(self._tokens) < _REMEMBERED_TOKENS:
                self._tokens[token] = words
        return words

    def first_uses(self, archive: Archive) -> dict[str, str]:
        """Each word of the transcripts, known or not, with the id of the first that has it."""
        first_use: dict[str, str] = {}
        transcribed = False
        for rows in archive.batches(math.inf):
            transcribed |= bool(archive.column("has_text", rows).any())
            columns = (archive.column(name, rows) for name in ("id", "text", "skipped"))
            for key, text, skipped in zip(*columns, strict=True):
                for word in () if skipped else self.split(text):
                    first_use.setdefault(word, key)
        if not transcribed:
            raise AsrkitError(f"{archive.name} has no transcripts. Import it with its text.")
        return first_use

    def vocabulary(self, archive: Archive, *, skip_bad: bool) -> list[str]:
        """The known words. Unless they are to be skipped, all unknown ones are reported at once."""
        first_use = self.first_uses(archive)
        missing = [f"{word} (in {first_use[word]})" for word in first_use if self._lacks(word)]
        if missing and not skip_bad:
            raise AsrkitError(
                f"{self._lexicon_name} lacks {counted(len(missing), 'word')}: "
                f"{some_of(missing, len(missing))}. {self._remedy} "
                "Or pass --skip-bad to go on without those utterances."
            )
        return [word for word in first_use if not self._lacks(word)]

    def words(self, utterance: Utterance) -> list[str]:
        """An utterance's words, all of them known."""
        words = self.said(utterance)
        if missing := dict.fromkeys(filter(self._lacks, words)):
            raise AsrkitError(f"{self._lexicon_name} lacks {some_of(missing)}. {self._remedy}")
        return words

    def said(self, utterance: Utterance) -> list[str]:
        """An utterance's words, known or not."""
        if not utterance.has_text:
            raise AsrkitError("it has no transcript. Add one.")
        return self.split(utterance.text)

    def _lacks(self, word: str) -> bool:
        return self._lexicon is not None and word not in self._lexicon

"""Checking transcripts against a lexicon before any long work."""

from asrkit.archive.reader import Archive
from asrkit.cli.messages import counted
from asrkit.errors import AsrkitError, some_of
from asrkit.hmm.lexicon import Lexicon
from asrkit.text import words_of
from asrkit.utterance import Utterance

_MAX_LISTED = 1000


class Transcripts:
    """An archive's transcripts, to be said with a lexicon; with None, any word will do."""

    def __init__(self, lexicon: Lexicon | None, lexicon_name: str, remedy: str) -> None:
        self._lexicon, self._lexicon_name, self._remedy = lexicon, lexicon_name, remedy

    def vocabulary(self, archive: Archive, *, skip_bad: bool) -> list[str]:
        """The known words. Unless they are to be skipped, all unknown ones are reported at once."""
        first_use: dict[str, str] = {}
        transcribed = False
        for utterance in archive.utterances():
            transcribed |= utterance.has_text
            for word in () if utterance.skipped else words_of(utterance.text):
                first_use.setdefault(word, utterance.id)
        if not transcribed:
            raise AsrkitError(f"{archive.name} has no transcripts. Import it with its text.")
        missing = [f"{word} (in {first_use[word]})" for word in first_use if self._lacks(word)]
        if missing and not skip_bad:
            raise AsrkitError(
                f"{self._lexicon_name} lacks {counted(len(missing), 'word')}: "
                f"{some_of(missing, _MAX_LISTED)}. {self._remedy} "
                "Or pass --skip-bad to go on without those utterances."
            )
        return [word for word in first_use if not self._lacks(word)]

    def words(self, utterance: Utterance) -> list[str]:
        """An utterance's words, all of them known."""
        if not utterance.has_text:
            raise AsrkitError("it has no transcript. Add one.")
        words = words_of(utterance.text)
        if missing := dict.fromkeys(filter(self._lacks, words)):
            raise AsrkitError(f"{self._lexicon_name} lacks {some_of(missing)}. {self._remedy}")
        return words

    def _lacks(self, word: str) -> bool:
        return self._lexicon is not None and word not in self._lexicon

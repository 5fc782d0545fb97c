"""What `train-hmm` spells words with: a lexicon's phones, their letters, or nothing."""

from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

from asrkit.archive.reader import Archive
from asrkit.cli.messages import note
from asrkit.cli.transcripts import count_words, phone_words
from asrkit.errors import AsrkitError
from asrkit.language.lexicon import Lexicon, grapheme_lexicon, phone_lexicon, read_lexicon
from asrkit.text import PAUSE_LABELS, syllables_of, word_key, words_of

# Whole words suit a small vocabulary, or one whose usual word is heard this often.
_FEW_WORDS = 50
_ENOUGH_EXAMPLES = 5
_LONGEST_USUAL_WORD = 2.5  # characters, on average, where Chinese or Japanese is spaced


def choose_lexicon(
    archive: Archive, path: Path | None, units: str | None, *, graphemes: bool, phones: bool
) -> Lexicon | None:
    """The lexicon that the options ask for, or that the transcripts suit; None for whole words."""
    if bool(path) + graphemes + phones > 1 or (units == "word" and (graphemes or phones)):
        raise AsrkitError("give only one of --lexicon, --graphemes, --phones and --units word.")
    if units == "word":
        return None
    if path:
        return read_lexicon(path)
    if phones or (not graphemes and imported_as_phones(archive.provenance.history)):
        if units not in (None, "monophone"):
            raise AsrkitError(f"phone labels have no words for --units {units}. Leave it out.")
        return phone_lexicon(count_words(archive, phone_words))
    words = count_words(archive, words_of)
    if not graphemes:
        if units:
            raise AsrkitError(
                f"--units {units} needs pronunciations. Give --lexicon, or --graphemes."
            )
        if not (
            is_unspaced(words) or (len(set(map(word_key, words))) > _FEW_WORDS and _are_rare(words))
        ):
            return None
        note("most words are rare, so letters are trained; --units word trains whole words")
    return grapheme_lexicon(part for word in words for part in syllables_of(word))


def is_unspaced(words: Counter[str]) -> bool:
    """Whether these are whole Chinese or Japanese phrases, most of them heard too seldom."""
    syllables = sum(count * len(syllables_of(word)) for word, count in words.items())
    return syllables > _LONGEST_USUAL_WORD * words.total() and _are_rare(words)


def _are_rare(words: Counter[str]) -> bool:
    examples: Counter[str] = Counter()
    for word, count in words.items():
        examples[word_key(word)] += count
    return median(examples.values()) < _ENOUGH_EXAMPLES


def labels_pauses(lexicon: Lexicon | None) -> bool:
    """Whether pauses are among the labels of a phone corpus, and so need no model of ours."""
    entries = lexicon.entries() if lexicon and lexicon.of_phones else ()
    return any(phones[0].lower() in PAUSE_LABELS for _, phones in entries)


def imported_as_phones(history: list[dict[str, Any]]) -> bool:
    """Whether an archive's transcripts are phone labels, going by its history."""
    if not history:
        return False
    first = history[0]
    if first["stage"] == "import":
        return bool(first["settings"].get("phones"))
    return any(map(imported_as_phones, first["inputs"].values()))

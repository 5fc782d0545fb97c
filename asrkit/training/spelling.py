"""What `train-hmm` spells words with: a lexicon's phones, their letters, or nothing."""

from collections import Counter
from statistics import median

from asrkit.archive.reader import Archive
from asrkit.errors import AsrkitError
from asrkit.language.lexicon import Lexicon, grapheme_lexicon, phone_lexicon
from asrkit.messages import warn
from asrkit.stages.common.transcripts import count_words, phone_words
from asrkit.text import PAUSE_LABELS, syllables_of, word_key, words_of

# Whole words suit a small vocabulary, or one whose usual word is heard this often.
_FEW_WORDS = 50
_ENOUGH_EXAMPLES = 5
_LONGEST_USUAL_WORD = 2.5  # characters, on average, where Chinese or Japanese is spaced


def choose_lexicon(
    archive: Archive, given: Lexicon | None, units: str | None, *, graphemes: bool, phones: bool
) -> Lexicon | None:
    """The lexicon that the options ask for, or that the transcripts suit; None for whole words."""
    if (given is not None) + graphemes + phones > 1 or (units == "word" and (graphemes or phones)):
        raise AsrkitError("give only one of --lexicon, --graphemes, --phones and --units word.")
    if units == "word":
        return None
    if given is not None:
        return given
    if phones or (not graphemes and archive.schema.phone_labels):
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
        warn("most words are rare, so letters are trained; --units word trains whole words")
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

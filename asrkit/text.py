"""Reading users' text files, and deciding when two spellings are one word."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from asrkit.errors import AsrkitError

MAX_TEXT_BYTES = 1 << 30
_SENTENCE_MARKERS = {"<s>", "</s>"}
# Apostrophes, hyphens and brackets are absent: they tell words, or noise tags, apart.
_PUNCTUATION = '.,;:!?"¡¿«»“”„…。、，；：！？،؛؟।'
_SAME_LETTER = str.maketrans({"’": "'", "ي": "ی", "ك": "ک"})


def read_text(path: Path) -> str:
    """The contents of a UTF-8 file, with any byte-order mark dropped and newlines as LF."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise AsrkitError(f"{path} is over the 1 GiB limit for text files. Split it.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AsrkitError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise AsrkitError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    # Joining files with `cat` leaves their byte-order marks in the middle.
    return text.replace("\ufeff", "")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if stripped := line.strip():
            yield number, stripped


def read_table(path: Path) -> dict[str, str]:
    """A Kaldi table: on each line an id, white space, and a value that may be empty."""
    table: dict[str, str] = {}
    for number, line in numbered_lines(path):
        key, *value = line.split(maxsplit=1)
        key = as_id(key)
        if key in table:
            raise AsrkitError(f"{path}, line {number}: id {key} appears twice. Keep one line.")
        table[key] = "".join(value)
    return table


def as_id(name: str) -> str:
    """A name as an id: composed, as macOS file names are not, and with no white space."""
    return "_".join(unicodedata.normalize("NFC", name).split())


def bare(word: str) -> str:
    """A word without the sentence punctuation around it."""
    return unicodedata.normalize("NFC", word).strip(_PUNCTUATION)


@lru_cache(maxsize=1 << 16)
def word_key(word: str) -> str:
    """What two spellings of one word share, whatever their case, punctuation or Unicode form."""
    folded = unicodedata.normalize("NFKC", bare(word)).casefold()
    return unicodedata.normalize("NFC", folded).translate(_SAME_LETTER)


def words_of(text: str) -> list[str]:
    """The words of a transcript as they are spelled, without sentence markers or lone marks."""
    return [
        word for word in text.split() if (key := word_key(word)) and key not in _SENTENCE_MARKERS
    ]

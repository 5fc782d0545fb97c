"""Reading users' text files, and deciding when two spellings are one word."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from asrkit.errors import AsrkitError
from asrkit.scratch import DiskDict

MAX_TEXT_BYTES = 1 << 30
PAUSE_LABELS = {"sil", "sp", "pau", "h#"}  # in lower case
VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")  # as in ZERO(2)
_SENTENCE_MARKERS = {"<s>", "</s>"}
# Apostrophes, hyphens and brackets are absent: they tell words, or noise tags, apart.
_BREAKS = (
    "\u200b—―。、，；：！？「」『』《》〈〉"  # these part words even with no space beside them
)
_PUNCTUATION = '.,;:!?"¡¿«»‹›“”„…،؛؟۔।॥։።፣။។' + _BREAKS
_BREAK = re.compile(rf"[\s{_BREAKS}]+")
_LONE_MARKS = "-–'‘’()"
_SAME_LETTER = str.maketrans(
    dict.fromkeys("’‘ʼ", "'")
    | {"‐": "-", "ي": "ی", "ك": "ک", "ş": "ș", "ţ": "ț", "٫": ".", "٬": ",", "٪": "%"}
    # Never seen, or only shaping a word: soft hyphen, tatweel, joiners, variation selectors,
    # and direction marks.
    | dict.fromkeys("\xad\u0640\u034f\u200c\u200d\u2060\ufe0e\ufe0f\u061c\u200e\u200f", "")
    | dict.fromkeys("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069", "")
)
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_HTK_ESCAPE = re.compile(r"""((?:\\[0-3][0-7]{2})+)|\\(['"\\ ])""")
_GZIP_SIGNATURE = b"\x1f\x8b"
_SYLLABLE = re.compile("([\u3041-\u30ff\u3400-\u9fff\U00020000-\U0003ffff])")  # kana and Han


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """A text file's lines, each with its newline as LF, and without byte-order marks.

    The file may be compressed by gzip.
    """
    number, size = 0, 0
    too_large = f"{path} is over the 1 GiB limit for text files. Split it."
    refusal = (
        f"not {encoding.upper()} text. Save it as UTF-8, or name its encoding, such as "
        "--encoding cp1252 or --encoding utf-16."
    )
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise AsrkitError(too_large)
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_SIGNATURE else file
            for line in io.TextIOWrapper(source, encoding):
                number, size = number + 1, size + len(line)
                if size > MAX_TEXT_BYTES:
                    raise AsrkitError(too_large)
                if "\0" in line:
                    raise AsrkitError(f"{path} holds NUL bytes, so it is {refusal}")
                # Joining files with `cat` leaves their byte-order marks in the middle.
                yield line.replace("\ufeff", "")
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise AsrkitError(f"{path} is a damaged or cut-short gzip file. Copy it again.") from error
    except OSError as error:
        raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        number += len((error.object[: error.start] + b"?").splitlines())
        raise AsrkitError(f"{path}, line {number}: {refusal}") from error
    except UnicodeError as error:
        raise AsrkitError(f"{path}: {refusal}") from error


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """All of `read_lines` at once."""
    return "".join(read_lines(path, encoding))


def numbered_lines(path: Path, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if stripped := line.strip():
            yield number, stripped


def read_table(path: Path, encoding: str = "utf-8") -> DiskDict[str]:
    """A Kaldi table: on each line an id, white space, and a value that may be empty."""
    table = DiskDict[str]()
    for number, line in numbered_lines(path, encoding):
        key, *value = line.split(maxsplit=1)
        if not table.add(key := as_id(key), "".join(value)):
            raise AsrkitError(f"{path}, line {number}: id {key} appears twice. Keep one line.")
    return table


def unescaped(text: str, encoding: str) -> str:
    r"""HTK writes ``\'`` for a quote, and each byte beyond ASCII in octal. Raises UnicodeError."""

    def character(match: re.Match[str]) -> str:
        if match[2]:
            return match[2]
        return bytes(int(code, 8) for code in match[1].split("\\")[1:]).decode(encoding)

    return _HTK_ESCAPE.sub(character, text)


def as_id(name: str) -> str:
    """A name as an id: composed, as macOS file names are not, and with no white space."""
    return "_".join(unicodedata.normalize("NFC", name).split())


def bare(word: str) -> str:
    """A word without the sentence punctuation around it."""
    word = unicodedata.normalize("NFC", word).strip(_PUNCTUATION)
    while len(word) > 2 and word[0] in "'‘" and word[-1] in "'’":  # quoted, unlike 'em and dogs'
        word = word[1:-1].strip(_PUNCTUATION)
    return word


def phone_word(phone: str) -> str:
    """A phone as a word, such as ``/A:/``. Between slashes, case and punctuation count."""
    return f"/{unicodedata.normalize('NFC', phone)}/"


def is_phone_word(word: str) -> bool:
    """Whether a word stands between slashes."""
    return len(word) > 2 and word[0] == word[-1] == "/"


def is_tag(word: str) -> bool:
    """Whether a word names a sound and does not spell it, as ``<noise>`` and ``++UH++`` do."""
    return word[:1] + word[-1:] in ("<>", "[]", "()", "++")


@lru_cache(maxsize=1 << 16)
def word_key(word: str) -> str:
    """What two spellings of one word share, whatever their case, punctuation or Unicode form."""
    if is_phone_word(word):
        return word
    if word.isascii() and word.isalnum():  # nearly all of a large lexicon, and ten times as quick
        return word.lower()
    plain = unicodedata.normalize("NFKC", bare(word)).translate(_SAME_LETTER)
    plain = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), plain)
    if _is_turkish(plain):
        plain = plain.replace("I", "ı")
    folded = bare(plain).casefold().replace("i\u0307", "i")  # Turkish İ
    return unicodedata.normalize("NFC", folded).translate(_SAME_LETTER)


def possible_keys(word: str) -> tuple[str, ...]:
    """A word's key; or two if it has a capital I, whose small form is dotless in Turkish."""
    if "I" not in word or is_phone_word(word):
        return (word_key(word),)
    word = unicodedata.normalize("NFC", word)
    return word_key(word.replace("I", "ı")), word_key(word.replace("I", "i"))


def keys_among(words: Iterable[str]) -> dict[str, str]:
    """Each word's key, with the others as evidence of what its capital I stands for.

    Among words with Turkish letters it is dotless, unless the word is there only with a small i.
    """
    keys = {word: word_key(word) for word in words}
    if not _is_turkish(unicodedata.normalize("NFC", " ".join(keys))):
        return keys
    small = {key for word, key in keys.items() if "I" not in unicodedata.normalize("NFD", word)}
    for word in keys:
        possible = possible_keys(word)
        keys[word] = next((key for key in possible if key in small), possible[0])
    return keys


def _is_turkish(text: str) -> bool:
    return "ı" in text or "İ" in text


def words_of(text: str) -> list[str]:
    """The words of a transcript as they are spelled, without sentence markers or lone marks."""
    return [
        word
        for word in _BREAK.split(text)
        if (key := word_key(word)).strip(_LONE_MARKS) and key not in _SENTENCE_MARKERS
    ]


def syllables_of(word: str) -> list[str]:
    """A word cut around each Chinese or Japanese character; those scripts write no spaces."""
    return words_of(" ".join(_SYLLABLE.split(bare(word))))


def letters_of(word: str) -> list[str]:
    """A word's letters, digits and vowel signs in lower case; Hangul gives its jamo."""
    key = re.sub("[가-힣]+", lambda run: unicodedata.normalize("NFD", run[0]), word_key(word))
    return [letter for letter in key if unicodedata.category(letter)[0] in "LMN"]

"""Transcripts and speakers from a corpus that has a folder for each word, as Speech Commands has.

Nothing but names and lengths tells a folder of one word from a folder of one speaker, so whatever
is assumed here is also reported.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from unicodedata import normalize

import soundfile

from asrkit.corpus.entry import Entry
from asrkit.errors import some_of
from asrkit.messages import inform, warn
from asrkit.scratch import DiskDict
from asrkit.text import as_id

_COMMAND = re.compile(
    "yes|no|up|down|left|right|on|off|stop|go|start|open|close|next|back|play|pause|cancel|"
    "zero|one|two|three|four|five|six|seven|eight|nine"
)
_PART_OF_A_CORPUS = re.compile(
    "(train(ing)?|test(ing)?|dev|val(id(ation)?)?|eval|data|wav|flac|audio|video|clip|recording|"
    "speech|clean|noisy|noise|male|female|speaker|session)s?"
)
_FIELD_BREAK = re.compile(r"[-_\s]+")
_LONGEST_WORD = 3.0  # seconds, with the silence around it
_FILES_MEASURED = 25


def with_folder_words(entries: DiskDict[Entry], *, certain: bool) -> Iterator[Entry]:
    """Give each recording its folder's name as its text, if `certain` or if that looks right."""
    folders = Counter(_folder(entry) for entry in entries.values())
    words = sorted(filter(_holds_speech, folders))
    marked = all("_nohash_" in key for key, e in entries.items() if _holds_speech(_folder(e)))
    if not words or not (certain or marked or _look_like_words(entries, folders)):
        yield from entries.values()
        return
    has_speakers = marked or _names_start_with_speakers(entries)
    message = f"using each folder's name as the transcript ({some_of(words, 3)})"
    if has_speakers:
        message += ", and each file name's first field as the speaker"
    if not certain:
        message += "; if that is wrong, pass --folders speakers or --folders ignore"
    (inform if certain or marked else warn)(message)
    if others := sorted(name for name in folders if name.startswith("_")):
        warn(
            f"left out {some_of(others)}: a folder whose name starts with _ is not taken as a word"
        )
    for entry in entries.values():
        if _holds_speech(folder := _folder(entry)):
            speaker = _speaker(entry) if has_speakers else ""
            yield entry._replace(text=None if entry.labels else folder, speaker=speaker)
        elif not folder:
            yield entry


def with_folder_speakers(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Give each recording its folder's name as its speaker."""
    return (entry._replace(speaker=as_id(_folder(entry))) for entry in entries)


def _folder(entry: Entry) -> str:
    """The name of a recording's own folder; empty if it lies at the top."""
    name = entry.path.parent.name if entry.path and "/" in entry.id else ""
    return " ".join(normalize("NFC", name.encode(errors="replace").decode()).split())


def _holds_speech(folder: str) -> bool:
    return bool(folder) and not folder.startswith("_")  # as in _background_noise_


def _fields(name: str) -> list[str]:
    return _FIELD_BREAK.split(name.lower())


def _commands_in(name: str) -> list[str]:
    return list(filter(_COMMAND.fullmatch, re.split(r"[\W\d_]+", name.lower())))


def _look_like_words(entries: DiskDict[Entry], folders: Counter[str]) -> bool:
    names = list(filter(_holds_speech, folders))
    if len(names) < 2 or 2 * folders[""] >= len(entries):
        return False
    if any(entry.labels or entry.text is not None for entry in entries.values()):
        return False

    def is_word(name: str) -> bool:
        if re.search(r"\d", name):  # s1 and 07 are speakers, but nobody counts those from 0
            return name.isdigit() and "0" in folders
        return not any(map(_PART_OF_A_CORPUS.fullmatch, _fields(name)))

    if 2 * sum(map(is_word, names)) <= len(names):
        return False
    if any(map(_commands_in, names)):
        return True
    # In ann/yes.wav and yes/ann/1.wav the word is elsewhere.
    elsewhere = {word for key in entries for word in _commands_in(key)}
    return len(elsewhere) < 2 and _longest_of_some(entries) <= _LONGEST_WORD


def _longest_of_some(entries: DiskDict[Entry]) -> float:
    lengths = []
    for entry in islice(entries.values(), 0, None, 1 + len(entries) // _FILES_MEASURED):
        assert entry.path
        # It may be a video, or be reported in its turn.
        with suppress(soundfile.SoundFileError, OSError), entry.path.open("rb") as file:
            lengths.append(soundfile.info(file).duration)
    return max(lengths, default=0.0)


def _speaker(entry: Entry) -> str:
    """The first of several fields in a file's name, after the folder's word if it starts so."""
    name = entry.id.rpartition("/")[2]
    if "_nohash_" in name:
        return name.partition("_nohash_")[0]
    fields, word = _FIELD_BREAK.split(name), _fields(_folder(entry))
    if _fields(name)[: len(word)] == word:
        fields = fields[len(word) :]
    is_take = bool(fields) and fields[0].isdigit() and len(fields[0]) < 4
    return fields[0] if len(fields) > 1 and not is_take else ""


def _names_start_with_speakers(entries: DiskDict[Entry]) -> bool:
    """Whether every name has a first field, there are several, and most recur across words."""
    words_by_field: dict[str, set[str]] = defaultdict(set)
    for entry in entries.values():
        if _holds_speech(folder := _folder(entry)):
            if not (field := _speaker(entry)):
                return False
            if len(words_by_field[field]) < 2:
                words_by_field[field].add(folder)
    recurring = sum(len(words) > 1 for words in words_by_field.values())
    return recurring > 1 and 2 * recurring > len(words_by_field)

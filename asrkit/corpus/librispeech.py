"""Transcripts and speakers from LibriSpeech's SPEAKER-CHAPTER.trans.txt in each folder."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from asrkit.corpus.entry import Entry
from asrkit.errors import AsrkitError, some_of
from asrkit.messages import warn
from asrkit.scratch import DiskDict
from asrkit.text import read_table

_NAME = re.compile(r"([^-]+)-[^-]+-[0-9]+")  # speaker, chapter and number


def with_chapter_texts(entries: Iterable[Entry], encoding: str, *, whole: bool) -> Iterator[Entry]:
    """Label files come first. If the folders are read `whole`, each line should find its file."""
    unused = DiskDict[bool]()

    @lru_cache(maxsize=8)  # a folder's recordings come together
    def lines_in(folder: Path) -> dict[str, tuple[str, Path]]:
        lines: dict[str, tuple[str, Path]] = {}
        for path in sorted(folder.glob("[!.]*.trans.txt")):
            for name, text in read_table(path, encoding).items():
                if lines.setdefault(name, (text, path))[1] != path:
                    raise AsrkitError(f"{lines[name][1]} and {path} both give {name}. Keep one.")
                unused.add(name, True)
        return lines

    for entry in entries:
        name = entry.id.rpartition("/")[2]
        if not (entry.path and (line := lines_in(entry.path.parent).get(name))):
            yield entry
            continue
        unused.update(name, False)
        text, match = " ".join(normalize("NFC", line[0]).split()), _NAME.fullmatch(name)
        yield entry._replace(
            text=None if entry.labels else text, speaker=match[1] if match else "", listing=line[1]
        )
    if whole and (lost := some_of((name for name, is_lost in unused.items() if is_lost), 3)):
        warn(f"the .trans.txt files have lines for recordings that are not there: {lost}")

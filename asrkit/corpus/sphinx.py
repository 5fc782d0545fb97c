"""Listing the utterances of a Sphinx transcription, or an sclite trn file: WORD ... (ID)."""

import re
from collections import Counter
from pathlib import Path

from asrkit.corpus.audio import audio_files
from asrkit.corpus.entry import Entry, SharedFileError
from asrkit.corpus.folders import file_entries, matcher
from asrkit.errors import AsrkitError
from asrkit.text import VARIANT_NUMBER, as_id, numbered_lines, words_of

SUFFIXES = (".transcription", ".trn")
_LINE = re.compile(r"(.*)\(([^()]+)\)")
_CHOICE = re.compile(r"\{([^{}/]*)/[^{}]*\}|\{\s([^{}/]*)\}")  # an innermost { a / b / @ }


def sphinx_entries(transcription: Path, recordings: Path | None, encoding: str) -> list[Entry]:
    """Recordings are found by name, or by the .fileids beside it: in ../wav, or in its folder."""
    folder = transcription.parent
    if recordings is None:
        recordings = usual if (usual := folder.resolve().parent / "wav").is_dir() else folder
    files = {entry.id: entry for entry in file_entries(audio_files(recordings), recordings)}
    find = matcher(files, str(recordings))
    lines = [x for x in numbered_lines(transcription, encoding) if not x[1].startswith(";;")]
    said = [_parse(line, f"{transcription}, line {number}") for number, line in lines]
    names = _file_names(transcription.with_suffix(".fileids"), [key for key, _ in said], encoding)
    uses = Counter(key for key, _ in said)

    entries: dict[str, Entry] = {}
    listed_as: dict[str, str] = {}
    for (number, _), (key, text), name in zip(lines, said, names, strict=True):
        key = name if uses[key] > 1 else key
        if key in entries:
            raise AsrkitError(f"{transcription}, line {number}: id {key} appears twice. Keep one.")
        found = find(name)
        # A file of the same name in another speaker's folder is not this one.
        if found and (f"/{found}".endswith(f"/{name}") or name.endswith(f"/{found}")):
            if (other := listed_as.setdefault(found, name)) != name:
                raise SharedFileError(other, name, recordings / found)
            entries[key] = files[found]._replace(id=key, text=text)
        else:
            problem = f"{recordings} has no recording {name}. Name its folder with --recordings."
            entries[key] = Entry(key, text=text, problem=problem)
    return list(entries.values())


def _parse(line: str, where: str) -> tuple[str, str]:
    if not ((match := _LINE.fullmatch(line)) and as_id(match[2])):
        raise AsrkitError(f"{where}: no id ends the line. Write WORD ... (ID).")
    text, count = match[1], 1
    while count:  # a transcript holds one wording, so the first alternative stands for them all
        text, count = _CHOICE.subn(r" \1\2 ", text)
    if {"{", "}"} & set(text.split()):
        raise AsrkitError(f"{where}: its braces do not pair up. Write {{ WORD / OTHER }}.")
    words = (VARIANT_NUMBER.sub("", word) for word in words_of(text) if word not in ("<sil>", "@"))
    return as_id(match[2]), " ".join(words)


def _file_names(listing: Path, keys: list[str], encoding: str) -> list[str]:
    """Each utterance's path without a suffix: from the list if there is one, else its id."""
    if not listing.is_file():
        return keys
    names = [as_id(line.replace("\\", "/")) for _, line in numbered_lines(listing, encoding)]
    if len(names) == len(keys) and all(
        f"/{name}".endswith(f"/{key}") for name, key in zip(names, keys, strict=True)
    ):
        return names
    find = matcher(names, str(listing))
    return [find(key) or key for key in keys]

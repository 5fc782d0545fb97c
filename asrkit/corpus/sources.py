"""Telling what kind of corpus a path holds, and listing its utterances."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from asrkit.corpus import kaldi_lists, sphinx, spreadsheet
from asrkit.corpus.audio import audio_files
from asrkit.corpus.entry import Entries, Entry
from asrkit.corpus.folders import file_entries, with_labels
from asrkit.corpus.kaldi_lists import ORIGINAL_IDS, UNTRANSCRIBED
from asrkit.corpus.librispeech import with_chapter_texts
from asrkit.corpus.word_folders import with_folder_speakers, with_folder_words
from asrkit.errors import AsrkitError, some_of
from asrkit.messages import counted, warn
from asrkit.scratch import DiskDict

SYNTHETIC_MARKER = "synthetic"  # a file by which an exported folder keeps that label
_KALDI_TABLES = (
    "video.scp",
    "segments",
    "text",
    "utt2spk",
    "frame_shift",
    ORIGINAL_IDS,
    UNTRANSCRIBED,
)
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
FOLDER_MEANINGS = ("words", "speakers", "ignore")


@dataclass(frozen=True)
class Layout:
    """What the user says about a corpus."""

    recordings: Path | None = None  # the folder of the files that a list names
    labels: Path | None = None  # a master label file, or a folder of transcript files
    columns: dict[str, str] = field(default_factory=dict)  # a table's headings, by their role
    speaker_pattern: re.Pattern[str] | None = None
    allow_commands: bool = False
    folders: str | None = None  # one of FOLDER_MEANINGS; None for words if they look like words
    encoding: str = "utf-8"  # of every list and label file


def list_entries(source: Path, layout: Layout | None = None) -> Entries:
    """The utterances of any supported source, by id."""
    layout = layout or Layout()
    for path in (source, layout.labels):
        if path and not path.exists():
            raise AsrkitError(f"{path} does not exist. Check the path.")
    if layout.recordings and not layout.recordings.is_dir():
        raise AsrkitError(f"{layout.recordings} is not a folder. Correct --recordings.")
    entries = Entries()
    for entry in _unsorted(source, layout):
        if pattern := layout.speaker_pattern:
            entry = entry._replace(speaker=_speaker(entry.id, pattern))
        is_new = entries.add(entry.id, entry)
        assert is_new, "each kind of source refuses a repeated id"
    if not entries:
        raise AsrkitError(
            f"{source} has no recordings. Give a folder of audio, a Kaldi data directory, a table "
            "or a file."
        )
    return entries


def files_read(source: Path, entries: Iterable[Entry]) -> Iterator[Path]:
    """The recordings, their label files, and the lists that name them; some more than once."""
    folder = source if source.is_dir() else source.parent
    lists = [
        source,
        source.parent / f"{source.stem}.fileids",
        source.parent / f"{source.stem}.transcription",
    ]
    lists += [folder / name for name in (*kaldi_lists.LISTS, *_KALDI_TABLES)]
    yield from filter(Path.is_file, lists)
    for entry in entries:
        yield from filter(None, (entry.path, entry.video, entry.listing))
        yield from (file.path for file in entry.labels)


def report_untranscribed(source: Path, entries: Entries) -> None:
    """Warn of utterances that have no transcript, and say where transcripts are looked for."""
    if not entries.untranscribed:
        return
    if entries.untranscribed < len(entries):
        ids = (entry.id for entry in entries.values() if not entry.is_transcribed)
        warn(f"no transcript for {counted(entries.untranscribed, 'utterance')}: {some_of(ids)}")
    else:
        warn(f"no transcripts were found; {_where_transcripts_go(source)}")


def _where_transcripts_go(source: Path) -> str:
    suffix = "" if source.is_dir() else source.suffix.lower()
    if suffix in (*spreadsheet.SUFFIXES, ".txt"):
        return f"no column of {source} is headed text, and --column text=HEADING names another"
    if suffix in (".scp", ".ark") or any((source / x).is_file() for x in kaldi_lists.LISTS):
        return "Kaldi keeps them in a file named text, beside the list"
    if not source.is_dir():
        return "a .txt file of the same name would give one"
    for path in sorted(source.iterdir()):
        if path.suffix.lower() in (*spreadsheet.SUFFIXES, *sphinx.SUFFIXES):
            return f"if {path} has them, import that file"
    return "put a .txt beside each recording, or pass --folders words if each folder is a word"


def _unsorted(source: Path, layout: Layout) -> Iterable[Entry]:
    source = next(filter(Path.is_file, (source / name for name in kaldi_lists.LISTS)), source)
    suffix = "" if source.is_dir() else source.suffix.lower()
    if suffix in _WORKBOOKS:
        raise AsrkitError(f"{source} is a workbook. Save its sheet as CSV in UTF-8, and give that.")
    is_table = suffix in (*spreadsheet.SUFFIXES, ".txt")  # as Excel names tab-delimited text
    is_list = is_table or suffix in (".scp", ".ark", ".fileids", *sphinx.SUFFIXES)
    for option, is_unused in {
        "--column": layout.columns and not is_table,
        "--labels": layout.labels and is_list,
        "--folders": layout.folders in ("words", "speakers") and not source.is_dir(),
        "--recordings": layout.recordings and not is_list,
    }.items():
        if is_unused:
            raise AsrkitError(f"{option} has no effect on {source}. Leave it out.")
    if is_table:
        return spreadsheet.table_entries(source, layout.recordings, layout.columns, layout.encoding)
    if suffix in (".scp", ".ark"):
        allowed = layout.allow_commands
        return kaldi_lists.kaldi_entries(
            source, layout.recordings, layout.encoding, allow_commands=allowed
        )
    if is_list:
        transcription = source.with_suffix(".transcription") if suffix == ".fileids" else source
        return sphinx.sphinx_entries(transcription, layout.recordings, layout.encoding)
    return _folder_entries(source, layout)


def _folder_entries(source: Path, layout: Layout) -> Iterable[Entry]:
    paths, root = (audio_files(source), source) if source.is_dir() else ([source], source.parent)
    entries = with_labels(file_entries(paths, root), root, layout.labels, layout.encoding)
    if not layout.labels:
        entries = with_chapter_texts(entries, layout.encoding, whole=source.is_dir())
    if layout.folders == "speakers":
        return with_folder_speakers(entries)
    if layout.folders == "ignore":
        return entries
    listed = DiskDict[Entry]()
    for entry in entries:
        listed.add(entry.id, entry)
    pattern = None if layout.folders else layout.speaker_pattern
    if pattern and all(_speaker(key, pattern) == Path(key).parent.name for key in listed):
        return listed.values()  # the folders are speakers
    return with_folder_words(listed, certain=layout.folders == "words")


def _speaker(key: str, pattern: re.Pattern[str]) -> str:
    match = pattern.search(key)
    if not (match and (speaker := match[min(pattern.groups, 1)])):
        raise AsrkitError(
            f"--speaker-pattern {pattern.pattern} finds nothing in the id {key}. Give one such as "
            "'([^/]+)/[^/]+$' for the recording's folder."
        )
    return speaker

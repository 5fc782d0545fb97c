"""Listing the utterances of a Kaldi data directory, script file or ark."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from asrkit.corpus.ark_reading import ark_offsets
from asrkit.corpus.entry import Entry, Finder, SharedFileError
from asrkit.errors import AsrkitError, some_of
from asrkit.scratch import DiskDict
from asrkit.text import as_id, read_table, read_text

LISTS = ("wav.scp", "video.scp", "feats.scp")  # a directory is read by the first that it has
# What an export cannot say in Kaldi's own tables.
ORIGINAL_IDS = "utt2original_id"
UNTRANSCRIBED = "untranscribed"
_IN_ARK = re.compile(r"(.+):([0-9]{1,18})(?:\[([0-9:,]*)\])?")
_RANGE = re.compile(r"([0-9]{1,18}):([0-9]{1,18})|:?")


def kaldi_entries(
    listing: Path, recordings: Path | None, encoding: str, *, allow_commands: bool
) -> Iterator[Entry]:
    """The utterances of a script file or ark, with what the tables beside it say of them."""
    folder, find = listing.parent, Finder(recordings)
    keys: dict[str, int] | DiskDict[str] | _Recordings
    entry_of: Callable[[str], Entry]
    if listing.suffix.lower() == ".ark":
        keys = offsets = ark_offsets(listing, encoding)
        entry_of = lambda key: Entry(key, listing, offset=offsets[key])  # noqa: E731
    elif listing.name in ("wav.scp", "video.scp"):
        tables = _Recordings(folder, find, encoding, allow_commands)
        keys, entry_of, listing = tables, tables.entry, tables.listing
    else:
        keys = lines = read_table(listing, encoding)
        entry_of = lambda key: _recording(  # noqa: E731
            key, lines.get(key) or "", listing, find, allow_commands
        )

    texts, speakers, originals, untranscribed = (
        _table(folder / name, encoding) for name in ("text", "utt2spk", ORIGINAL_IDS, UNTRANSCRIBED)
    )
    restored = DiskDict[None]()

    def described(entry: Entry) -> Entry:
        text, speaker = texts.get(entry.id), speakers.get(entry.id) or ""
        if not text and entry.id in untranscribed:
            text = None
        key = as_id(originals.get(entry.id) or entry.id)
        if originals and not restored.add(key, None):
            raise AsrkitError(
                f"{folder / ORIGINAL_IDS} would give two utterances the id {key}. Remove that file."
            )
        return entry._replace(id=key, text=text and " ".join(text.split()), speaker=as_id(speaker))

    listed = transcribed = 0
    for key in keys:
        try:
            entry = entry_of(key)
        except SharedFileError:
            raise
        except AsrkitError as error:
            entry = Entry(key, problem=str(error))
        entry = described(entry)
        listed, transcribed = (
            listed + 1,
            transcribed + (entry.text is not None or key in untranscribed),
        )
        yield entry
    if listed and texts and not transcribed:
        raise AsrkitError(
            f"no id in {folder / 'text'} ({some_of(texts, 2)}) is in {listing} "
            f"({some_of(keys, 2)}). Start each line with its utterance's id."
        )
    if transcribed < len(texts) and listing.name in (*LISTS, "segments"):  # others may be a part
        problem = f"it is in text but not in {listing}. Add it, or remove its text."
        yield from (described(Entry(key, problem=problem)) for key in texts if key not in keys)


def frame_shift(source: Path, encoding: str) -> float | None:
    """In ms, what the frame_shift file of a data directory, or beside a list, gives in seconds."""
    path = (source if source.is_dir() else source.parent) / "frame_shift"
    if not path.is_file():
        return None
    text = read_text(path, encoding).strip()
    with suppress(ValueError):
        if 0.001 <= float(text) <= 0.5:
            return round(1000 * float(text), 6)
    raise AsrkitError(
        f"{path} holds {text[:20]!r}. Write the frame shift in seconds, such as 0.01."
    )


def _table(path: Path, encoding: str) -> DiskDict[str]:
    return read_table(path, encoding) if path.is_file() else DiskDict()


class _Recordings:
    """A directory's wav.scp, video.scp and segments."""

    def __init__(self, folder: Path, find: Finder, encoding: str, allow_commands: bool) -> None:
        self._folder, self._find, self._allow_commands = folder, find, allow_commands
        self._sounds, self._videos, self._segments = (
            _table(folder / name, encoding) for name in ("wav.scp", "video.scp", "segments")
        )
        if not self._segments and (folder / "segments").is_file():
            raise AsrkitError(f"{folder / 'segments'} is empty. Write it again, or remove it.")
        self._wav_scp = folder / "wav.scp"
        self.listing = folder / "segments" if self._segments else self._wav_scp

    def __iter__(self) -> Iterator[str]:
        silent = (key for key in self._videos if key not in self._sounds)
        return iter(self._segments or chain(self._sounds, silent))

    def __contains__(self, key: str) -> bool:
        tables = [self._segments] if self._segments else [self._sounds, self._videos]
        return any(key in table for table in tables)

    def entry(self, key: str) -> Entry:
        recording, start, end, channel = (
            self._segment(key) if self._segments else (key, 0, None, None)
        )
        video = None
        if picture := self._videos.get(key if key in self._videos else recording):
            video = self._find(picture, self._folder / "video.scp")
            if recording not in self._sounds:
                return Entry(key, video, start=start, end=end, channel=channel)
        value = self._sounds.get(recording) or ""
        whole = _recording(recording, value, self._wav_scp, self._find, self._allow_commands)
        # A segment's own video starts with it; its recording's starts with the recording.
        video_start = 0.0 if key in self._videos else start
        return whole._replace(
            id=key, start=start, end=end, channel=channel, video=video, video_start=video_start
        )

    def _segment(self, key: str) -> tuple[str, float, float | None, int | None]:
        line = self._segments.get(key) or ""
        channel = None
        try:
            recording, *times = line.split()
            if len(times) == 3 and times[2].isdecimal():
                channel = int(times.pop()) + 1  # Kaldi counts from 0
            start, end = map(float, times)
        except ValueError:
            start = end = math.nan
        if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
            raise AsrkitError(
                f"{self.listing} gives {line!r}. Write RECORDING START END in "
                "seconds, or -1 for the end, and then any channel, counting from 0."
            )
        return as_id(recording), start, None if end == -1 else end, channel


def _recording(key: str, value: str, listing: Path, find: Finder, allow_commands: bool) -> Entry:
    """What a line of a script file gives: a file, a place in an ark, or a command."""
    if not value:
        raise AsrkitError(f"{listing} gives no file for {key}. Add its path.")
    if value.endswith("|"):
        if not allow_commands:
            raise AsrkitError(
                f"{listing} gives a command, and asrkit runs nothing from a data file unasked. "
                "Give the file's own path or, if you trust the list, pass --allow-commands."
            )
        return Entry(key, command=value.removesuffix("|").strip() or "true")
    if not (in_ark := _IN_ARK.fullmatch(value)):
        return Entry(key, find(value, listing))
    ranges = [_RANGE.fullmatch(text) for text in in_ark[3].split(",")] if in_ark[3] else []
    part = tuple(slice(int(x[1]), int(x[2]) + 1) if x[1] else slice(None) for x in ranges if x)
    if len(part) < len(ranges) or len(part) > 2:
        raise AsrkitError(f"{listing} gives the range [{in_ark[3]}]. Write it like [0:99,0:12].")
    return Entry(key, find(in_ark[1], listing), offset=int(in_ark[2]), part=part)

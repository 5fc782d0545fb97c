"""Listing the utterances of a Kaldi data directory, a folder of recordings or one file."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from asrkit.corpus.audio import VIDEO_SUFFIXES, audio_files
from asrkit.errors import AsrkitError, some_of
from asrkit.text import as_id, read_table, read_text

KALDI_TABLES = ("wav.scp", "video.scp", "text", "utt2spk", "segments")
SYNTHETIC_MARKER = "synthetic"  # a file by which an exported folder keeps that label


@dataclass(frozen=True, slots=True)
class Entry:
    """Where an utterance's audio is, and what is known about it."""

    id: str
    path: Path | None  # None if there is a `problem`
    text: str | None = None
    speaker: str = ""
    start: float = 0.0  # seconds
    end: float | None = None
    problem: str = ""
    video: Path | None = None  # a separate one; `path` may be a video too
    video_start: float = 0.0  # seconds into the separate one


def list_entries(source: Path) -> list[Entry]:
    """The utterances of any supported source, sorted by id."""
    if (source / "wav.scp").exists() or (source / "video.scp").exists():
        entries = _kaldi_entries(source)
    elif source.is_dir():
        entries = _file_entries(audio_files(source), source)
    elif source.suffix.lower() in (".csv", ".tsv"):
        raise AsrkitError(f"{source} is a table, which is not read. Give the recordings' folder.")
    elif source.exists():
        entries = _file_entries([source], source.parent)
    else:
        raise AsrkitError(f"{source} does not exist. Check the path.")
    if not entries:
        raise AsrkitError(
            f"{source} has no recordings. Give a Kaldi data directory, a folder of audio or a file."
        )
    return sorted(entries, key=lambda entry: entry.id)


def _file_entries(paths: list[Path], root: Path) -> list[Entry]:
    """Ids are paths below `root`. A transcript, or a video, may lie beside a recording."""
    entries: dict[str, Entry] = {}
    for path in sorted(paths, key=is_video):
        name = path.relative_to(root).with_suffix("").as_posix()
        key = as_id(name.encode(errors="replace").decode())  # file names need not be Unicode
        if (twin := entries.get(key)) and twin.path:
            if twin.video or is_video(twin.path) or not is_video(path):
                raise AsrkitError(f"{twin.path} and {path} would share the id {key}. Rename one.")
            entries[key] = replace(twin, video=path)
            continue
        beside = (path.with_suffix(suffix) for suffix in (".txt", ".TXT", ".lab", ".LAB"))
        transcript = next(filter(Path.is_file, beside), None)
        try:
            text = " ".join(read_text(transcript).split()) if transcript else None
            entries[key] = Entry(key, path, text)
        except AsrkitError as error:
            entries[key] = Entry(key, None, "", problem=str(error))
    return list(entries.values())


def is_video(path: Path) -> bool:
    """Whether a file is named like a video."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def _kaldi_entries(folder: Path) -> list[Entry]:
    recordings, videos, texts, speakers, segments = (
        read_table(folder / name) if (folder / name).exists() else {} for name in KALDI_TABLES
    )
    listing = folder / ("segments" if segments else "wav.scp")
    listed = segments or videos | recordings
    if listed and texts and texts.keys().isdisjoint(listed):
        raise AsrkitError(
            f"no id in {folder / 'text'} ({some_of(texts, 2)}) is in {listing} "
            f"({some_of(listed, 2)}). Start each line with its utterance's id."
        )
    entries = []
    for key in listed | texts:
        text = " ".join(texts[key].split()) if key in texts else None
        speaker = as_id(speakers.get(key, ""))
        try:
            if key not in listed:
                raise AsrkitError(
                    f"it is in text but not in {listing}. Add it, or remove its text."
                )
            recording, start, end = _segment(segments[key], listing) if segments else (key, 0, None)
            picture = videos.get(key, videos.get(recording))
            video = None if picture is None else _listed_path(picture, key, folder / "video.scp")
            if video and recording not in recordings:
                entries.append(Entry(key, video, text, speaker, start, end))
                continue
            path = _listed_path(recordings.get(recording, ""), recording, folder / "wav.scp")
            # A segment's own video starts with it; its recording's starts with the recording.
            entries.append(
                Entry(key, path, text, speaker, start, end, "", video, start * (key not in videos))
            )
        except AsrkitError as error:
            entries.append(Entry(key, None, text, speaker, problem=str(error)))
    return entries


def _segment(fields: str, listing: Path) -> tuple[str, float, float | None]:
    try:
        recording, *times = fields.split()
        start, end = map(float, times)
    except ValueError:
        start = end = math.nan
    if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
        raise AsrkitError(
            f"{listing} gives {fields!r}. Write RECORDING START END in seconds, or -1 for the end."
        )
    return as_id(recording), start, None if end == -1 else end


def _listed_path(value: str, recording: str, where: Path) -> Path:
    """Kaldi takes a relative path from the working directory; people also take the list's."""
    folder = where.parent
    if not value:
        raise AsrkitError(f"{where} gives no file for {recording}. Add its path.")
    if value.endswith("|"):
        raise AsrkitError(
            f"{where} gives a command, and asrkit runs nothing from a data file. "
            "Give the file's own path."
        )
    path = Path(value.strip('"'))
    if path.is_absolute():
        return path
    found = {place.resolve() for place in (path, folder / path) if place.exists()}
    if len(found) > 1:
        raise AsrkitError(
            f"{where} gives {path}, which exists both here and in {folder}. Make it absolute."
        )
    return found.pop() if found else path

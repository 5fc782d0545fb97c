"""An utterance as a corpus lists it, before its recording is opened."""

import stat
from os.path import exists, isabs, isfile, normpath  # unlike Path's, these bear any name in a table
from pathlib import Path
from typing import NamedTuple

from asrkit.corpus.audio import VIDEO_SUFFIXES
from asrkit.corpus.labels import LabelFile
from asrkit.errors import AsrkitError
from asrkit.scratch import DiskDict


class Entry(NamedTuple):
    """Where an utterance's audio or features are, and what is known about it."""

    id: str
    path: Path | None = None  # None if there is a `command` or a `problem`
    text: str | None = None
    speaker: str = ""
    start: float = 0.0  # seconds
    end: float | None = None
    problem: str = ""
    video: Path | None = None  # a separate one; `path` may be a video too
    video_start: float = 0.0  # seconds into the separate one
    labels: tuple[LabelFile, ...] = ()  # where its transcript is, if there is no `text`
    channel: int | None = None  # from 1, if the list names one
    command: str = ""  # for the shell; it prints the recording
    offset: int | None = None  # bytes into `path`, which is then a Kaldi ark
    part: tuple[slice, ...] = ()  # the rows and columns to take of a matrix there
    listing: Path | None = None  # the list beside the recording that gave its text
    copy: Path | None = None  # of what `path` gave, if that is a pipe
    folder: Path | None = None  # where `command` runs; None for the working directory

    @property
    def is_transcribed(self) -> bool:
        """Whether it has a text, or files that give one."""
        return self.text is not None or bool(self.labels)

    @property
    def is_piped(self) -> bool:
        """Whether `path` is a pipe, which can be read only once."""
        try:
            return self.path is not None and stat.S_ISFIFO(self.path.stat().st_mode)
        except OSError, ValueError:  # reading it will say what is wrong
            return False

    def absolute(self) -> Entry:
        """This entry as another process, in another folder, must be given it."""
        return self._replace(
            path=self.path and self.path.absolute(),
            video=self.video and self.video.absolute(),
            labels=tuple(file._replace(path=file.path.absolute()) for file in self.labels),
            folder=Path.cwd() if self.command else None,
        )


class Entries(DiskDict[Entry]):
    """A corpus's entries by id. The rarer kinds are counted, which spares passes over them all."""

    def __init__(self) -> None:
        super().__init__()
        self.untranscribed = self.labelled = self.piped = 0

    def add(self, key: str, value: Entry) -> bool:
        if added := super().add(key, value):
            self.untranscribed += not value.is_transcribed
            self.labelled += bool(value.labels)
            self.piped += value.is_piped
        return added


def is_video(path: Path) -> bool:
    """Whether a file is named like a video."""
    return path.suffix.lower() in VIDEO_SUFFIXES


class SharedFileError(AsrkitError):
    """Two listed files would be one. Either may be the wrong one, so neither can be skipped."""

    def __init__(self, first: str, second: str, place: Path) -> None:
        super().__init__(
            f"{first} and {second} would both be {place}. Give --recordings the folder that holds "
            "them in their subfolders."
        )


class Finder:
    """Finds the files that lists name, and never takes two of them for one."""

    def __init__(self, recordings: Path | None) -> None:
        self._recordings, self._listed_as = recordings, DiskDict[tuple[str, str]]()

    def __call__(self, value: str, listing: Path) -> Path:
        """The file that `listing` means by `value`, or where it should be."""
        place = _find_listed(value, listing, self._recordings)
        if self._recordings:
            former = normpath(listing.parent.absolute() / value.strip('"').replace("\\", "/"))
            if not self._listed_as.add(ascii(place), (former, value)):
                other = self._listed_as.get(ascii(place))
                if other and other[0] != former:
                    raise SharedFileError(other[1], value, place)
        return place


def _find_listed(value: str, listing: Path, recordings: Path | None) -> Path:
    """The file that a list names, or where it should be.

    Kaldi takes a relative path from the working directory, people also take the list's, and Common
    Voice the `clips` in that. `recordings`, if given, is the only place to look.
    """
    value = value.strip('"')
    if not recordings and isabs(value) and exists(value):  # noqa: PTH110, PTH117
        return Path(value)
    spellings = Path(value), Path(value.replace("\\", "/"))
    if recordings:
        return find_moved(spellings[1], recordings) or recordings / spellings[1]
    for path in spellings:
        found = {place.resolve() for place in (path, listing.parent / path) if exists(place)}  # noqa: PTH110
        if len(found) > 1:
            raise AsrkitError(
                f"{listing} gives {path}, which exists both here and in {listing.parent}. "
                "Name the right folder with --recordings."
            )
        if found:
            return path if path.is_absolute() else found.pop()
    if isfile(clip := listing.parent / "clips" / value):  # noqa: PTH113
        return clip
    raise AsrkitError(
        f"cannot read {value}, which {listing} gives: No such file. Correct the path, or name the "
        "recordings' folder with --recordings."
    )


def find_moved(path: Path, folder: Path) -> Path | None:
    """The file in `folder` whose path below it is the longest ending of `path`."""
    parts = path.parts[bool(path.anchor) :]
    places = (folder.joinpath(*parts[i:]) for i in range(len(parts)))
    return next(filter(isfile, places), None)


def refuse_shared_files(places: dict[str, Path]) -> None:
    """Files that were apart must not be taken for one. `places` is by their former paths."""
    former: dict[Path, str] = {}
    for old, new in places.items():
        if (other := former.setdefault(new, old)) != old:
            raise SharedFileError(other, old, new)

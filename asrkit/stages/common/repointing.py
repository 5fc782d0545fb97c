"""`asrkit import` of an archive whose video files have moved."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from asrkit.archive.reader import Archive
from asrkit.corpus.entry import find_moved, refuse_shared_files
from asrkit.errors import AsrkitError, some_of
from asrkit.messages import counted
from asrkit.pipeline.flow import Flow, Log
from asrkit.utterance import Batch


def repointed(archive: Archive, folder: Path | str | None) -> Flow:
    """An archive's utterances, each video with the path that it has in `folder`."""
    if folder is None:
        raise AsrkitError(
            f"{archive.name} is an archive already. If its video files have moved, give their new "
            "folder with --recordings."
        )
    if not (videos := dict.fromkeys(u.video for u in archive.utterances() if u.video)):
        raise AsrkitError(f"{archive.name} refers to no video files. Use it as it is.")
    places = {x: new for x in videos if (new := find_moved(Path(x), Path(folder).resolve()))}
    refuse_shared_files(places)
    if gone := [x for x in videos if x not in places and not Path(x).is_file()]:
        raise AsrkitError(
            f"{folder} lacks {counted(len(gone), 'video')}: {some_of(gone, 3)}. Give "
            "--recordings the folder that took the place of theirs, or of one above it."
        )

    def make(rows: range, wanted: Collection[str], _: Log) -> Batch:
        batch = archive.read(rows, wanted)
        for utterance in batch:
            utterance.video = str(places.get(utterance.video, utterance.video))
        return batch

    return replace(Flow.of(archive), make=make, archive=None)

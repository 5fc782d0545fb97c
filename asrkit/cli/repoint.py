"""`asrkit import` of an archive whose video files have moved."""

from pathlib import Path

from asrkit.archive.reader import open_archive
from asrkit.cli.messages import counted
from asrkit.cli.runner import Run
from asrkit.corpus.entry import find_moved, refuse_shared_files
from asrkit.errors import AsrkitError, some_of
from asrkit.utterance import Batch


def repoint(run: Run, source: Path, folder: Path | None) -> None:
    """Copy an archive, giving each video the path that it has in `folder`."""
    if folder is None:
        raise AsrkitError(
            f"{source} is an archive already. If its video files have moved, give their new "
            "folder with --recordings."
        )
    with open_archive(source) as archive:
        if not (videos := dict.fromkeys(u.video for u in archive.utterances() if u.video)):
            raise AsrkitError(f"{source} refers to no video files. Use it as it is.")
        places = {x: new for x in videos if (new := find_moved(Path(x), folder.resolve()))}
        refuse_shared_files(places)
        if gone := [x for x in videos if x not in places and not Path(x).is_file()]:
            raise AsrkitError(
                f"{folder} lacks {counted(len(gone), 'video')}: {some_of(gone, 3)}. Give "
                "--recordings the folder that took the place of theirs, or of one above it."
            )

        def work(rows: range) -> Batch:
            batch = archive.read(rows, archive.schema.streams)
            for utterance in batch:
                utterance.video = str(places.get(utterance.video, utterance.video))
            return batch

        provenance = run.provenance(archive.provenance)
        run.write(archive.schema, provenance, work, archive.batches(), len(archive))

"""Keeping the copies of a recording together, so that their video is decoded once."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.pipeline.flow import Flow, Log, Task
from asrkit.utterance import Batch

_VIDEO_SECONDS_PER_TASK = 20.0


def require_video(archive: Archive) -> None:
    """Refuse an archive in which no utterance has video."""
    if not has_video(archive):
        raise AsrkitError(
            f"{archive.name} has no video. Import video files, or a folder with a video.scp."
        )


def has_video(archive: Archive) -> bool:
    """Whether any utterance has a video file or stored pictures."""
    return "video" in archive.schema.streams or any(u.video for u in archive.utterances())


def video_order(archive: Archive) -> Array | None:
    """The rows, with each video's copies moved up to its first; None if they lie so already."""
    firsts: dict[object, int] = {}
    rows = [firsts.setdefault(u.video_key, row) for row, u in enumerate(archive.utterances())]
    return None if rows == sorted(rows) else np.argsort(rows, kind="stable")


def reordered(archive: Archive, order: Array) -> Flow:
    """An archive's utterances, in that order of its rows."""
    flow = Flow.of(archive)

    def tasks(seconds: float) -> Iterator[Task]:
        for count, length, rows in flow.tasks(seconds):
            yield Task(count, length, order[rows].tolist())

    def make(rows: list[int], wanted: Collection[str], _: Log) -> Batch:
        return [archive.at(row, wanted) for row in rows]

    return replace(flow, tasks=tasks, make=make, archive=None)


def tasks_by_video(archive: Archive, seconds: float) -> Iterator[Task]:
    """Short ones, since video is slow, that keep copies together, so that it is decoded once."""
    start, total, watched, last = 0, 0.0, 0.0, None
    for row, utterance in enumerate(archive.utterances()):
        if utterance.video_key != last:
            if watched >= _VIDEO_SECONDS_PER_TASK or total >= seconds:
                yield Task(row - start, total, range(start, row))
                start, total, watched = row, 0.0, 0.0
            watched, last = watched + utterance.seconds, utterance.video_key
        total += utterance.seconds
    yield Task(len(archive) - start, total, range(start, len(archive)))

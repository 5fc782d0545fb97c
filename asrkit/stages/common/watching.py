"""From an utterance's video to its lip features."""

from collections.abc import Iterator
from pathlib import Path

from asrkit.arrays import Array
from asrkit.corpus.video import read_pictures
from asrkit.errors import AsrkitError
from asrkit.utterance import Utterance
from asrkit.visual.lips import TRUSTED, Lips

_TOLERATED_LOSS = 0.05  # of the frames


def pictures_of(utterance: Utterance, inline_rate: float | None) -> Iterator[tuple[float, Array]]:
    """The grey pictures of an utterance's video file or stream, each with its time."""
    if utterance.video:
        if not (path := Path(utterance.video)).is_file():
            raise AsrkitError(
                f"its video {path} is gone. If it has moved, re-point the archive: "
                "`asrkit import ARCHIVE --recordings NEW_FOLDER -o NEW_ARCHIVE`."
            )
        start = utterance.video_start
        return read_pictures(path, start, start + utterance.seconds)
    frames = enumerate(utterance.streams.get("video", ()))
    return ((i / (inline_rate or 1), frame) for i, frame in frames)


def watch(utterance: Utterance, lips: Lips, picture: str, inline_rate: float | None) -> str:
    """Add features and tracking confidence as far as the video allows, and say what was wrong."""
    pictures = pictures_of(utterance, inline_rate)
    try:
        values, trust = lips(pictures, utterance.seconds, picture)
    except AsrkitError as error:
        return str(error)
    utterance.streams["confidence"] = trust
    if values is None:
        return "a moving mouth is seldom or never seen, so it has no lip features"
    utterance.streams["features"] = values
    lost = (trust < TRUSTED).mean()
    return f"the mouth cannot be seen in {lost:.0%} of its frames" if lost > _TOLERATED_LOSS else ""

"""From an utterance's video to its lip features."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from asrkit.arrays import Array
from asrkit.corpus.video import read_pictures
from asrkit.errors import AsrkitError
from asrkit.utterance import Utterance
from asrkit.visual.lips import Copy, Lips
from asrkit.visual.tracking import TRUSTED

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


def watch(
    utterances: Sequence[Utterance],
    copies: Sequence[Copy],
    lips: Lips,
    picture: str,
    inline_rate: float | None,
) -> list[str]:
    """Add features and tracking confidence to copies of one video, and say what was wrong."""
    pictures = pictures_of(utterances[0], inline_rate)
    try:
        results = lips.of_copies(pictures, utterances[0].seconds, picture, copies)
    except AsrkitError as error:
        return [str(error)] * len(utterances)
    return [_store(u, *result) for u, result in zip(utterances, results, strict=True)]


def _store(utterance: Utterance, values: Array | None, trust: Array) -> str:
    utterance.streams["confidence"] = trust
    if values is None:
        return "a moving mouth is seldom or never seen, so it has no lip features"
    utterance.streams["features"] = values
    lost = (trust < TRUSTED).mean()
    return f"the mouth cannot be seen in {lost:.0%} of its frames" if lost > _TOLERATED_LOSS else ""

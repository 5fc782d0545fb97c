"""From an utterance's video to its lip features."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from asrkit.arrays import Array
from asrkit.corpus.video import read_pictures
from asrkit.errors import AsrkitError
from asrkit.utterance import Utterance
from asrkit.visual.lips import Copy, Lips, in_chunks
from asrkit.visual.spoiling import spoil
from asrkit.visual.tracking import TRUSTED

_TOLERATED_LOSS = 0.05  # of the frames
_BYSTANDER_SECONDS = 3.9  # of their video, which is then repeated

Pictures = Iterator[tuple[float, Array]]


def pictures_of(utterance: Utterance, inline_rate: float | None) -> Pictures:
    """The grey pictures of an utterance's video file or stream, each with its time."""
    if utterance.video:
        if not (path := Path(utterance.video)).is_file():
            raise AsrkitError(
                f"its video {path} is gone. If it has moved, re-point the archive: "
                "`asrkit import ARCHIVE --recordings NEW_FOLDER -o NEW_ARCHIVE`."
            )
        start = utterance.video_start
        pictures = read_pictures(path, start, start + utterance.seconds)
    else:
        frames = enumerate(utterance.streams.get("video", ()))
        pictures = ((i / (inline_rate or 1), frame) for i, frame in frames)
    for name, seed, bystander in json.loads(utterance.video_spoiling or "[]"):
        pictures = _spoiled(pictures, name, seed, _bystander(bystander), utterance.seconds)
    return pictures


def _spoiled(
    pictures: Pictures, name: str, seed: int, bystander: Array | None, seconds: float
) -> Pictures:
    for times, frames in in_chunks(pictures, seconds):
        # Each chunk draws the same numbers, so a movement goes on from one to the next.
        spoiled = spoil(name, frames, times, np.random.default_rng(seed), bystander)
        yield from zip(times.tolist(), spoiled, strict=True)


def _bystander(file: str) -> Array | None:
    if not file:
        return None
    if not Path(file).is_file():
        raise AsrkitError(f"its bystander's video {file} is gone. Run `spoil-video` again.")
    for _, frames in in_chunks(
        read_pictures(Path(file), 0, _BYSTANDER_SECONDS), _BYSTANDER_SECONDS
    ):
        return frames
    raise AsrkitError(f"{file} has no pictures. Give another bystander.")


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

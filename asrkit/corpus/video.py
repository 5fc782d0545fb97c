"""Reading and writing video files, and other formats that only FFmpeg's libraries decode.

Times are in seconds from the start of the file, whichever of its streams comes first.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

import av
import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError

_MAX_SIDE = 640  # pixels; larger pictures are scaled down as they are decoded
_RUN_UP = 1.0  # seconds decoded before a segment, since seeking is coarse
_STATE_THEIR_LENGTH = {"ape", "caf", "matroska", "mov", "tta", "wv"}
# Shorten can only be unpacked from its beginning, and seeking in FLAC needs its length.
_UNTIMED = {"flac", "nistsphere", "shn"}
_LUMA_FIRST = {"gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}


class Contents(NamedTuple):
    """What a file holds."""

    has_picture: bool
    rate: int  # of the sound in Hz; 0 if there is none
    seconds: float
    sound_seconds: float  # as the header promises; 0 where that is unknown or a guess


def contents(path: Path, raw: IO[bytes] | None = None) -> Contents:
    """Look at a file's streams without decoding them. `raw` is the file, if it is open."""
    with _opened(path, raw) as file:
        still = av.stream.Disposition.attached_pic  # an album's cover
        has_picture = any(not stream.disposition & still for stream in file.streams.video)
        decoder = file.streams.audio[0].codec_context if file.streams.audio else None
        rate = decoder.sample_rate if decoder else 0
        seconds = (file.duration or 0) / av.time_base
        return Contents(has_picture, rate, seconds, _promised_sound(file) if rate else 0)


def _promised_sound(file: av.container.InputContainer) -> float:
    stream = file.streams.audio[0]
    if file.format.name.partition(",")[0] not in _STATE_THEIR_LENGTH:
        return 0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Matroska gives only the time at which its last stream ends.
    return (file.duration or 0) / av.time_base - _origin(file) if len(file.streams) == 1 else 0


def read_sound(
    path: Path, raw: IO[bytes], start: float, end: float
) -> tuple[list[tuple[Array, int]], float]:
    """Part of the first sound track of an open file, and when that track begins.

    `start` and `end` count from that beginning. The part is one or more runs, each of float32
    (samples, channels) with its rate, since joined files may differ in both.
    """
    with _opened(path, raw) as file:
        if not file.streams.audio:
            raise AsrkitError(f"{path} has no sound track. Give a file with sound.")
        stream = file.streams.audio[0]
        nothing: Array = np.zeros((0, 1), np.float32)
        runs = [(nothing, stream.codec_context.sample_rate or 1)]
        zero = float((stream.start_time or 0) * (stream.time_base or 0))
        seeks = start > _RUN_UP and file.format.name not in _UNTIMED
        frames = _frames(file, stream, zero + start if seeks else None)
        time = None  # of the next sample; counted, since time stamps may start again
        for (rate, *_), alike in groupby(frames, lambda x: (x.rate, x.layout.name, x.format.name)):
            to_float, blocks = av.AudioResampler("fltp"), []
            for frame in (converted for x in alike for converted in to_float.resample(x)):
                if time is None:
                    time = (frame.time or zero) - zero if seeks else 0.0
                first, last = (max(0, round((edge - time) * rate)) for edge in (start, end))
                if first < frame.samples:
                    blocks.append(frame.to_ndarray()[:, first:last])
                if (time := time + frame.samples / rate) >= end:
                    break
            if blocks:
                runs.append((np.concatenate(blocks, axis=1).T, rate))
            if time is not None and time >= end:
                break
        # The empty run keeps the file's first rate for a segment that lies after a change.
        if len(runs) > 1 and runs[0][1] == runs[1][1]:
            del runs[0]
        return runs, zero - _origin(file)


def read_pictures(path: Path, start: float, end: float) -> Iterator[tuple[float, Array]]:
    """Each frame shown between two times: its time after `start`, and its upright grey levels."""
    with _opened(path) as file:
        if not file.streams.video:
            raise AsrkitError(f"{path} has no picture. Give a video file.")
        stream, zero = file.streams.video[0], _origin(file) + start
        stream.codec_context.thread_count = 1  # the jobs share out the cores
        aspect = float(stream.sample_aspect_ratio or 1)
        for number, frame in enumerate(_frames(file, stream, zero if start > _RUN_UP else None)):
            time = number / float(stream.guessed_rate or 25) if frame.pts is None else frame.time
            if time - zero >= end - start:
                return
            if time - zero > -0.1:
                yield time - zero, np.rot90(_grey(frame, aspect), round(frame.rotation / 90))


def write_pictures(path: Path, frames: Array, rate: float) -> None:
    """Write grey frames, (frames, height, width), losslessly to a Matroska file."""
    with av.open(path, "w") as file:
        stream = file.add_stream("ffv1", round(rate))
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = frames.shape[1], frames.shape[2], "gray"
        for picture in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        file.mux(stream.encode())


def _frames(
    file: av.container.InputContainer, stream: av.stream.Stream, time: float | None
) -> Iterator[Any]:
    """A stream's frames, from a little before a time stamp in seconds if one is given."""
    if time is not None:
        file.seek(int((time - _RUN_UP) * av.time_base))
    for packet in file.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            # A seek may land in the middle of a packet, and spoil the first few.
            is_run_up = time is not None and (packet.pts or 0) * packet.time_base < time
            # Between joined MP3 files lie their tags, which come as packets too.
            if not is_run_up and file.format.name != "mp3":
                raise


def _grey(frame: av.VideoFrame, aspect: float) -> Array:
    """Square pixels of luma. Taking the decoder's own plane is much faster than converting."""
    shrink = max(1, frame.width * aspect / _MAX_SIDE, frame.height / _MAX_SIDE)
    width, height = round(frame.width * aspect / shrink), round(frame.height / shrink)
    if (width, height) != (frame.width, frame.height) or frame.format.name not in _LUMA_FIRST:
        frame = frame.reformat(width, height, "gray", interpolation="AREA")
    plane = frame.planes[0]
    rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
    return np.array(rows[:height, :width])


def _origin(file: av.container.InputContainer) -> float:
    return (file.start_time or 0) / av.time_base


@contextmanager
def _opened(path: Path, raw: IO[bytes] | None = None) -> Iterator[av.container.InputContainer]:
    try:
        if not path.stat().st_size:
            raise AsrkitError(f"{path} is empty: it has no samples. Record or copy it again.")
        if raw:
            raw.seek(0)
        # A playlist under a video's name must not make FFmpeg open other files or addresses.
        with (
            nullcontext(raw) if raw else path.open("rb") as source,
            av.open(source, "r", options={"protocol_whitelist": "none"}) as file,
        ):
            yield file
    except av.FFmpegError as error:
        raise AsrkitError(
            f"cannot decode {path} as audio or video: {error.strerror}. Copy or convert it again."
        ) from error
    except OSError as error:
        raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error

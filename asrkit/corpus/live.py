"""Sound that is still arriving: raw samples or a WAV stream from a pipe, or a microphone."""

import io
import queue
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import soundfile

from asrkit.arrays import Array
from asrkit.corpus.audio import MAX_CHANNELS
from asrkit.errors import AsrkitError
from asrkit.messages import warn

_READ_BYTES = 1 << 16  # at most; a read returns what there is
_MAX_HEADER_BYTES = 1 << 24
_RATES = (1000, 384_000)
_EXTENSIBLE = 0xFFFE
# libsndfile's names, by a WAV header's format and bytes in a sample.
_SUBTYPES = {
    **{(1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32"},
    **{(3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW"},
}
_OTHER_FORMATS = (
    b"fLaC",
    b"OggS",
    b"ID3\x03",
    b"ID3\x04",
    b"RIFX",
    b"FORM",
    b"NIST",
    b".snd",
    b"\x89HDF",
    b"\x1aE\xdf\xa3",
    b"caff",
    b"riff",
)
_CONVERT = "Convert it on the way: `ffmpeg -i FILE -f wav - | asrkit listen ...`."
_MICROPHONE_BLOCK = 0.02  # seconds
_MICROPHONE_BACKLOG = 30.0  # seconds; what does not fit is lost
_MICROPHONE_TIMEOUT = 5.0  # seconds


class LiveSound(NamedTuple):
    """Chunks of float32 (samples, channels), as they come."""

    rate: int  # Hz
    chunks: Iterator[Array]


class _Format(NamedTuple):
    rate: int
    channels: int = 1
    subtype: str = "PCM_16"
    width: int = 2  # bytes in a sample
    length: int | None = None  # bytes that the header promises


def piped_sound(pipe: io.BufferedIOBase, rate: int | None) -> LiveSound:
    """A WAV stream, or else 16-bit little-endian mono samples at `rate` Hz."""
    head = pipe.read(12)
    if head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:] == b"WAVE":
        form, head = _wav_format(pipe), b""
        if rate and rate != form.rate:
            warn(f"the WAV header says {form.rate} Hz, so --rate {rate} is ignored")
    elif head[:4] in (*_OTHER_FORMATS, b"RIFF") or head[4:8] == b"ftyp":
        raise AsrkitError(f"standard input is neither raw samples nor WAV. {_CONVERT}")
    elif not rate:
        raise AsrkitError(
            "standard input has no WAV header to tell its rate. Give --rate, such as 16000, for "
            "16-bit little-endian mono samples."
        )
    else:
        form = _Format(rate)
    return LiveSound(form.rate, _chunks(_data(pipe, head, form.length), form))


def _wav_format(pipe: io.BufferedIOBase) -> _Format:
    """Read up to the first sample."""
    described, passed = b"", 0
    while len(head := pipe.read(8)) == 8:
        name, size = struct.unpack("<4sI", head)
        if name == b"data" and len(described) >= 16:
            break
        if (passed := passed + 8 + size) > _MAX_HEADER_BYTES:
            break
        body = pipe.read(size + size % 2)
        described = body if name == b"fmt " else described
    if len(head) < 8 or passed > _MAX_HEADER_BYTES:
        raise AsrkitError(
            "the WAV header on standard input is damaged or cut short. Send it whole."
        )
    code, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", described)
    if code == _EXTENSIBLE:
        code = int.from_bytes(described[24:26], "little")
    if not (0 < channels <= MAX_CHANNELS and _RATES[0] <= rate <= _RATES[1]):
        raise AsrkitError(
            f"the WAV header on standard input gives {channels} channels at {rate} Hz. Send 1 to "
            f"{MAX_CHANNELS}, at {_RATES[0]:,} to {_RATES[1]:,} Hz."
        )
    if not (subtype := _SUBTYPES.get((code, width := frame_bytes // channels))):
        raise AsrkitError(f"the WAV stream on standard input is compressed. {_CONVERT}")
    return _Format(rate, channels, subtype, width, size + size % 2)


def _data(pipe: io.BufferedIOBase, head: bytes, length: int | None) -> Iterator[bytes]:
    """A recorder cannot know the length, so it is believed only if tags come right after it."""
    yield head
    if length is not None:
        while length and (data := pipe.read1(min(length, _READ_BYTES))):
            length -= len(data)
            yield data
        following = pipe.read(4)
        if following in (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"smpl", b"iXML", b"bext", b"JUNK"):
            return
        yield following
    while data := pipe.read1(_READ_BYTES):
        yield data


def _chunks(parts: Iterator[bytes], form: _Format) -> Iterator[Array]:
    waiting, size = b"", form.channels * form.width
    raw = {"samplerate": form.rate, "channels": form.channels, "subtype": form.subtype}
    for part in parts:
        data = waiting + part
        whole = len(data) // size * size
        if whole:
            file = io.BytesIO(data[:whole])
            yield soundfile.read(
                file, -1, 0, None, "float32", True, format="RAW", endian="LITTLE", **raw
            )[0]
        waiting = data[whole:]


@contextmanager
def microphone(rate: int | None) -> Iterator[LiveSound]:
    """The system's default input, at its own rate unless another is given."""
    try:
        import sounddevice
    except (ImportError, OSError) as error:  # OSError: PortAudio is missing
        raise AsrkitError(
            f"a microphone cannot be used: {error}. Install 'asrkit[microphone]' with pip, and "
            "PortAudio (libportaudio2 on Debian); or pipe a recorder's output in."
        ) from error
    # Each with the number of samples lost just before it, which keeps the times right.
    blocks: queue.Queue[tuple[int, Array]] = queue.Queue(
        round(_MICROPHONE_BACKLOG / _MICROPHONE_BLOCK)
    )
    lost = 0

    def take(block: Array, *_: Any) -> None:
        nonlocal lost
        try:
            blocks.put_nowait((lost, block.copy()))
            lost = 0
        except queue.Full:
            lost += len(block)

    def chunks(rate: int) -> Iterator[Array]:
        while True:
            try:
                missing, block = blocks.get(timeout=_MICROPHONE_TIMEOUT)
            except queue.Empty:
                raise AsrkitError("the microphone has stopped. Check its connection.") from None
            if missing:
                yield np.zeros((missing, 1), np.float32)
            yield block

    try:
        rate = rate or round(sounddevice.query_devices(kind="input")["default_samplerate"])
        size = round(_MICROPHONE_BLOCK * rate)
        with sounddevice.InputStream(rate, size, channels=1, dtype="float32", callback=take):
            yield LiveSound(rate, chunks(rate))
    except sounddevice.PortAudioError as error:
        raise AsrkitError(
            f"the microphone cannot be opened: {error}. Check the system's default input, and "
            "leave out --rate."
        ) from error

"""Where the sound in a file really is, for the formats whose headers can mislead a decoder.

Decoders stop where the first header says. That loses sound if files were joined with `cat`, or if
a recorder stopped before it had brought the header up to date.
"""

import io
import os
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import IO, Any, NamedTuple

_Bytes = bytes | mmap
_SMALL_FILE = 1 << 18  # bytes, up to which reading is quicker than mapping

# By a file's first bytes: the format of its chunks' sizes, and the chunk that has the samples.
_CHUNKED = {b"RIFF": ("<I", b"data"), b"RIFX": (">I", b"data"), b"FORM": (">I", b"SSND")}
_UNKNOWN_SIZE = 0x7F000000  # and above: what programs writing to a pipe put in the header
_MAX_SIZE = 0xFFFFFFFF
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_TAG = re.compile(rb"LIST|id3 |ID3[ \2-\4]|cue |APETAGEX|TAG.{125}\Z|\0*\Z", re.DOTALL)
_CLOSING_TAG = re.compile(rb"LIST....(?:INFO|adtl)|(?:id3|ID3) ....ID3", re.DOTALL)
_TAG_REACH = 1 << 20  # bytes from the end in which a stream's closing tags are looked for
_NEXT_FILE = re.compile(rb"RIF[FX]....WAVE|FORM....AIF[FC]", re.DOTALL)
_FLAC_START = b"fLaC\0\0\0\x22"
_OGG_START = b"OggS\0\2" + bytes(8)
_XING = re.compile(rb"\xff([\xe2-\xfb]).{11,36}?(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17]", re.S)


class Part(NamedTuple):
    """The bytes of one recording in a file."""

    start: int
    stop: int
    header: bytes = b""  # to be read in place of its first bytes
    fault: str = ""  # what a message says after the file's name
    samples: int = 0  # that the header promises, where no decoder checks them
    is_mpeg: bool = False


CUT_SHORT = "is cut short: it holds less than it should. Copy it again."


def parts_of(path: Path, raw: IO[bytes], status: os.stat_result) -> list[Part]:
    """The recordings in an open file, in order. Nearly always there is one."""
    if status.st_size > _SMALL_FILE:
        return _parts_of_large(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    data = raw.read(status.st_size)
    raw.seek(0)
    return _parts(data)


@lru_cache(16)  # or each segment of a long recording would search all of it
def _parts_of_large(path: Path, _version: tuple[int, ...]) -> list[Part]:
    with path.open("rb", buffering=0) as raw, mmap(raw.fileno(), 0, access=ACCESS_READ) as data:
        return _parts(data)


def _parts(data: _Bytes) -> list[Part]:
    head = data[:1024]
    if head[:4] in _CHUNKED:
        parts = [_chunked(data, 0)]
        while _NEXT_FILE.match(data, parts[-1].stop):
            parts.append(_chunked(data, parts[-1].stop))
        return parts
    if head.startswith(b"OggS"):
        return _ogg_links(data)
    if head.startswith(b"fLaC"):
        starts = _places(data, _FLAC_START)
        return [Part(*span) for span in pairwise([0, *starts, len(data)])]
    if head.startswith(b"NIST_1A"):
        count = re.search(rb"sample_count -i (\d+)", head)
        return [Part(0, len(data), samples=int(count[1]) if count else 0)]
    return [_mpeg(data) or Part(0, len(data))]


def _places(data: _Bytes, marker: bytes) -> Iterator[int]:
    """Where a marker is, other than at the very start."""
    place = 0
    while (place := data.find(marker, place + 1)) > 0:
        yield place


def _chunked(data: _Bytes, start: int) -> Part:
    """A WAV or AIFF file, with the size of its samples corrected if the header's is not final."""
    form, wanted = _CHUNKED[data[start : start + 4]]

    def end_of(chunk: int) -> int:
        field = data[chunk + 4 : chunk + 8].ljust(4, b"\0")
        return chunk + 8 + int(struct.unpack(form, field)[0])

    def is_other_than_sound(place: int) -> bool:
        if _TAG.match(data, place) or _NEXT_FILE.match(data, place):
            return True
        fits = end_of(place) <= stated_end <= len(data) or end_of(place) == len(data)
        return fits and bool(_CHUNK_NAME.match(data, place))

    chunk, stated_end = start + 12, end_of(start)
    while data[chunk : chunk + 4] != wanted:
        if not _CHUNK_NAME.match(data, chunk):  # the decoder will say what is wrong
            return Part(start, len(data))
        chunk = end_of(chunk) + end_of(chunk) % 2
    first, end = chunk + 8, end_of(chunk)
    if end > len(data) + 1 and end - first < _UNKNOWN_SIZE:
        return Part(start, len(data), fault=CUT_SHORT)
    if end == len(data):
        return Part(start, end)
    # Not every program pads a chunk of odd size.
    if end <= len(data) + 1 and (is_other_than_sound(end) or is_other_than_sound(end + end % 2)):
        following = _NEXT_FILE.search(data, end)
        return Part(start, following.start() if following else len(data))
    tag = _CLOSING_TAG.search(data, max(first, len(data) - _TAG_REACH))
    stop = tag.start() if tag else len(data)
    if stop - start > _MAX_SIZE:
        return Part(start, stop, fault="is over the 4 GiB that its header can count. Cut it up.")
    header = bytearray(data[start:first])
    struct.pack_into(form, header, 4, stop - start - 8)
    struct.pack_into(form, header, len(header) - 4, stop - first)
    return Part(start, stop, bytes(header))


def _ogg_links(data: _Bytes) -> list[Part]:
    def page_end(page: int) -> int:
        table = page + 27
        count = sum(data[table - 1 : table])
        return table + count + sum(data[table : table + count])

    # Streams that play together, such as sound and picture, have their first pages side by side.
    firsts = pairwise([0, *_places(data, _OGG_START)])
    starts = [page for before, page in firsts if page_end(before) != page]
    links = []
    for start, stop in pairwise([0, *starts, len(data)]):
        end = page_end(max(start, data.rfind(b"OggS\0", start, stop)))
        links.append(Part(start, min(end, stop), fault=CUT_SHORT if end > stop else ""))
    return links


def _mpeg(data: _Bytes) -> Part | None:
    """An MP3 file. Only a Xing frame states a length, and it is that of the first file joined."""
    start = 0
    while data[start : start + 3] == b"ID3":
        size = data[start + 6 : start + 10]
        start += 10 + sum(byte << 7 * i for i, byte in enumerate(reversed(size)))
    if not (start or data[:2] >= b"\xff\xe0"):
        return None
    samples = 0
    if xing := _XING.match(data, start):
        frames = int.from_bytes(data[xing.end() : xing.end() + 4])
        samples = frames * (1152 if xing[1][0] & 8 else 576)  # MPEG-1, or else 2 and 2.5
    return Part(0, len(data), samples=samples, is_mpeg=True)


class PartFile(io.RawIOBase):
    """A part as a file of its own."""

    def __init__(self, raw: IO[bytes], part: Part) -> None:
        self._raw, self._part, self._place = raw, part, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = (0, self._place, self._part.stop - self._part.start)[whence]
        self._place = max(0, origin + offset)
        return self._place

    def readinto(self, buffer: Any) -> int:
        header = self._part.header[self._place : self._place + len(buffer)]
        first = self._raw.seek(self._part.start + self._place + len(header))
        wanted = min(len(buffer) - len(header), self._part.stop - first)
        found = header + self._raw.read(max(0, wanted))
        buffer[: len(found)] = found
        self._place += len(found)
        return len(found)

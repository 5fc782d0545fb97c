"""Decoding an audio file to its end.

libsndfile, the quicker, reads a recording whose exact length it knows. FFmpeg reads all others.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np
import soundfile
import soxr

from asrkit.arrays import Array
from asrkit.corpus.headers import CUT_SHORT, Part, PartFile, parts_of
from asrkit.errors import AsrkitError

MAX_SECONDS = 4 * 3600
VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".ogv", ".webm", ".wmv"),
}
FFMPEG_SUFFIXES = {*VIDEO_SUFFIXES, ".aac", ".amr", ".m4a", ".mp2", ".mp3", ".wma"}
_MAX_AMPLITUDE = 2.0**32  # floats scaled like 32-bit integers; more would overflow their power
_END_TOLERANCE = 0.5  # seconds that a segment may run past the recording, as in Kaldi
# In the rarer formats libsndfile reads a short file without complaint, and says so only in its log.
_CHECKED_ELSEWHERE = {"AIFF", "FLAC", "NIST", "OGG", "WAV", "WAVEX"}
_SHORTFALL = re.compile(
    r"^ *(?:data|BODY|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_TRUNCATED = re.compile("[Ss]eems to be (?:a )?truncated")
_UNKNOWN_SIZE = 0x7F000000  # bytes, and above: what programs writing to a pipe put in the header
_UNKNOWN_FRAMES = 2**63 - 1
_MALFORMED = 3  # libsndfile's code for a damaged file in a format that it knows


class Decoded(NamedTuple):
    """Every channel of a recording."""

    channels: Array  # float32 (samples, channels), with full scale at 1
    rate: int  # Hz
    delay: float = 0.0  # seconds from the start of a video file to that of its sound


class _Source(NamedTuple):
    """One of the recordings in an open file."""

    path: Path
    part: Part
    raw: IO[bytes]


def sample_rate(path: Path) -> int:
    """A file's sample rate in Hz, which is its first if it changes; 0 for a video without sound."""
    with _sources(path) as sources:
        with _in_libsndfile(sources[0]) as file:
            if file is not None:
                return int(file.samplerate)
        from asrkit.corpus.video import contents  # imports PyAV

        return contents(path, sources[0].raw).rate


def decode(path: Path, start: float = 0.0, end: float | None = None) -> Decoded:
    """The sound from `start` to `end` seconds, which the file must hold."""
    found = decode_at_most(path, start, end)
    stop = start + len(found.channels) / found.rate
    if not len(found.channels) and not start:
        raise AsrkitError(f"{path} has no samples. Record or copy it again.")
    if not len(found.channels) or (end or 0) > stop + _END_TOLERANCE:
        lasts = f"lasts {stop:.2f} s" if len(found.channels) else "is over by then"
        until = "on" if end is None else f"to {end:g} s"
        raise AsrkitError(
            f"{path} has no segment from {start:g} s {until}: it {lasts}. Correct the times."
        )
    return found


def decode_at_most(path: Path, start: float, end: float | None) -> Decoded:
    """As much as there is from `start` to `end` seconds."""
    runs: list[tuple[Array, int]] = []
    offset = held = delay = 0.0  # seconds: where a part begins, and how much has been read
    with _sources(path) as sources:
        for source in sources:
            first, last = max(0.0, start - offset), None if end is None else max(0.0, end - offset)
            with _in_libsndfile(source) as file:
                if file is not None:
                    own = [(_read_plain(source, file, first, last), file.samplerate)]
                    offset += file.frames / file.samplerate
                elif len(sources) == 1:
                    own, delay = _read_with_ffmpeg(source, first, last)
                else:  # only decoding it all tells where the next part begins
                    whole, rate = _joined(_read_with_ffmpeg(source, 0.0, None)[0])
                    own = [(whole[_span(len(whole), rate, first, last)], rate)]
                    offset += len(whole) / rate
            runs += own
            held += sum(len(run) / rate for run, rate in own)
            check_length(path, held)
            if end is not None and offset >= end:
                break
    return Decoded(*_joined(runs), delay)


def check_length(name: Path | str, seconds: float) -> None:
    """Refuse a recording that is too long to hold in memory."""
    if seconds > MAX_SECONDS:
        raise AsrkitError(f"{name} is over the limit of {MAX_SECONDS // 3600} hours. Cut it up.")


def check_finite(name: Path | str, samples: Array) -> None:
    """Refuse samples whose power cannot be computed."""
    if samples.size and not (samples.min() > -_MAX_AMPLITUDE and samples.max() < _MAX_AMPLITUDE):
        raise AsrkitError(f"{name} has NaN or infinite samples. Convert it again.")


def _joined(runs: list[tuple[Array, int]]) -> tuple[Array, int]:
    """(samples, channels) end to end at the first one's rate, with mono in every channel."""
    if len(runs) == 1:
        return runs[0]
    rate, width = runs[0][1], max(run.shape[1] for run, _ in runs)
    alike = (run if own == rate else soxr.resample(run, own, rate) for run, own in runs)
    return np.concatenate([x[:, np.arange(width) % x.shape[1]] for x in alike]), rate


def _span(samples: int, rate: int, start: float, end: float | None) -> slice:
    first = round(min(start * rate, samples))
    return slice(first, samples if end is None else max(first, round(min(end * rate, samples))))


def _read_plain(
    source: _Source, file: soundfile.SoundFile, start: float, end: float | None
) -> Array:
    if source.part.samples > file.frames or _logs_a_shortfall(file):
        raise AsrkitError(f"{source.path} {CUT_SHORT}")
    span = _span(file.frames, file.samplerate, start, end)
    count = span.stop - span.start
    check_length(source.path, count / file.samplerate)
    if span.start and count:
        file.seek(span.start)
    if file.subtype == "PCM_16":
        # libsndfile's own conversion gives the same numbers, at a fifth of the speed.
        channels: Array = file.read(count, "int16", always_2d=True).astype(np.float32)
        channels *= np.float32(1 / 32768)
    else:
        channels = file.read(count, "float32", always_2d=True)
        check_finite(source.path, channels)
    if len(channels) < count - 0.02 * file.samplerate:  # Ogg's count may be out by a packet
        raise AsrkitError(f"{source.path} {CUT_SHORT}")
    return channels


def _logs_a_shortfall(file: soundfile.SoundFile) -> bool:
    if file.format in _CHECKED_ELSEWHERE:
        return False
    sizes = _SHORTFALL.findall(file.extra_info)
    lacking = any(int(held) + 1 < int(promised) < _UNKNOWN_SIZE for promised, held in sizes)
    return lacking or bool(_TRUNCATED.search(file.extra_info))


def _read_with_ffmpeg(
    source: _Source, start: float, end: float | None
) -> tuple[list[tuple[Array, int]], float]:
    """Runs of (samples, channels) with their rates, and the sound's delay in seconds."""
    from asrkit.corpus.video import contents, read_sound  # imports PyAV

    path, part, raw = source
    try:
        held = contents(path, raw)
        promised = part.samples / held.rate if part.samples and held.rate else held.sound_seconds
        check_length(path, (promised if end is None else min(end, promised)) - start)
        runs, delay = read_sound(path, raw, start, start + MAX_SECONDS + 1 if end is None else end)
        if part.is_mpeg or not part.samples:  # such a length counts the encoder's padding too
            promised = 0.95 * promised - 0.25
        reached = start + sum((len(run) + 1) / rate for run, rate in runs)
        if reached < (promised if end is None else min(promised, end - _END_TOLERANCE)):
            raise AsrkitError(f"{path} {CUT_SHORT}")
    except AsrkitError as error:
        raw.seek(0)
        if b"embedded-shorten" not in raw.read(1024):
            raise
        raise AsrkitError(
            f"{path} is SPHERE compressed with Shorten, and is damaged or of a kind that FFmpeg "
            "cannot unpack. Convert it with `sph2pipe -f wav`."
        ) from error
    for run, _ in runs:
        check_finite(path, run)
    return runs, delay


@contextmanager
def _sources(path: Path) -> Iterator[list[_Source]]:
    try:
        with path.open("rb", buffering=0) as raw:
            if not (status := os.fstat(raw.fileno())).st_size:
                raise AsrkitError(f"{path} is empty: it has no samples. Record or copy it again.")
            parts = parts_of(path, raw, status)
            for part in parts:
                if part.fault:
                    raise AsrkitError(f"{path} {part.fault}")
            if parts[0].stop == status.st_size and not parts[0].header:
                yield [_Source(path, parts[0], raw)]
            else:
                yield [_Source(path, x, cast(IO[bytes], PartFile(raw, x))) for x in parts]
    except OSError as error:
        raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except soundfile.LibsndfileError as error:
        raise AsrkitError(
            f"cannot read {path} as audio: {error.error_string.rstrip('.')}. "
            "Convert it to WAV or FLAC, or copy it again."
        ) from error


@contextmanager
def _in_libsndfile(source: _Source) -> Iterator[soundfile.SoundFile | None]:
    """None if the recording is left to FFmpeg."""
    path, part, raw = source
    if part.is_mpeg or path.suffix.lower() in FFMPEG_SUFFIXES:
        yield None
        return
    try:
        # libsndfile closes a descriptor if it fails, even if told not to. On Windows it may have
        # a C runtime of its own, which knows nothing of our descriptors.
        by_object = isinstance(raw, PartFile) or sys.platform == "win32"
        file = soundfile.SoundFile(raw if by_object else os.dup(raw.fileno()))
    except soundfile.LibsndfileError as error:
        if error.code == _MALFORMED:  # FFmpeg would read a part, and not say so
            raise
        yield None
        return
    with file:
        is_exact = 0 < file.frames < _UNKNOWN_FRAMES and not file.subtype.startswith("MPEG")
        yield file if is_exact else None

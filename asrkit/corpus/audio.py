"""Reading and writing audio files."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import headroom_gain

MAX_SECONDS = 4 * 3600
VIDEO_SUFFIXES = {
    ".3gp",
    ".avi",
    ".flv",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".webm",
    ".wmv",
}
_FFMPEG_SUFFIXES = {*VIDEO_SUFFIXES, ".aac", ".amr", ".m4a", ".wma"}
SUFFIXES = {
    *_FFMPEG_SUFFIXES,
    *(".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".mp3", ".nist", ".oga", ".ogg"),
    *(".opus", ".rf64", ".sph", ".w64", ".wav", ".wave"),
}
_MAX_AMPLITUDE = 2.0**32  # floats scaled like 32-bit integers; more would overflow their power
_END_TOLERANCE = 0.5  # seconds that a segment may run past the recording, as in Kaldi
# libsndfile reads a short file without complaint, and says so only in its log.
_SHORTFALL = re.compile(r"^ *(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_SIZE = 0x7F000000  # and above: what programs writing to a pipe put in the header


def audio_files(folder: Path) -> list[Path]:
    """The recordings under a folder, sorted, without hidden files such as macOS's ``._x.wav``."""
    found: list[Path] = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            found += [path] if path.suffix.lower() in SUFFIXES else []
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link upwards would loop
            found += audio_files(path)
    return found


class Sound(NamedTuple):
    """One channel of a recording."""

    samples: Array  # float32, with full scale at 1
    rate: int  # Hz
    delay: float = 0.0  # seconds from the start of a video file to that of its sound


def sample_rate(path: Path) -> int:
    """A file's sample rate in Hz; 0 for a video without sound."""
    if path.suffix.lower() in _FFMPEG_SUFFIXES:
        from asrkit.corpus.video import contents  # imports PyAV

        return contents(path).rate
    with _opened(path) as file:
        return int(file.samplerate)


def read_audio(
    path: Path, *, channel: int | None = None, start: float = 0.0, end: float | None = None
) -> Sound:
    """One channel from `start` to `end` seconds.

    Channels count from 1. The default is the loudest, since a sum can cancel to silence.
    """
    plain = None if path.suffix.lower() in _FFMPEG_SUFFIXES else _read_plain(path, start, end)
    channels, rate, delay = plain or _read_with_ffmpeg(path, start, end)
    if not (len(channels) and channels.min() > -_MAX_AMPLITUDE and channels.max() < _MAX_AMPLITUDE):
        raise AsrkitError(f"{path} has NaN or infinite samples, or none. Convert it again.")
    count = channels.shape[1]
    if channel is None:
        channel = 1 + (int(channels.var(axis=0).argmax()) if count > 1 else 0)
    if channel > count:
        raise AsrkitError(f"{path} has no channel {channel}. Give --channel 1 to {count}.")
    return Sound(np.ascontiguousarray(channels[:, channel - 1]), rate, delay)


def _read_plain(path: Path, start: float, end: float | None) -> tuple[Array, int, float] | None:
    """(samples, channels) by libsndfile; None if a recorder never wrote the header's length."""
    with _opened(path) as file:
        if not _cut_short(path, file):
            if not file.frames:
                return None
            span = _span(path, file.frames, file.samplerate, start, end)
            if span.start:
                file.seek(span.start)
            channels = file.read(span.stop - span.start, "float32", always_2d=True)
            if len(channels) >= 0.95 * (span.stop - span.start):  # an MP3's length may be a guess
                return channels, file.samplerate, 0.0
    raise AsrkitError(f"{path} is cut short: it holds less than it should. Copy it again.")


def _cut_short(path: Path, file: soundfile.SoundFile) -> bool:
    if file.format == "NIST":
        with path.open("rb") as raw:
            count = re.search(rb"sample_count -i (\d+)", raw.read(1024))
        return bool(count and int(count[1]) > file.frames)
    sizes = _SHORTFALL.findall(file.extra_info)
    lacking = any(int(held) + 1 < int(promised) < _UNKNOWN_SIZE for promised, held in sizes)
    return lacking or "Junk after the last page" in file.extra_info


def _read_with_ffmpeg(path: Path, start: float, end: float | None) -> tuple[Array, int, float]:
    from asrkit.corpus.video import read_sound  # imports PyAV

    channels, rate, delay = read_sound(path, start, min(end or math.inf, start + MAX_SECONDS + 1))
    samples = round(start * rate) + len(channels)
    span = _span(path, samples, rate, start, end)
    return channels[: span.stop - span.start], rate, delay


def _span(path: Path, samples: int, rate: int, start: float, end: float | None) -> slice:
    seconds = samples / rate
    end = seconds if end is None else end
    if not start < min(end, seconds) or end > seconds + _END_TOLERANCE:
        raise AsrkitError(
            f"{path} lasts {seconds:.2f} s, so it has no segment from {start:g} to {end:g} s. "
            "Correct the times."
        )
    if end - start > MAX_SECONDS:
        raise AsrkitError(f"{path} is over the limit of {MAX_SECONDS // 3600} hours. Cut it up.")
    return slice(round(start * rate), min(round(end * rate), samples))


def resample(audio: Array, rate: int, new_rate: int) -> Array:
    """Audio at another rate in Hz, never shorter than one sample."""
    if rate == new_rate:
        return audio
    resampled: Array = soxr.resample(audio, rate, new_rate)
    return resampled if len(resampled) else audio[:1]


def wav_bytes(audio: Array, rate: int) -> bytes:
    """A 16-bit WAV file of the audio, turned down if it would clip."""
    samples = np.rint(audio * np.float32(32768 * headroom_gain(audio))).astype(np.int16)
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, "PCM_16", format="WAV")
    return buffer.getvalue()


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with (
            path.open("rb", buffering=0) as raw,
            soundfile.SoundFile(raw.fileno(), closefd=False) as file,
        ):
            yield file
    except OSError as error:
        raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except soundfile.LibsndfileError as error:
        raise AsrkitError(
            f"cannot read {path} as audio: {error.error_string.rstrip('.')}. "
            "Convert it to WAV or FLAC, or copy it again."
        ) from error

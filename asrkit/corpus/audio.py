"""Reading and writing audio files."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import headroom_gain

MAX_SECONDS = 4 * 3600
VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".ogv", ".webm", ".wmv"),
}
_FFMPEG_SUFFIXES = {*VIDEO_SUFFIXES, ".aac", ".amr", ".m4a", ".wma"}
# Those by which a folder is searched. A file that is named is read whatever its suffix.
SUFFIXES = {
    *_FFMPEG_SUFFIXES,
    *(".3ga", ".ac3", ".aif", ".aifc", ".aiff", ".ape", ".au", ".awb", ".bwf", ".caf", ".flac"),
    *(".gsm", ".m4b", ".mka", ".mp2", ".mp3", ".nist", ".oga", ".ogg", ".opus", ".rf64", ".shn"),
    *(".snd", ".sph", ".spx", ".tta", ".voc", ".w64", ".wav", ".wave", ".weba", ".wv", ".wv1"),
}
_MAX_AMPLITUDE = 2.0**32  # floats scaled like 32-bit integers; more would overflow their power
_MAX_CHANNELS = 64
_END_TOLERANCE = 0.5  # seconds that a segment may run past the recording, as in Kaldi
# libsndfile reads a short file without complaint, and says so only in its log.
_SHORTFALL = re.compile(
    r"^ *(?:data|SSND|BODY|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_CUT_SHORT = re.compile("Junk after the last page|[Ss]eems to be (?:a )?truncated")
_MALFORMED = 3  # libsndfile's code for a damaged file in a format that it knows
_UNKNOWN_SIZE = 0x7F000000  # and above: what programs writing to a pipe put in the header


def audio_files(folder: Path) -> Iterator[Path]:
    """The recordings under a folder, sorted, without hidden files such as macOS's ``._x.wav``."""
    for name in sorted(os.listdir(folder)):  # noqa: PTH208 (names take less memory than paths)
        if name.startswith("."):
            continue
        if not (path := folder / name).is_dir():
            if path.suffix.lower() in SUFFIXES:
                yield path
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link upwards would loop
            yield from audio_files(path)


class Sound(NamedTuple):
    """One channel of a recording."""

    samples: Array  # float32, with full scale at 1
    rate: int  # Hz
    delay: float = 0.0  # seconds from the start of a video file to that of its sound


def sample_rate(path: Path) -> int:
    """A file's sample rate in Hz; 0 for a video without sound."""
    with _opened(path) as file:
        if file is not None:
            return int(file.samplerate)
    from asrkit.corpus.video import contents  # imports PyAV

    return contents(path).rate


def read_audio(
    path: Path, *, channel: int | None = None, start: float = 0.0, end: float | None = None
) -> Sound:
    """One channel from `start` to `end` seconds.

    Channels count from 1. The default is the loudest, since a sum can cancel to silence.
    """
    channels, rate, delay = _read_plain(path, start, end) or _read_with_ffmpeg(path, start, end)
    if not len(channels):
        raise AsrkitError(f"{path} has no samples from {start:g} s on. Check the file and times.")
    return Sound(_one_channel(channels, channel, path), rate, delay)


def as_sound(audio: ArrayLike, rate: int) -> Sound:
    """The loudest channel of (samples,) or (samples, channels). Integers are brought within ±1."""
    given = np.asarray(audio)
    channels = given[:, None] if given.ndim == 1 else given
    wide = channels.ndim != 2 or not channels.size or channels.shape[1] > _MAX_CHANNELS
    if wide or given.dtype.kind not in "iuf" or not 1000 <= rate <= 384_000:
        raise AsrkitError(
            f"the audio is {given.dtype} of shape {given.shape} at {rate} Hz. Give numbers of "
            "shape (samples,) or (samples, channels), at 1,000 to 384,000 Hz."
        )
    _check_length("the audio", len(channels) / rate)
    samples = channels.astype(np.float32)
    if (
        given.dtype.kind != "f"
    ):  # their type need not tell their range, and the gain does not matter
        samples /= max(1.0, float(np.abs(samples).max()))
    return Sound(_one_channel(samples, None, "the audio"), rate, 0.0)


def _one_channel(channels: Array, channel: int | None, path: Path | str) -> Array:
    if not (channels.min() > -_MAX_AMPLITUDE and channels.max() < _MAX_AMPLITUDE):
        raise AsrkitError(f"{path} has NaN or infinite samples. Convert it again.")
    count = channels.shape[1]
    if channel is None:
        channel = 1 + (_loudest(channels) if count > 1 else 0)
    if channel > count:
        raise AsrkitError(f"{path} has no channel {channel}. Give --channel 1 to {count}.")
    return np.ascontiguousarray(channels[:, channel - 1])


def _loudest(channels: Array) -> int:
    """The column with the most variance, found without copying a long recording."""
    total = np.einsum("tc->c", channels, dtype=float)
    squares = np.einsum("tc,tc->c", channels, channels, dtype=float)
    return int(np.argmax(squares - total**2 / len(channels)))


def _read_plain(path: Path, start: float, end: float | None) -> tuple[Array, int, float] | None:
    """(samples, channels) by libsndfile; None if it lacks the format, or the header the length."""
    with _opened(path) as file:
        if file is None:
            return None
        if not _cut_short(path, file):
            if not file.frames:
                return None
            span = _span(path, file.frames, file.samplerate, start, end)
            if span.start:
                file.seek(span.start)
            channels = _read_floats(file, span.stop - span.start)
            if len(channels) >= 0.95 * (span.stop - span.start):  # an MP3's length may be a guess
                return channels, file.samplerate, 0.0
    raise _short_error(path)


def _read_floats(file: soundfile.SoundFile, samples: int) -> Array:
    if file.subtype != "PCM_16":
        return np.asarray(file.read(samples, "float32", always_2d=True))
    # libsndfile's own conversion gives the same numbers, at a fifth of the speed.
    floats: Array = file.read(samples, "int16", always_2d=True).astype(np.float32)
    floats *= np.float32(1 / 32768)
    return floats


def _short_error(path: Path) -> AsrkitError:
    return AsrkitError(f"{path} is cut short: it holds less than it should. Copy it again.")


def _cut_short(path: Path, file: soundfile.SoundFile) -> bool:
    if file.format == "NIST":
        return _promised_samples(_sphere_header(path)) > int(file.frames)
    sizes = _SHORTFALL.findall(file.extra_info)
    lacking = any(int(held) + 1 < int(promised) < _UNKNOWN_SIZE for promised, held in sizes)
    return lacking or bool(_CUT_SHORT.search(file.extra_info))


def _sphere_header(path: Path) -> bytes:
    """Empty unless it is a NIST SPHERE file."""
    with suppress(OSError), path.open("rb") as raw:
        if (header := raw.read(1024)).startswith(b"NIST_1A"):
            return header
    return b""


def _promised_samples(sphere_header: bytes) -> int:
    count = re.search(rb"sample_count -i (\d+)", sphere_header)
    return int(count[1]) if count else 0


def _read_with_ffmpeg(path: Path, start: float, end: float | None) -> tuple[Array, int, float]:
    from asrkit.corpus.video import contents, read_sound  # imports PyAV

    header = _sphere_header(path)
    try:
        held = contents(path)
        _check_length(path, (end or held.seconds) - start)
        channels, rate, delay = read_sound(path, start, end or start + MAX_SECONDS + 1)
        samples = round(start * rate) + len(channels)
        promised = _promised_samples(header) or (0.95 * held.sound_seconds - 0.25) * rate
        if samples < (promised if end is None else min(promised, (end - _END_TOLERANCE) * rate)):
            raise _short_error(path)
    except AsrkitError as error:
        if b"shorten" not in header:
            raise
        raise AsrkitError(
            f"{path} is SPHERE compressed with Shorten, and is damaged or of a kind that FFmpeg "
            "cannot unpack. Convert it with `sph2pipe -f wav`."
        ) from error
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
    _check_length(path, end - start)
    return slice(round(start * rate), min(round(end * rate), samples))


def _check_length(path: Path | str, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise AsrkitError(f"{path} is over the limit of {MAX_SECONDS // 3600} hours. Cut it up.")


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
def _opened(path: Path) -> Iterator[soundfile.SoundFile | None]:
    """The file in libsndfile; None if it is left to FFmpeg."""
    try:
        with path.open("rb", buffering=0) as raw:
            file = None
            if path.suffix.lower() not in _FFMPEG_SUFFIXES:
                try:
                    # libsndfile closes the descriptor if it fails, even if told not to.
                    file = soundfile.SoundFile(os.dup(raw.fileno()))
                except soundfile.LibsndfileError as error:
                    if error.code == _MALFORMED:  # FFmpeg would read a part, and not say so
                        raise
            with nullcontext() if file is None else file:
                yield file
    except OSError as error:
        raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except soundfile.LibsndfileError as error:
        raise AsrkitError(
            f"cannot read {path} as audio: {error.error_string.rstrip('.')}. "
            "Convert it to WAV or FLAC, or copy it again."
        ) from error

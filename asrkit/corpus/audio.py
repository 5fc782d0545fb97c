"""Reading and writing audio files."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import headroom_gain

MAX_SECONDS = 4 * 3600
SUFFIXES = {
    *(".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".mp3", ".nist", ".oga", ".ogg"),
    *(".opus", ".rf64", ".sph", ".w64", ".wav", ".wave"),
    # Listed although libsndfile cannot read them, so that they are reported and not passed over.
    *(".aac", ".amr", ".m4a", ".webm", ".wma"),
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


def sample_rate(path: Path) -> int:
    """A file's sample rate in Hz."""
    with _opened(path) as file:
        return int(file.samplerate)


def read_audio(
    path: Path, *, channel: int | None = None, start: float = 0.0, end: float | None = None
) -> tuple[Array, int]:
    """One channel from `start` to `end` seconds, as float32 with full scale at 1, and its rate.

    Channels count from 1. The default is the loudest, since a sum can cancel to silence.
    """
    with _opened(path) as file:
        rate, seconds = file.samplerate, file.frames / file.samplerate
        for promised, held in _SHORTFALL.findall(file.extra_info):
            if int(held) + 1 < int(promised) < _UNKNOWN_SIZE:
                raise AsrkitError(
                    f"{path} is cut short: it holds {held} of the {promised} bytes that its "
                    "header promises. Copy it again."
                )
        if not file.frames:
            raise AsrkitError(f"{path} has no samples, by its header. Record or convert it again.")
        end = seconds if end is None else end
        if not start < min(end, seconds) or end > seconds + _END_TOLERANCE:
            raise AsrkitError(
                f"{path} lasts {seconds:.2f} s, so it has no segment from {start:g} to {end:g} s. "
                "Correct the times."
            )
        if end - start > MAX_SECONDS:
            raise AsrkitError(
                f"{path} is over the limit of {MAX_SECONDS // 3600} hours. Cut it up."
            )
        if channel and channel > file.channels:
            raise AsrkitError(
                f"{path} has no channel {channel}. Give --channel 1 to {file.channels}."
            )
        if start:
            file.seek(round(start * rate))
        channels = file.read(round(end * rate) - round(start * rate), "float32", always_2d=True)
    if not (len(channels) and channels.min() > -_MAX_AMPLITUDE and channels.max() < _MAX_AMPLITUDE):
        raise AsrkitError(f"{path} has NaN or infinite samples, or none. Convert it again.")
    if channel is None:
        channel = 1 + (int(channels.var(axis=0).argmax()) if channels.shape[1] > 1 else 0)
    return np.ascontiguousarray(channels[:, channel - 1]), rate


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

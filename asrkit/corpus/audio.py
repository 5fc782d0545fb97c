"""Reading and writing audio files."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from asrkit.arrays import Array
from asrkit.corpus.channels import voices
from asrkit.corpus.decoding import FFMPEG_SUFFIXES, check_finite, check_length, decode
from asrkit.corpus.decoding import MAX_SECONDS as MAX_SECONDS
from asrkit.corpus.decoding import VIDEO_SUFFIXES as VIDEO_SUFFIXES
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import headroom_gain

# Those by which a folder is searched. A file that is named is read whatever its suffix.
SUFFIXES = {
    *FFMPEG_SUFFIXES,
    *(".3ga", ".ac3", ".aif", ".aifc", ".aiff", ".ape", ".au", ".awb", ".bwf", ".caf", ".flac"),
    *(".gsm", ".m4b", ".mka", ".nist", ".oga", ".ogg", ".opus", ".rf64", ".shn"),
    *(".snd", ".sph", ".spx", ".tta", ".voc", ".w64", ".wav", ".wave", ".weba", ".wv", ".wv1"),
}
MAX_CHANNELS = 64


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
    """A recording as one channel, or as one for each talker if its channels differ in speech."""

    voices: list[Array]  # float32, with full scale at 1; of one length, and the loudest first
    rate: int  # Hz
    delay: float = 0.0  # seconds from the start of a video file to that of its sound

    @property
    def samples(self) -> Array:
        """The first voice, which is all the sound unless there are several."""
        return self.voices[0]


def read_audio(
    path: Path, *, channel: int | None = None, start: float = 0.0, end: float | None = None
) -> Sound:
    """The sound from `start` to `end` seconds; only that of `channel` (from 1), if given."""
    channels, rate, delay = decode(path, start, end)
    if channel is None:
        return Sound(voices(channels, rate), rate, delay)
    if channel > (count := channels.shape[1]):
        raise AsrkitError(f"{path} has no channel {channel}. Give --channel 1 to {count}.")
    return Sound([np.ascontiguousarray(channels[:, channel - 1])], rate, delay)


def as_sound(audio: ArrayLike, rate: int) -> Sound:
    """The sound in (samples,) or (samples, channels). Integers are brought within ±1."""
    given = np.asarray(audio)
    channels = given[:, None] if given.ndim == 1 else given
    wide = channels.ndim != 2 or not channels.size or channels.shape[1] > MAX_CHANNELS
    if wide or given.dtype.kind not in "iuf" or not 1000 <= rate <= 384_000:
        raise AsrkitError(
            f"the audio is {given.dtype} of shape {given.shape} at {rate} Hz. Give numbers of "
            "shape (samples,) or (samples, channels), at 1,000 to 384,000 Hz."
        )
    check_length("the audio", len(channels) / rate)
    samples = channels.astype(np.float32)
    # An integer type need not tell the range, and the gain does not matter.
    if given.dtype.kind != "f":
        samples /= max(1.0, float(np.abs(samples).max()))
    check_finite("the audio", samples)
    return Sound(voices(samples, rate), rate)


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

"""An encoder as plain arrays, and running it on audio of any length and rate."""

import hashlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import soxr

from asrkit.arrays import Array
from asrkit.encoder.spectrum import HOP, RATE, levelled, log_mel
from asrkit.errors import AsrkitError

FRAME_RATE = 50  # frame t is centred on t / FRAME_RATE seconds
_STRIDE = 2 * HOP
_WINDOW_FRAMES = 600  # attention takes time quadratic in this
_CONTEXT_FRAMES = 50  # heard on each side of a cut, and then dropped
_TAIL_FRAMES = 10  # of silence after the sound, since Whisper has always had some
MAX_FRAMES = _WINDOW_FRAMES + _TAIL_FRAMES + 1


@dataclass(frozen=True, eq=False)
class Encoder:
    """The first layers of a Whisper encoder. `Encoder(e.arrays, **e.settings)` rebuilds `e`.

    It can be pickled, and called from several threads at once.
    """

    arrays: Mapping[str, Array] = field(repr=False)  # as `weights.convert` makes them
    name: str  # where the weights came from, for people to read
    heads: int
    layers: tuple[int, ...]  # counted from 1; their outputs are normalised and put side by side
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))  # JSON gives a list

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (dict(self.arrays), self.name, self.heads, self.layers)

    @property
    def settings(self) -> dict[str, Any]:
        """All but the arrays, fit for JSON."""
        return {"name": self.name, "heads": self.heads, "layers": list(self.layers)}

    @property
    def dims(self) -> int:
        """The values in a frame."""
        return int(self.arrays["positions"].shape[1]) * len(self.layers)

    @cached_property
    def fingerprint(self) -> str:
        """A short name that tells this encoder from those that give other features."""
        digest = hashlib.sha256(repr((self.heads, self.layers)).encode())
        for name in sorted(self.arrays):
            digest.update(np.ascontiguousarray(self.arrays[name]).data)
        return digest.hexdigest()[:8]

    def __call__(self, audio: Array, rate: int) -> Array:
        """The features of mono audio: float32 (ceil(seconds * FRAME_RATE), dims).

        Gain and DC offset don't change them. Digital silence at either end only adds frames.
        """
        return np.concatenate(list(self.blocks(audio, rate)))

    def blocks(self, audio: Array, rate: int) -> Iterator[Array]:
        """The same frames, at most 12 seconds at a time, for callers that keep less of them."""
        if audio.ndim != 1 or not len(audio) or rate < FRAME_RATE:
            raise AsrkitError(
                f"the audio has shape {audio.shape} at {rate} Hz. Give one channel of samples."
            )
        frames = _frames_in(len(audio), rate)
        for first, start, stop, last in _windows(frames):
            piece = audio[first * rate // FRAME_RATE : _divided_up(last * rate, FRAME_RATE)]
            yield self._window(piece, rate, last - first)[start - first : stop - first]

    def run(self, mel: Array) -> Array:
        """The network alone: from Whisper's log-mel, (2 * frames, bands), to (frames, dims)."""
        from asrkit.encoder.graph import inputs_of

        with self._lock:
            session = self._session
        outputs = session.run(None, inputs_of(mel, self.arrays["positions"]))
        return np.hstack([output[0] for output in outputs])

    @cached_property
    def _session(self) -> Any:
        from asrkit.encoder.graph import start_session

        return start_session(self.arrays, self.heads, self.layers)

    def _window(self, audio: Array, rate: int, frames: int) -> Array:
        """Encode the sound between any digital silence, which gets the frame of a silent tail."""
        if not np.isfinite(audio).all():
            raise AsrkitError("the audio holds NaN or infinite samples. Repair the recording.")
        start, stop = _sounding(audio)
        sound = audio[start:stop].astype(np.float64)
        if len(sound):
            sound -= sound.mean()  # or resampling would turn an offset into two clicks
            sound = (sound / (np.abs(sound).max() or 1)).astype(np.float32)
        if rate != RATE:
            sound = soxr.resample(sound, rate, RATE)
        padded = np.zeros((_divided_up(len(sound), _STRIDE) + _TAIL_FRAMES) * _STRIDE, np.float32)
        if len(sound):
            padded[: len(sound)] = levelled(sound)
        features = self.run(log_mel(padded, len(self.arrays["conv1.weight"]) // 3))
        rows = np.arange(frames) - round(start * FRAME_RATE / rate)
        silent = len(features) - _TAIL_FRAMES // 2
        return features[np.where((rows >= 0) & (rows < silent), rows, silent)]


def _sounding(audio: Array) -> tuple[int, int]:
    """The span that is left without the runs of equal samples at both ends."""
    changes = audio[1:] != audio[:-1]
    if not changes.any():
        return 0, 0
    leading, trailing = int(changes.argmax()) + 1, int(changes[::-1].argmax()) + 1
    start, stop = (leading if leading > 1 else 0), len(audio) - (trailing if trailing > 1 else 0)
    return start, stop


def _windows(frames: int) -> Iterator[tuple[int, int, int, int]]:
    """Equal windows: where each begins, where its kept frames begin and end, and where it ends."""
    inner = frames - 2 * _CONTEXT_FRAMES
    count = max(1, _divided_up(inner, _WINDOW_FRAMES - 2 * _CONTEXT_FRAMES))
    for i in range(count):
        first, last = inner * i // count, inner * (i + 1) // count + 2 * _CONTEXT_FRAMES
        start = first + _CONTEXT_FRAMES if i else 0
        yield first, start, last - _CONTEXT_FRAMES if i < count - 1 else last, last


def _frames_in(samples: int, rate: int) -> int:
    return _divided_up(samples * FRAME_RATE, rate)


def _divided_up(a: int, b: int) -> int:
    return -(-a // b)

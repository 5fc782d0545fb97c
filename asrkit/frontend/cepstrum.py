"""From log-mel spectra to the recogniser's features."""

from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError, require_number
from asrkit.frontend.masks import NATS_PER_DB, check_spectra

_OUTER_PAUSE_FRAMES = 40  # before and after the speech together, in a recording that is not trimmed
_QUIET_SHARE = 0.1  # of the frames, whose mean stands for a pause
_LOUD_SHARE = 0.3  # of the way from that level to the speech's, above which a frame is no pause


@dataclass(frozen=True)
class Features:
    """How a log-mel spectrogram becomes features."""

    kind: str = "mfcc"  # or "fbank", which leaves out the cosine transform
    cepstra: int = 13
    lifter: int = 22
    deltas: int = 2
    remove_mean: bool = True
    band_floor: float = 0.0  # the share of each band's mean power that is added to all its cells

    def __post_init__(self) -> None:
        if self.kind not in ("mfcc", "fbank"):
            raise AsrkitError(f"there is no kind of features {self.kind!r}. Give mfcc or fbank.")
        for name, low, high in (("cepstra", 1, 10_000), ("lifter", 0, 10**9), ("deltas", 0, 3)):
            require_number(name, getattr(self, name), low, high, whole=True)
        require_number("band_floor", self.band_floor, 0, 10, whole=False)

    def __call__(self, logmel: Array) -> Array:
        """Features of shape (frames, dims), from (frames, bands)."""
        check_spectra(logmel := np.asarray(logmel))
        self.dims(logmel.shape[1])
        if self.band_floor:
            power = np.exp(logmel)
            logmel = np.log(power + self.band_floor * power.mean(axis=0))
        if self.remove_mean:
            logmel = logmel - mean_frame(logmel)
        if self.kind == "mfcc":
            logmel = logmel @ _cosine_basis(logmel.shape[1], self.cepstra, self.lifter)
        return with_deltas(logmel, self.deltas)

    def dims(self, bands: int) -> int:
        """The size of a feature vector."""
        if self.kind == "mfcc" and self.cepstra > bands:
            raise AsrkitError(f"{bands} bands give no more than {bands} cepstra. Lower --cepstra.")
        return (self.cepstra if self.kind == "mfcc" else bands) * (self.deltas + 1)

    def settings(self) -> dict[str, Any]:
        """The settings that have an effect."""
        unused = () if self.kind == "mfcc" else ("cepstra", "lifter")
        return {name: value for name, value in asdict(self).items() if name not in unused}


def mean_frame(logmel: Array) -> Array:
    """The mean, (bands,), as it would be with the usual pauses before and after the speech.

    Trimming them off would otherwise shift every feature.
    """
    level = logmel @ np.ones(logmel.shape[1], np.float32)
    order = np.argsort(level)
    quietest = order[: 1 + int(_QUIET_SHARE * len(order))]
    quiet = _total(logmel[quietest]) / len(quietest)
    low, high = quiet.sum(), level[order[int(0.95 * (len(order) - 1))]]
    loud = level >= low + _LOUD_SHARE * (high - low)
    missing = max(0, _OUTER_PAUSE_FRAMES - int(loud.argmax() + loud[::-1].argmax()))
    return np.asarray((_total(logmel) + missing * quiet) / (len(logmel) + missing))


def _total(rows: Array) -> Array:
    """The sum over the first axis, several times faster than `sum` gives it."""
    return np.asarray(np.ones(len(rows), np.float32) @ rows)


def frame_levels(features: Array, settings: dict[str, Any]) -> Array:
    """Each frame's mean band level in dB, up to a constant, from features made with `settings`."""
    bands = settings["bands"]
    is_mfcc = settings["kind"] == "mfcc"
    nats = features[:, 0] / bands**0.5 if is_mfcc else features[:, :bands].mean(axis=1)
    return np.asarray(nats / NATS_PER_DB)


@cache
def _cosine_basis(bands: int, cepstra: int, lifter: int) -> Array:
    """The orthonormal DCT-II with the lifter folded in: (bands, cepstra)."""
    import python_speech_features  # imports scipy

    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(cepstra)))
    basis /= np.linalg.norm(basis, axis=0)
    return np.asarray(python_speech_features.lifter(basis, lifter), np.float32)


def with_deltas(static: Array, order: int) -> Array:
    """Append slopes fitted over five frames, then their slopes: (frames, dims * (order + 1))."""
    parts = [static]
    for _ in range(order):
        last = parts[-1]
        padded = np.concatenate([last[:1], last[:1], last, last[-1:], last[-1:]])
        parts.append((padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10)
    return np.concatenate(parts, axis=1)

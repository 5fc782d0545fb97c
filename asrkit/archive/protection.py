"""Which files an output may not replace."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError

NO_FILES = np.zeros(0, "i8")
STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1  # descriptors


def file_keys(files: Iterable[Path | int]) -> Array:
    """A number for each regular file, given by path or descriptor, in order and without repeats.

    It follows the file through renames and links, and changes with its contents.
    """
    return np.unique(np.fromiter(filter(None, map(_key, files)), "i8"))


def _key(file: Path | int) -> int:
    with suppress(OSError, ValueError):
        if stat.S_ISREG((found := os.stat(file)).st_mode):  # noqa: PTH116
            identity = b"%d %d %d" % (found.st_ino, found.st_size, found.st_mtime_ns)
            return int.from_bytes(hashlib.blake2b(identity, digest_size=8).digest()) >> 1
    return 0


def refuse_source(output: Path | None, made_from: Array) -> None:
    """Refuse an output that is one of the files that it is made from. None is standard output."""
    if (key := _key(output or _STANDARD_OUTPUT)) and key in made_from:
        raise AsrkitError(
            f"{output or 'standard output'} is both input and output, here or earlier in the "
            "chain. Give the output another name."
        )


def refuse_precious(output: Path, *, is_recording: bool = False) -> None:
    """Refuse to replace a read-only file, or a recording with something that isn't one."""
    if not output.is_file():
        return
    # The mode counts too, since root may write to anything.
    if not (output.stat().st_mode & 0o222 and os.access(output, os.W_OK)):
        raise AsrkitError(f"{output} is read-only. Give the output another name.")
    if not is_recording and output.stat().st_size and _holds_recording(output):
        raise AsrkitError(
            f"{output} is a recording, and the output is not. Give -o another name, or remove "
            "the file first."
        )


def _holds_recording(path: Path) -> bool:
    if not os.access(path, os.R_OK) or h5py.is_hdf5(path):
        return False
    import soundfile

    from asrkit.corpus.audio import SUFFIXES

    if path.suffix.lower() in SUFFIXES:
        return True
    with suppress(soundfile.SoundFileError), path.open("rb") as file:
        return bool(soundfile.info(file))
    return False

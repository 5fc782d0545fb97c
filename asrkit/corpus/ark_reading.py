"""Reading matrices and WAV files out of Kaldi arks.

kaldiio's own loaders run any command that a path spells and unpickle what an ark holds. So the
files are opened here, and only its decoder of binary matrices is called.
"""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.text import as_id

_KEY = re.compile(rb"\s*(\S+)[ \t]")
_MAX_KEY_BYTES = 4096
_SPARE_ROWS = 3  # that a range may run past a matrix, as in Kaldi, since times are rounded
# For each kind of matrix: the layout of its header up to the shape, and its bytes for each cell.
_MATRICES = {
    b"\0BFM ": ("<6xixi", 4),
    b"\0BDM ": ("<6xixi", 8),
    b"\0BCM ": ("<13xii", 1),
    b"\0BCM2": ("<14xii", 2),
    b"\0BCM3": ("<14xii", 1),
}


def ark_offsets(path: Path, encoding: str) -> dict[str, int]:
    """Where each utterance's matrix or WAV file starts, in bytes."""
    offsets: dict[str, int] = {}
    with _opened(path, 0) as file:
        while (head := file.read(_MAX_KEY_BYTES)).strip():
            if not (match := _KEY.match(head)):
                raise ValueError("an id is missing")
            if (
                key := as_id(match[1].decode(encoding if "a".encode(encoding) == b"a" else "utf-8"))
            ) in offsets:
                raise AsrkitError(f"{path}: id {key} appears twice. Keep one.")
            offsets[key] = file.seek(match.end() - len(head), io.SEEK_CUR)
            if (size := _binary_size(file)) is None:
                _text_matrix(file)
            else:
                file.seek(size, io.SEEK_CUR)
    return offsets


def holds_matrix(path: Path, offset: int) -> bool:
    """Whether a matrix starts there, rather than a recording."""
    if path.is_fifo():  # opening it would use it up
        return False
    with _opened(path, offset) as file:
        head = file.read(16)
    return head.startswith(b"\0B") or head.lstrip().startswith(b"[")


def read_matrix(path: Path, offset: int, part: tuple[slice, ...] = ()) -> Array:
    """A binary, compressed or text matrix as float32 (rows, columns), or `part` of one."""
    from kaldiio.matio import read_matrix_or_vector

    if not holds_matrix(path, offset):
        raise AsrkitError(
            f"{path} has no matrix at byte {offset}. Write the ark and its list anew."
        )
    with _opened(path, offset) as file, np.errstate(all="ignore"):
        matrix = _text_matrix(file) if _binary_size(file) is None else read_matrix_or_vector(file)
        whole = np.asarray(matrix, np.float32)
    axes = zip(part, whole.shape, (_SPARE_ROWS, 0), ("rows", "columns"), strict=False)
    for span, size, spare, name in axes:
        if span.stop is not None and span.stop > size + spare:
            raise AsrkitError(
                f"{path}:{offset} has {size} {name}, and its list asks for {span.start} to "
                f"{span.stop - 1}. Correct the range."
            )
    return whole[part]


def read_wav_bytes(path: Path, offset: int) -> bytes:
    """The WAV file that starts there."""
    with _opened(path, offset) as file:
        data = file.read(_binary_size(file) or 0)
    if not data.startswith(b"RIFF"):
        raise AsrkitError(
            f"{path} has no WAV file at byte {offset}. Write the ark and its list anew."
        )
    return data


def _binary_size(file: IO[bytes]) -> int | None:
    """The bytes in the object that comes next, once they are all there; None if it is text."""
    start, head = file.tell(), file.read(32)
    size = None
    if head.startswith(b"RIFF"):
        size = 8 + int.from_bytes(head[4:8], "little")
    elif head[:5] in _MATRICES:
        layout, cell = _MATRICES[head[:5]]
        rows, columns = struct.unpack_from(layout, head)
        if min(rows, columns) < 0:
            raise ValueError("a matrix has a negative size")
        percentiles = 8 * columns * head.startswith(b"\0BCM ")
        size = struct.calcsize(layout) + percentiles + rows * columns * cell
    elif not head.lstrip().startswith(b"["):
        raise ValueError(f"there is no matrix or WAV file at byte {start}")
    if size and start + size > file.seek(0, io.SEEK_END):
        raise ValueError("it is cut short")
    file.seek(start)
    return size


def _text_matrix(file: IO[bytes]) -> Array:
    """kaldiio would take a matrix for integers if its first number has no point."""
    rows = []
    while line := file.readline():
        if numbers := line.strip().strip(b"[]").split():
            rows.append([float(number) for number in numbers])
        if line.rstrip().endswith(b"]"):
            if len(set(map(len, rows))) > 1:
                raise ValueError("the rows of a matrix differ in length")
            return np.array(rows, ndmin=2)
    raise ValueError("it is cut short")


@contextmanager
def _opened(path: Path, offset: int) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            yield file
    except OSError as error:
        raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, AssertionError, struct.error) as error:  # kaldiio checks by asserting
        cause = str(error) if type(error) is ValueError else "it is damaged"
        raise AsrkitError(
            f"cannot read {path} as a Kaldi ark: {cause}. Write it anew with `copy-feats` or "
            "`wav-copy`."
        ) from error

"""`asrkit import` of Kaldi feature matrices."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from asrkit.archive.frontend import FrontEnd
from asrkit.archive.schema import Stream
from asrkit.arrays import Array, content_key
from asrkit.corpus.ark_reading import holds_matrix, read_matrix
from asrkit.corpus.audio import MAX_SECONDS
from asrkit.corpus.entry import Entry
from asrkit.corpus.loading import origin, utterance_of
from asrkit.errors import AsrkitError
from asrkit.scratch import DiskDict
from asrkit.utterance import Batch

FRAME_SHIFT = 10.0  # ms


def are_features(entries: Iterable[Entry]) -> bool:
    """Whether the first entry that can be read is a matrix."""
    for entry in entries:
        if entry.path:
            with suppress(AsrkitError):  # reported in its turn
                return holds_matrix(entry.path, entry.offset or 0)
    return False


def feature_reader(
    entries: DiskDict[Entry], frame_shift: float
) -> tuple[dict[str, Stream], Callable[[list[Entry]], Batch]]:
    """The stream of the matrices, and a function that reads some. `frame_shift` is in ms."""
    dims = _first_width(entries.values())
    analysis = {"kind": "kaldi", "dims": dims, "frame_shift": frame_shift}
    stream = Stream(1000 / frame_shift, FrontEnd(analysis), (dims,))

    def read(part: list[Entry]) -> Batch:
        batch = list(map(utterance_of, part))
        for entry, utterance in zip(part, batch, strict=True):
            try:
                matrix = _matrix(entry)
                if matrix.shape[1] != dims:
                    raise AsrkitError(
                        f"{origin(entry)} has {matrix.shape[1]} columns, and the matrices before "
                        f"it have {dims}. Compute them all alike."
                    )
                if (seconds := len(matrix) / stream.rate) > MAX_SECONDS:
                    raise AsrkitError(f"it is over {MAX_SECONDS // 3600} hours long. Cut it up.")
                utterance.streams["features"], utterance.seconds = matrix, seconds
                utterance.recording = content_key(matrix)
            except AsrkitError as error:
                utterance.fail(str(error))
        return batch

    return {"features": stream}, read


def _first_width(entries: Iterable[Entry]) -> int:
    for entry in entries:
        with suppress(AsrkitError):  # reported in its turn
            return int(_matrix(entry).shape[1])
    return 1


def _matrix(entry: Entry) -> Array:
    if not entry.path:
        raise AsrkitError(entry.problem or "a command gives its features. Write them to an ark.")
    matrix = read_matrix(entry.path, entry.offset or 0, entry.part)
    if not (matrix.size and np.isfinite(matrix).all()):
        raise AsrkitError(f"{origin(entry)} is empty, or has NaN or infinity. Compute it again.")
    return matrix

"""What `decode` and `align` share: the model's checks, and paths as tables of times."""

from pathlib import Path

import numpy as np

from asrkit.archive.frontend import check_front_end
from asrkit.archive.reader import Archive
from asrkit.archive.schema import SEGMENTS, Stream
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.hmm.model import Model
from asrkit.hmm.paths import Segment


def features_for(
    archive: Archive, trained: Trained[Model], model_path: Path, *, allow_mismatch: bool
) -> Stream:
    """The archive's features, once it is sure that the model was trained on their like."""
    stream = archive.schema.streams[archive.require("features")]
    check_front_end(
        stream.front_end,
        archive.name,
        trained.front_end,
        str(model_path),
        allow_mismatch=allow_mismatch,
    )
    return stream


def segment_stream(features: Stream, content: str) -> Stream:
    """A table of the times of words, phones or states."""
    return Stream(0, features.front_end, dtype=SEGMENTS, content=content)


def segment_table(segments: list[Segment], features: Stream) -> Array:
    """Segments with their frames turned into seconds."""
    offset, rate = features.start, features.rate
    rows = [(label, offset + start / rate, offset + stop / rate) for label, start, stop in segments]
    return np.array(rows, SEGMENTS)

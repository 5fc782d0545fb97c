"""What `decode` and `align` share: the model's checks, and paths as tables of times."""

from pathlib import Path
from typing import Any

import numpy as np

from asrkit.archive.frontend import check_front_end
from asrkit.archive.reader import Archive
from asrkit.archive.schema import SEGMENTS, SENTENCES, Stream
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.hmm.model import Model
from asrkit.hmm.network import Network
from asrkit.hmm.paths import Segment
from asrkit.hmm.recognition import Decoder
from asrkit.hmm.trellis import Sentence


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


def make_decoder(model: Model, path: Path, network: Network | None, **settings: Any) -> Decoder:
    """A decoder whose complaints name the model's file."""
    try:
        return Decoder(model, network, **settings)
    except AsrkitError as error:
        raise AsrkitError(f"{path}: {error}") from error


def hypothesis_streams(features: Stream, content: str) -> dict[str, Stream]:
    """The best sentence's times, and the list of the best sentences."""
    nbest = Stream(0, features.front_end, dtype=SENTENCES, content=content)
    return {"words": segment_stream(features, content), "nbest": nbest}


def sentence_table(scores: dict[Sentence, float]) -> Array:
    """Sentences with their scores, in the order given."""
    return np.array([(" ".join(words), score) for words, score in scores.items()], SENTENCES)


def segment_stream(features: Stream, content: str) -> Stream:
    """A table of the times of words, phones or states."""
    return Stream(0, features.front_end, dtype=SEGMENTS, content=content)


def segment_table(segments: list[Segment], features: Stream) -> Array:
    """Segments with their frames turned into seconds."""
    offset, rate = features.start, features.rate
    rows = [(label, offset + start / rate, offset + stop / rate) for label, start, stop in segments]
    return np.array(rows, SEGMENTS)

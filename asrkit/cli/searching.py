"""What the commands that search share: checks, networks, and paths as tables of times."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np

from asrkit.archive.frontend import check_front_end
from asrkit.archive.reader import Archive
from asrkit.archive.schema import SEGMENTS, SENTENCES, WORDS, Stream
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.messages import counted, note
from asrkit.errors import AsrkitError, some_of
from asrkit.hmm.arpa import ngram_network, read_arpa
from asrkit.hmm.grammar import read_grammar
from asrkit.hmm.model import Model
from asrkit.hmm.network import Network
from asrkit.hmm.paths import Segment, StatePath
from asrkit.hmm.recognition import Decoder
from asrkit.hmm.trellis import Sentence

Command = TypeVar("Command", bound=Callable[..., Any])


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


def network_options(function: Command) -> Command:
    """Add --grammar and --lm, for `read_network`."""
    lm = click.option(
        "--lm", type=options.PATH, help="An ARPA n-gram model, in place of a grammar."
    )
    return options.grammar(lm(function))


def read_network(model: Model, grammar: Path | None, lm: Path | None) -> Network | None:
    """What may be said; None for the model's own loop."""
    if grammar and lm:
        raise AsrkitError("only one can say what may be said. Give --grammar or --lm, not both.")
    if lm is None:
        return read_grammar(grammar) if grammar else None
    ngrams = read_arpa(lm)
    network = ngram_network(ngrams, model.lexicon)
    if not network.words:
        raise AsrkitError(f"no word of {lm} is in the model's lexicon. Give one that suits it.")
    if unknown := [word for word in ngrams.words if word not in model.lexicon]:
        listed = f"{counted(len(unknown), 'word')} of {lm}"
        note(f"left out {listed} that the model's lexicon lacks: {some_of(unknown)}")
    return network


def make_decoder(model: Model, path: Path, network: Network | None, **settings: Any) -> Decoder:
    """A decoder whose complaints name the model's file."""
    try:
        return Decoder(model, network, **settings)
    except AsrkitError as error:
        raise AsrkitError(f"{path}: {error}") from error


def hypothesis_streams(features: Stream, content: str) -> dict[str, Stream]:
    """The best sentence's times, and the list of the best sentences."""
    nbest = Stream(0, features.front_end, dtype=SENTENCES, content=content)
    return {"words": replace(nbest, dtype=WORDS), "nbest": nbest}


def word_table(path: StatePath, features: Stream, confidences: list[float]) -> Array:
    """A path's words with their times and confidences."""
    timed = zip(segment_table(path.words(), features).tolist(), confidences, strict=True)
    return np.array([(*row, confidence) for row, confidence in timed], WORDS)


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

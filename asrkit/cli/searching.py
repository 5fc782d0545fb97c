"""What the commands that search share: their options, and the model's checks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from asrkit.acoustic.model import Model
from asrkit.archive.container import Provenance
from asrkit.archive.frontend import check_front_end
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Trained
from asrkit.cli import options
from asrkit.cli.messages import counted, note
from asrkit.cli.options import Number
from asrkit.errors import AsrkitError, some_of
from asrkit.language.arpa import ngram_network, read_arpa
from asrkit.language.grammar import read_grammar
from asrkit.language.word_graph import WordGraph
from asrkit.search.recognition import BEAM, PRUNED_NODES, Decoder

Command = TypeVar("Command", bound=Callable[..., Any])

_DECODING_OPTIONS = [
    click.option("--phones", is_flag=True, help="Recognise phones, with the model's bigram."),
    click.option(
        "--word-penalty",
        "penalty",
        type=Number(-1e6, 1e6),
        help="The cost of each word, or phone, in nats.  [default: the model's]",
    ),
    click.option(
        "--lm-weight",
        type=Number(0, 1e6),
        help="The weight of the grammar's or n-grams' log probabilities.  [default: the model's]",
    ),
    click.option(
        "--transition-weight",
        type=Number(0, 1e3),
        help="The weight of the states' log transition probabilities.  [default: the model's]",
    ),
    click.option(
        "--beam",
        default=BEAM,
        type=Number(1, 1e9),
        help=f"Drop paths this many nats behind the best, in graphs over {PRUNED_NODES:,} states.",
    ),
    click.option(
        "--adapt",
        type=click.IntRange(0, 10),
        help="Rounds of unsupervised fMLLR for each speaker and condition.  "
        "[default: 2 for a model trained with --sat, else 0]",
    ),
    options.reject,
]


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


def decoding_options(function: Command) -> Command:
    """Add those, and the other options that decide what `decode` answers."""
    for option in reversed(_DECODING_OPTIONS):
        option(function)
    return network_options(function)


def read_network(
    model: Model, grammar: Path | None, lm: Path | None, *, phones: bool | None = False
) -> tuple[WordGraph | None, Provenance | None]:
    """What may be said, or None for the model's own loop; and what an n-gram model has seen."""
    if phones and (grammar or lm):
        raise AsrkitError("--phones uses the model's own bigram. Leave out --grammar and --lm.")
    if grammar and lm:
        raise AsrkitError("only one can say what may be said. Give --grammar or --lm, not both.")
    if lm is None:
        return read_grammar(grammar) if grammar else None, None
    ngrams = read_arpa(lm)
    network = ngram_network(ngrams, model.lexicon)
    if not network.words:
        raise AsrkitError(
            f"no word of {lm} is in the model's lexicon. Give one that suits it; for Chinese or "
            "Japanese, see `train-lm --characters`."
        )
    if unknown := [word for word in ngrams.words if word not in model.lexicon]:
        listed = f"{counted(len(unknown), 'word')} of {lm}"
        note(f"left out {listed} that the model's lexicon lacks: {some_of(unknown)}")
    return network, Provenance(trained_on=ngrams.trained_on)


def make_decoder(model: Model, path: Path, network: WordGraph | None, **settings: Any) -> Decoder:
    """A decoder whose complaints name the model's file."""
    try:
        return Decoder(model, network, **settings)
    except AsrkitError as error:
        raise AsrkitError(f"{path}: {error}") from error

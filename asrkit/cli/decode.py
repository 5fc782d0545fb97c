"""`asrkit decode`."""

from pathlib import Path

import click

from asrkit.archive.models import load_model
from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, note
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.searching import (
    features_for,
    hypothesis_streams,
    make_decoder,
    segment_table,
    sentence_table,
)
from asrkit.errors import AsrkitError
from asrkit.hmm.grammar import read_grammar
from asrkit.utterance import Batch, Utterance, for_each, usable


@click.command()
@options.archive_input
@options.model
@options.grammar
@click.option("--nbest", default=1, type=click.IntRange(1, 1000), help="Sentences to list.")
@click.option("--phones", is_flag=True, help="Recognise phones, with the model's bigram.")
@click.option(
    "--word-penalty",
    type=Number(-1e6, 1e6),
    help="The cost of each word, or phone, in nats.  [default: the model's]",
)
@click.option(
    "--lm-weight",
    type=Number(0, 1e6),
    help="The weight of the grammar's or bigram's log probabilities.  [default: the model's]",
)
@click.option(
    "--transition-weight",
    type=Number(0, 1e3),
    help="The weight of the states' log transition probabilities.  [default: the model's]",
)
@options.allow_mismatch
@options.stage()
def command(
    run: Run,
    source: Path | None,
    model_path: Path,
    grammar: Path | None,
    nbest: int,
    phones: bool,
    word_penalty: float | None,
    allow_mismatch: bool,
    **weights: float | None,
) -> None:
    """Recognise words and their times. By default any training word may follow any other.

    \b
    Example:
      asrkit decode test.mfcc.h5 --model am.h5 -o test.hyp.h5
    """
    if phones and grammar:
        raise AsrkitError("a grammar is made of words. Give --phones or --grammar, not both.")
    announce_compilation()
    trained = load_model(model_path)
    network = read_grammar(grammar) if grammar else None
    decoder = make_decoder(
        trained.content, model_path, network, phones=phones, penalty=word_penalty, **weights
    )

    with open_archive(source) as archive:
        features = features_for(archive, trained, model_path, allow_mismatch=allow_mismatch)

        def step(utterance: Utterance) -> None:
            frames = utterance.streams["features"]
            if path := decoder.decode(frames):
                words = path.words()
                best = {tuple(word.label for word in words): path.score}
                if nbest > 1:  # the path's own sentence stays first, should another tie with it
                    best |= decoder.trellis(frames).best(nbest)
                utterance.streams["words"] = segment_table(words, features)
                utterance.streams["nbest"] = sentence_table(best)[:nbest]

        run.transform(
            archive,
            lambda batch: for_each(batch, step),
            reads=["features"],
            writes=hypothesis_streams(features, "phone" if phones else "word"),
            inputs={"model": trained.provenance},
            check=_name_the_unexplained,
        )


def _name_the_unexplained(batch: Batch) -> None:
    for utterance in usable(batch):
        if "words" not in utterance.streams:
            note(f"utterance {utterance.id} is too short for any sentence; it counts as errors")

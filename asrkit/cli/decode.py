"""`asrkit decode`."""

from pathlib import Path

import click

from asrkit.archive.models import load_model
from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.adapting import Adaptations
from asrkit.cli.messages import announce_compilation, note
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.searching import (
    features_for,
    hypothesis_streams,
    make_decoder,
    network_options,
    read_network,
    sentence_table,
    word_table,
)
from asrkit.errors import AsrkitError
from asrkit.hmm.recognition import BEAM, PRUNED_NODES
from asrkit.utterance import Batch, Utterance, for_each, usable


@click.command()
@options.archive_input
@options.model
@network_options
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
    help="The weight of the grammar's or n-grams' log probabilities.  [default: the model's]",
)
@click.option(
    "--transition-weight",
    type=Number(0, 1e3),
    help="The weight of the states' log transition probabilities.  [default: the model's]",
)
@click.option(
    "--beam",
    default=BEAM,
    type=Number(1, 1e9),
    help=f"Drop paths this many nats behind the best, in a graph of over {PRUNED_NODES:,} states.",
)
@click.option(
    "--adapt",
    type=click.IntRange(0, 10),
    help="Rounds of unsupervised fMLLR for each speaker and condition.  "
    "[default: 2 for a model trained with --sat, else 0]",
)
@options.allow_mismatch
@options.stage()
def command(
    run: Run,
    source: Path | None,
    model_path: Path,
    grammar: Path | None,
    lm: Path | None,
    adapt: int | None,
    nbest: int,
    phones: bool,
    word_penalty: float | None,
    allow_mismatch: bool,
    **weights: float | None,
) -> None:
    """Recognise words, with their times and confidences.

    By default any training word may follow any other.

    \b
    Example:
      asrkit decode test.mfcc.h5 --model am.h5 -o test.hyp.h5
    """
    if phones and (grammar or lm):
        raise AsrkitError("--phones uses the model's own bigram. Leave out --grammar and --lm.")
    announce_compilation()
    trained = load_model(model_path)
    network = read_network(trained.content, grammar, lm)
    decoder = make_decoder(
        trained.content, model_path, network, phones=phones, penalty=word_penalty, **weights
    )

    with open_archive(source) as archive:
        features = features_for(archive, trained, model_path, allow_mismatch=allow_mismatch)
        adaptations = Adaptations(run, archive, decoder, adapt)

        def step(utterance: Utterance) -> None:
            frames, adaptation = utterance.streams["features"], adaptations.of(utterance)
            if path := decoder.decode(frames, adaptation):
                words = word_table(path, features, path.confidences())
                best = {tuple(words["label"]): path.score}
                if nbest > 1:  # the path's own sentence stays first, should another tie with it
                    best |= decoder.trellis(frames, None, adaptation).best(nbest)
                utterance.streams["words"] = words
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

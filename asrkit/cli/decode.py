"""`asrkit decode`."""

from pathlib import Path
from typing import Any

import click

from asrkit.archive.models import load_model
from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.adapting import Adaptations
from asrkit.cli.messages import announce_compilation, note
from asrkit.cli.runner import Run
from asrkit.cli.searching import (
    decoding_options,
    features_for,
    make_decoder,
    read_network,
)
from asrkit.stages.decoding import Recogniser
from asrkit.stages.tables import hypothesis_streams
from asrkit.utterance import Batch, for_each, usable


@click.command()
@options.archive_input
@options.model
@decoding_options
@click.option("--nbest", default=1, type=click.IntRange(1, 1000), help="Sentences to list.")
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
    reject: bool,
    allow_mismatch: bool,
    **settings: Any,
) -> None:
    """Recognise words, with their times and confidences.

    By default any training word may follow any other.

    \b
    Example:
      asrkit decode test.mfcc.h5 --model am.h5 -o test.hyp.h5
    """
    announce_compilation()
    trained, phones = load_model(model_path), settings["phones"]
    network, seen = read_network(trained.content, grammar, lm, phones=phones)
    decoder = make_decoder(trained.content, model_path, network, **settings)

    with open_archive(source) as archive:
        features = features_for(archive, trained, model_path, allow_mismatch=allow_mismatch)
        recognise = Recogniser(decoder, features, nbest, adapt, reject)
        adaptations = Adaptations(run, archive, recognise)
        run.transform(
            archive,
            lambda batch: for_each(batch, lambda u: recognise(u, adaptations.of(u))),
            reads=["features"],
            writes=hypothesis_streams(
                features, "phone" if phones or trained.content.lexicon.of_phones else "word"
            ),
            measures=["command_score"] * (recognise.threshold is not None),
            inputs={"model": trained.provenance} | ({"lm": seen} if seen else {}),
            check=_name_the_unexplained,
        )


def _name_the_unexplained(batch: Batch) -> None:
    for utterance in usable(batch):
        if "words" not in utterance.streams:
            note(f"utterance {utterance.id} is too short for any sentence; it counts as errors")

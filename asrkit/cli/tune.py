"""`asrkit tune`."""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from asrkit.archive.models import load_model, save_model
from asrkit.archive.reader import open_archive
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.adapting import Adaptations
from asrkit.cli.messages import announce_compilation
from asrkit.cli.runner import Run
from asrkit.cli.searching import features_for, make_decoder, network_options, read_network
from asrkit.cli.transcripts import Transcripts
from asrkit.evaluation.scoring import count_errors
from asrkit.hmm.tuning import Grid
from asrkit.text import word_key
from asrkit.utterance import Batch, Utterance, for_each


@click.command()
@options.archive_input
@options.model
@network_options
@options.allow_mismatch
@options.stage(keep=False)
def command(
    run: Run,
    source: Path | None,
    model_path: Path,
    grammar: Path | None,
    lm: Path | None,
    allow_mismatch: bool,
) -> None:
    """Find the best word penalty and language-model weight, and write the model with them.

    IN holds the features of transcribed development speech, which the model was not trained on
    and will not be tested on. Give --grammar or --lm as you will to `decode`.

    \b
    Example:
      asrkit tune dev.mfcc.h5 --model am.h5 --lm lm.arpa -o tuned.h5
    """
    announce_compilation()
    trained = load_model(model_path)
    model = trained.content
    network = read_network(model, grammar, lm)
    decoder = make_decoder(model, model_path, network)
    grid = Grid(decoder, network)
    transcripts = Transcripts(model.lexicon, "", "")

    with open_archive(source) as archive:
        features_for(archive, trained, model_path, allow_mismatch=allow_mismatch)
        adaptations = Adaptations(run, archive, decoder, None)

        def work(rows: range) -> tuple[Batch, Array]:
            errors = np.zeros(grid.shape)

            def step(utterance: Utterance) -> None:
                reference = transcripts.keys(utterance)
                sentences = grid.decode(utterance.streams["features"], adaptations.of(utterance))
                wrong = [sum(count_errors(reference, list(map(word_key, s)))) for s in sentences]
                errors[:] += np.reshape(wrong, grid.shape)

            return for_each(archive.read(rows, needs=["features"]), step), errors

        total = np.zeros(grid.shape)
        with run.map(work, archive.batches(), len(archive)) as results:
            for batch, errors in results:
                run.settle(batch)
                total += errors
        run.require_some()
    penalty, weight, before, after = grid.best(total)
    model = replace(model, decoding=model.decoding.tuned(decoder.task, penalty, weight))
    provenance = run.provenance(trained.provenance, development=archive.provenance)
    save_model(run.output, replace(trained, content=model, provenance=provenance))
    run.finish(provenance, f"penalty {penalty:g}, weight {weight:g}: {after} errors, from {before}")

"""`asrkit tune`."""

import math
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from asrkit.archive.models import load_model, save_model
from asrkit.archive.reader import Archive, open_archive
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.adapting import Adaptations
from asrkit.cli.messages import announce_compilation, note
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.searching import features_for, make_decoder, network_options, read_network
from asrkit.cli.transcripts import Transcripts
from asrkit.errors import AsrkitError
from asrkit.evaluation.scoring import count_errors
from asrkit.search.rejection import NO_WORDS
from asrkit.search.tuning import Grid
from asrkit.stages.decoding import Recogniser
from asrkit.text import phone_word, word_key
from asrkit.utterance import Batch, Utterance, for_each, with_only


@click.command()
@options.archive_input
@options.model
@network_options
@click.option(
    "--reject",
    type=Number(0, 100, max_open=True),
    metavar="PERCENT",
    help="Also set the threshold under which `decode` gives no words, so that this share of the "
    "development commands is rejected.",
)
@options.allow_mismatch
@options.stage(keep=False)
def command(
    run: Run,
    source: Path | None,
    model_path: Path,
    grammar: Path | None,
    lm: Path | None,
    reject: float | None,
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
    network, _ = read_network(model, grammar, lm)
    decoder = make_decoder(model, model_path, network)
    grid = Grid(decoder)
    transcripts = Transcripts(model.lexicon, "", "")
    key = phone_word if transcripts.are_phones else word_key

    with open_archive(source) as archive:
        features = features_for(archive, trained, model_path, allow_mismatch=allow_mismatch)
        if any(u.recording in trained.provenance.trained_on for u in archive.utterances()):
            note(
                f"{model_path} has seen some of {archive.name}, so the settings may not carry over"
            )
        adaptations = Adaptations(run, archive, Recogniser(decoder, features))

        def work(rows: range) -> tuple[Batch, Array]:
            errors = np.zeros(grid.shape)

            def step(utterance: Utterance) -> None:
                reference = transcripts.keys(utterance)
                sentences = grid.decode(utterance.streams["features"], adaptations.of(utterance))
                wrong = [sum(count_errors(reference, list(map(key, s)))) for s in sentences]
                errors[:] += np.reshape(wrong, grid.shape)

            return with_only(for_each(archive.read(rows, needs=["features"]), step)), errors

        total = np.zeros(grid.shape)
        with run.map(work, archive.batches(), len(archive)) as results:
            for batch, errors in results:
                run.settle(batch)
                total += errors
        run.require_some()
        penalty, weight, before, after = grid.best(total)
        decoding = model.decoding.tuned(decoder.task, penalty, weight)
        detail = f"penalty {penalty:g}, weight {weight:g}: {after} errors, from {before}"
        if reject is not None:
            accepting = replace(model, decoding=replace(decoding, rejection_threshold=-math.inf))
            recognise = Recogniser(make_decoder(accepting, model_path, network), features)
            threshold = _threshold(run, archive, recognise, adaptations, reject)
            decoding = replace(decoding, rejection_threshold=threshold)
            detail += f"; rejection under {threshold:.2f}"
        provenance = run.learned(archive, trained.provenance, development=archive.provenance)
    model = replace(model, decoding=decoding)
    save_model(run.output, replace(trained, content=model, provenance=provenance))
    run.finish(provenance, detail)


def _threshold(
    run: Run, archive: Archive, recognise: Recogniser, adaptations: Adaptations, percent: float
) -> float:
    """The score that so many per cent of the utterances with a transcript fall under."""

    def work(rows: range) -> list[float]:
        batch = [u for u in archive.read(rows, needs=["features"]) if u.text]
        for_each(batch, lambda u: recognise(u, adaptations.of(u)))
        return [u.measures.get("command_score", NO_WORDS) for u in batch if "words" in u.streams]

    with run.map(work, archive.batches(), len(archive)) as results:
        scores = [score for part in results for score in part if score > NO_WORDS]
    if not scores:
        raise AsrkitError(f"no command was recognised in {archive.name}. Give one that has some.")
    return float(np.percentile(scores, percent))

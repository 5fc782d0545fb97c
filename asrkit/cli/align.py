"""`asrkit align`."""

from pathlib import Path

import click

from asrkit.archive.models import load_model
from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation
from asrkit.cli.runner import Run
from asrkit.cli.searching import features_for
from asrkit.cli.transcripts import Transcripts
from asrkit.search.paths import StatePath
from asrkit.search.recognition import Aligner
from asrkit.stages.tables import segment_stream, segment_table
from asrkit.utterance import Utterance, for_each

_LEVELS = {"word": StatePath.words, "phone": StatePath.phones, "state": StatePath.state_runs}


@click.command()
@options.archive_input
@options.model
@options.allow_mismatch
@options.stage()
def command(run: Run, source: Path | None, model_path: Path, allow_mismatch: bool) -> None:
    """Find when each word, phone and state of the transcript was said.

    \b
    Example:
      asrkit align test.mfcc.h5 --model am.h5 | asrkit export --format ctm --level phone
    """
    announce_compilation()
    trained = load_model(model_path)
    model = trained.content
    with open_archive(source) as archive:
        features = features_for(archive, trained, model_path, allow_mismatch=allow_mismatch)
        remedy = "Correct the text, or train again with them."
        transcripts = Transcripts(model.lexicon, f"the lexicon of {model_path}", remedy)
        words = transcripts.vocabulary(archive, skip_bad=run.skip_bad)
        aligner = Aligner(model, words or model.vocabulary)

        def step(utterance: Utterance) -> None:
            path = aligner.align(utterance.streams["features"], transcripts.words(utterance))
            for level, segments in _LEVELS.items():
                utterance.streams[f"aligned_{level}s"] = segment_table(segments(path), features)

        run.transform(
            archive,
            lambda batch: for_each(batch, step),
            reads=["features"],
            writes={f"aligned_{level}s": segment_stream(features, level) for level in _LEVELS},
            inputs={"model": trained.provenance},
        )

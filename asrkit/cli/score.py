"""`asrkit score`."""

import json
from pathlib import Path
from typing import Any

import click

from asrkit.archive.container import Provenance
from asrkit.archive.files import atomic_output
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.cli.scoring import score_systems, scoring_options
from asrkit.evaluation.tables import score_report


@click.command()
@options.archive_inputs
@scoring_options
@click.option("--accuracy", is_flag=True, help="Tabulate accuracy, 100 - WER, by noise and SNR.")
@click.option("--json", "as_json", is_flag=True, help="Write an object, or a list for several.")
@options.stage(skip_bad=False, keep=False, text=True)
def command(
    run: Run, sources: tuple[Path | None, ...], accuracy: bool, as_json: bool, **rules: Any
) -> None:
    """Count errors by noise and SNR, and compare each system with the first.

    Each IN is an archive of hypotheses or, with --ref, a text file of lines of ID WORD ...
    An utterance that was skipped, or has no hypothesis, loses all its words. Intervals are 95 %,
    from resampling the source utterances.

    \b
    Examples:
      asrkit score baseline.hyp.h5 best.hyp.h5
      asrkit score hyp.txt --ref text
    """
    summaries = [system.summary for system in score_systems(run, sources, **rules)]
    if as_json:
        text = json.dumps(summaries if len(sources) > 1 else summaries[0], indent=2)
    else:
        text = score_report(summaries, "accuracy" if accuracy else "wer")
    with atomic_output(run.output) as file:
        file.write(f"{text}\n".encode())
    run.finish(Provenance(synthetic=all(summary["synthetic"] for summary in summaries)))

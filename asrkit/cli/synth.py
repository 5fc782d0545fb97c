"""`asrkit synth`."""

import click
import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.schema import Schema, Stream, audio_stream
from asrkit.arrays import content_key
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.corpus.synth import lexicon_text, synthesize
from asrkit.corpus.synth_mouth import FRAME_RATE, SHAPE
from asrkit.utterance import Batch

_BATCH = 32


def _print_lexicon(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(lexicon_text(), nl=False)
        context.exit()


@click.command()
@click.option("--voices", default=8, type=click.IntRange(1, 10_000), help="Number of voices.")
@click.option(
    "--utterances", default=20, type=click.IntRange(1, 10_000), help="Digit strings per voice."
)
@click.option("--rate", default=16_000, type=click.IntRange(8000, 48_000), help="Sample rate, Hz.")
@options.seed
@click.option(
    "--print-lexicon",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_lexicon,
    help="Print the digits' pronunciations, and exit.",
)
@options.stage(skip_bad=False)
def command(run: Run, voices: int, utterances: int, rate: int, seed: int) -> None:
    """Make a synthetic corpus of English digit strings with a talking mouth, for demos and tests.

    Each seed has its own voices. Whatever is made from the corpus is labelled synthetic.

    \b
    Example:
      asrkit synth --seed 1 --voices 4 -o test.h5
    """

    def work(rows: range) -> Batch:
        batch = [synthesize(*divmod(row, utterances), seed=seed, rate=rate) for row in rows]
        for utterance in batch:
            utterance.recording = content_key(utterance.streams["audio"])
        return batch

    every = range(voices * utterances)
    video = Stream(FRAME_RATE, FrontEnd(), SHAPE, np.dtype("u1"))
    schema = Schema({"audio": audio_stream(rate), "video": video}, keep=run.keep)
    tasks = (every[start : start + _BATCH] for start in every[::_BATCH])
    run.write(schema, run.provenance(Provenance(synthetic=True)), work, tasks, len(every))

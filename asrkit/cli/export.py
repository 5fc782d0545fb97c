"""`asrkit export`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from asrkit.archive.reader import open_archive
from asrkit.archive.schema import ROLES
from asrkit.cli import options
from asrkit.cli.denoised import Denoiser
from asrkit.cli.exporter import Exporter
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError
from asrkit.frontend.denoising import ATTENUATION

_DENOISING = ("denoise", "audio", "attenuation")
# Each format's method, and the options that it heeds.
_FORMATS = {
    "text": (Exporter.text, ("level", "transcripts")),
    "trn": (Exporter.trn, ("level", "transcripts")),
    "ctm": (Exporter.ctm, ("level",)),
    "textgrid": (Exporter.textgrid, ("level",)),
    "nbest": (Exporter.nbest, ()),
    "measures": (Exporter.measures, ()),
    "csv": (Exporter.csv, ("level",)),
    "json": (Exporter.json, ()),
    "wav": (Exporter.wav, _DENOISING),
    "ark": (Exporter.ark, ("stream",)),
    "kaldi": (Exporter.kaldi, ("stream", *_DENOISING)),
}


@click.command()
@options.archive_input
@click.option(
    "--format",
    "form",
    default="text",
    type=click.Choice(list(_FORMATS), case_sensitive=False),
    help="What to write: see above.",
)
@click.option(
    "--level",
    type=click.Choice(["word", "phone", "state"]),
    help="What to take from an alignment.  [default: word]",
)
@click.option(
    "--transcripts", is_flag=True, help="text, trn: the transcripts, even if there are hypotheses."
)
@click.option(
    "--stream",
    type=click.Choice([name for name, role in ROLES.items() if role.until and role.step]),
    help="ark, kaldi: the matrices to write.  [default: features]",
)
@click.option("--denoise", is_flag=True, help="wav, kaldi: filter the audio by the mask.")
@click.option(
    "--audio",
    type=options.PATH,
    help="--denoise: the archive that the mask was computed from, if IN has not kept the audio.",
)
@click.option(
    "--attenuation",
    default=ATTENUATION,
    type=Number(0, 200),
    help="--denoise: the most that noise is turned down, in dB.",
)
@options.stage(skip_bad=False, keep=False, text=True)
def command(run: Run, source: Path | None, form: str, **values: Any) -> None:
    """Write an archive's words, times, audio or features for other tools.

    \b
      text      ID WORD ...: the hypothesis, else the transcript
      trn       WORD ... (ID), for sclite
      ctm       ID 1 START DURATION WORD [CONFIDENCE], in seconds
      textgrid  a folder of Praat TextGrids
      nbest     ID RANK SCORE WORD ...
      measures  ID NAME VALUE, such as the blind SNR
      csv       a row for each utterance, or with --level for each word
      json      a list of utterances, with their words and times
      wav       a folder of 16-bit WAV files
      ark       a binary Kaldi archive of matrices
      kaldi     a Kaldi data directory, with wav.scp, feats.scp or both

    \b
    Examples:
      asrkit export test.hyp.h5 --format ctm
      asrkit export mask.h5 --format wav --denoise --audio noisy.h5 -o denoised
    """
    write, heeded = _FORMATS[form]
    for name in filter(options.was_given, values):
        if name not in heeded:
            raise AsrkitError(f"--{name} has no effect on --format {form}. Leave it out.")
        if name in _DENOISING and not values["denoise"]:
            raise AsrkitError(f"--{name} has no effect without --denoise. Add that.")
    if values["level"] and values["transcripts"]:
        raise AsrkitError("transcripts have no levels. Give --level or --transcripts, not both.")
    with ExitStack() as stack:
        archive = stack.enter_context(open_archive(source))
        earlier = stack.enter_context(open_archive(values["audio"])) if values["audio"] else None
        denoiser = Denoiser(archive, earlier, values["attenuation"]) if values["denoise"] else None
        exporter = Exporter(
            run, archive, stack, values["level"], values["transcripts"], values["stream"], denoiser
        )
        write(exporter)
    run.finish(archive.provenance, "made with an oracle" if exporter.saw_oracle else "")

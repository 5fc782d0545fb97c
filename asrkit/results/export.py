"""Write an archive's words, times, audio or features for other tools.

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

Examples:
  asrkit export test.hyp.h5 --format ctm
  asrkit export mask.h5 --format wav --denoise --audio noisy.h5 -o denoised
"""

from inspect import getdoc
from pathlib import Path
from typing import Any

from asrkit.errors import AsrkitError
from asrkit.frontend.denoising import ATTENUATION
from asrkit.pipeline.operation import Operation, given
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import setting
from asrkit.results.denoised import Denoiser
from asrkit.results.exporter import Exporter
from asrkit.scratch import temporary_folder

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


class Export(Operation, command="export"):
    """Write an archive's words, times, audio or features for other tools."""

    format: str = setting("text", "What to write: see above.", choices=list(_FORMATS))
    level: str | None = setting(
        None, "What to take from an alignment.", choices=("word", "phone", "state"), shown="word"
    )
    transcripts: bool = setting(False, "text, trn: the transcripts, even if there are hypotheses.")
    stream: str | None = setting(
        None,
        "ark, kaldi: the matrices to write, such as logmel or mask.",
        shown="features",
        metavar="NAME",
    )
    denoise: bool = setting(False, "wav, kaldi: filter the audio by the mask.")
    audio: Data | None = setting(
        None,
        "--denoise: the archive that the mask was computed from, if IN has not kept the audio.",
    )
    attenuation: float = setting(
        ATTENUATION, "--denoise: the largest attenuation, in dB.", between=(0, 200)
    )

    def check(self) -> None:
        for name in self.changed().keys() - {"format"}:
            if name not in _FORMATS[self.format][1]:
                raise AsrkitError(
                    f"--{name} has no effect on --format {self.format}. Leave it out."
                )
            if name in _DENOISING and not self.denoise:
                raise AsrkitError(f"--{name} has no effect without --denoise. Add that.")
        if self.level and self.transcripts:
            raise AsrkitError(
                "transcripts have no levels. Give --level or --transcripts, not both."
            )

    def check_output(self, run: Run) -> None:
        run.check_output(binary=False, is_recording=self.format == "wav")

    def write(self, run: Run, *inputs: Input) -> None:
        archive = run.archive(*inputs)
        if self.stream and not archive.schema.streams[archive.require(self.stream)].rate:
            raise AsrkitError(f"{self.stream} is a table, not a matrix. Use --format csv.")
        earlier = None if self.audio is None else run.archive(self.audio)
        denoiser = Denoiser(archive, earlier, self.attenuation) if self.denoise else None
        exporter = Exporter(run, archive, self.level, self.transcripts, self.stream, denoiser)
        _FORMATS[self.format][0](exporter)
        run.finish(archive.provenance, "made with an oracle" if exporter.saw_oracle else "")


def export(
    data: Data,
    output: Path | str | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> str | None:
    """Write an archive's words, times, audio or features, with the settings of `asrkit export`.

    With no `output`, a text format is returned as a string.
    """
    operation = Export(**settings)
    if output in list(_FORMATS) and "format" not in settings:
        raise AsrkitError(f"{output} was given as the file to write. Write format={output!r}.")
    if output is None and operation.format in ("wav", "ark", "kaldi", "textgrid"):
        raise AsrkitError(
            f"the format {operation.format} cannot be returned as a string. Give `output`."
        )
    with temporary_folder() as folder:
        text = folder / "text"
        with Run(output or text, jobs, scheduler) as run:
            operation.check_output(run)
            operation.start(run)
            operation.write(run, given(data))
        return None if output else text.read_text("utf-8-sig")


export.__doc__ = "\n\n".join([getdoc(export) or "", *str(Export.__doc__).split("\n\n")[1:]])

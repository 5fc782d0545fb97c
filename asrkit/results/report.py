"""Compare systems on one HTML page, which needs no other file.

It has `score`'s tables, curves, confusions, errors by speaker, the worst utterances and each
archive's history. IN and the other options are as for `score`.

Example:
  asrkit report baseline.hyp.h5 best.hyp.h5 --audio noisy.h5 -o report.html
"""

from asrkit.archive.reader import Archive
from asrkit.archive.trained import Part, load_trained
from asrkit.corpus.audio import wav_bytes
from asrkit.errors import AsrkitError
from asrkit.evaluation.details import Mistake
from asrkit.frontend.denoising import ATTENUATION, denoise
from asrkit.frontend.learned_mask import MaskNetwork
from asrkit.frontend.masks import combined_mask
from asrkit.frontend.noise import tracked_noise
from asrkit.frontend.spectrum import Spectrum, log_mel
from asrkit.messages import inform
from asrkit.pictures.report import report_page
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import setting
from asrkit.results.info import history_lines
from asrkit.results.scoring import ScoringSettings

_PLAYED = 3  # of each system's worst utterances
_PLAYED_SECONDS = 30


class Report(Reduction[str], ScoringSettings, command="report"):
    """The HTML of a page that compares systems."""

    audio: Data | None = setting(
        None, "The archive that was decoded, with its audio: the page then has players."
    )
    mask_model: Part[MaskNetwork] | None = setting(
        None, "A network from `train-mask`, to denoise with.", shown="`mask`'s default method"
    )

    def check(self) -> None:
        if self.mask_model and self.audio is None:
            raise AsrkitError("--mask-model has nothing to denoise. Give --audio too.")

    def result(self, run: Run, *inputs: Input) -> str:
        systems = self.scored(run, inputs, detailed=True)
        played = [mistake for system in systems for mistake in system.details.worst[:_PLAYED]]
        return report_page(
            [system.summary for system in systems],
            [system.details for system in systems],
            ["\n".join(history_lines(x.provenance.history, "")) or "a text file" for x in systems],
            {} if self.audio is None else self._sounds(run.archive(self.audio), played),
        )

    def write(self, run: Run, *inputs: Input) -> None:
        run.write_text([self.result(run, *inputs)])
        inform(f"wrote {run.output or 'a report'}")

    def _sounds(self, archive: Archive, mistakes: list[Mistake]) -> dict[str, dict[str, bytes]]:
        """Each utterance as it was heard, and denoised."""
        rate = int(archive.schema.streams[archive.require("audio")].rate)
        spectrum, network, sounds = Spectrum(rate), None, {}
        if self.mask_model:
            trained = load_trained(self.mask_model, "mask")
            spectrum, network = Spectrum(**trained.front_end.analysis), trained.content
            if spectrum.rate != rate:
                raise AsrkitError(f"{trained.name} is for {spectrum.rate} Hz audio. Leave it out.")
        for key, condition in sorted({(mistake.id, mistake.condition) for mistake in mistakes}):
            row = archive.row_of(key)
            if row is None or archive.at(row).condition != condition:
                raise AsrkitError(
                    f"{archive.name} has no utterance {key} in {condition}. Give --audio the "
                    "archive that was decoded."
                )
            if len(audio := archive.rows_at(row, "audio")[: _PLAYED_SECONDS * rate]):
                logmel = log_mel(audio, spectrum)
                if network:
                    mask = network(logmel)
                else:
                    mask = combined_mask(
                        logmel, tracked_noise(logmel, frame_rate=spectrum.frame_rate)
                    )
                denoised = denoise(audio, mask, spectrum, attenuation=ATTENUATION)
                caption = f"denoised by a {'learned' if network else 'blind'} mask"
                sounds[key] = {
                    "as heard": wav_bytes(audio, rate),
                    caption: wav_bytes(denoised, rate),
                }
        return sounds


report = as_function("report", Report)

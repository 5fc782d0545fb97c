"""`asrkit report`."""

from pathlib import Path
from typing import Any

import click

from asrkit.archive.files import atomic_output
from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.info import history_lines
from asrkit.cli.runner import Run
from asrkit.cli.scoring import score_systems, scoring_options
from asrkit.corpus.audio import wav_bytes
from asrkit.errors import AsrkitError
from asrkit.evaluation.details import Mistake
from asrkit.frontend.denoising import ATTENUATION, denoise
from asrkit.frontend.masks import blind_mask
from asrkit.frontend.noise import tracked_noise
from asrkit.frontend.spectrum import Spectrum, log_mel
from asrkit.pictures.report import report_page

_PLAYED = 3  # of each system's worst utterances
_PLAYED_SECONDS = 30


@click.command()
@options.archive_inputs
@click.option(
    "--audio",
    type=options.PATH,
    help="The archive that was decoded, with its audio: the page then has players.",
)
@click.option(
    "--mask-model",
    type=options.PATH,
    help="A network from `train-mask`, to denoise with.  [default: `mask`'s default method]",
)
@scoring_options
@options.stage(skip_bad=False, keep=False)
def command(
    run: Run,
    sources: tuple[Path | None, ...],
    audio: Path | None,
    mask_model: Path | None,
    **rules: Any,
) -> None:
    """Write one HTML page that compares systems, and needs no other file.

    It has `score`'s tables, curves, confusions, errors by speaker, the worst utterances and each
    archive's history. IN and the other options are as for `score`.

    \b
    Example:
      asrkit report baseline.hyp.h5 best.hyp.h5 --audio noisy.h5 -o report.html
    """
    if mask_model and not audio:
        raise AsrkitError("--mask-model has nothing to denoise. Give --audio too.")
    systems = score_systems(run, sources, detailed=True, **rules)
    played = [mistake for system in systems for mistake in system.details.worst[:_PLAYED]]
    page = report_page(
        [system.summary for system in systems],
        [system.details for system in systems],
        ["\n".join(history_lines(x.provenance.history, "")) or "a text file" for x in systems],
        _sounds(audio, played, mask_model) if audio else {},
    )
    with atomic_output(run.output) as file:
        file.write(page.encode())
    run.finish(systems[0].provenance)


def _sounds(
    path: Path, mistakes: list[Mistake], mask_model: Path | None
) -> dict[str, dict[str, bytes]]:
    """Each utterance as it was heard, and denoised."""
    sounds = {}
    with open_archive(path) as archive:
        rate = int(archive.schema.streams[archive.require("audio")].rate)
        spectrum, network = Spectrum(rate), None
        if mask_model:
            from asrkit.archive.masks import load_mask_network

            trained = load_mask_network(mask_model)
            spectrum, network = Spectrum(**trained.front_end.analysis), trained.content
            if spectrum.rate != rate:
                raise AsrkitError(f"{mask_model} is for {spectrum.rate} Hz audio. Leave it out.")
        wanted = {(mistake.id, mistake.condition) for mistake in mistakes}
        keys = ((u.id, u.condition) for u in archive.utterances())
        rows = {key: row for row, key in enumerate(keys) if key in wanted}
        for key, condition in sorted(wanted):
            if (row := rows.get((key, condition))) is None:
                raise AsrkitError(
                    f"{path} has no utterance {key} in {condition}. Give --audio the archive that "
                    "was decoded."
                )
            audio = archive.joined("audio", range(row, row + 1))[0][: _PLAYED_SECONDS * rate]
            if len(audio):
                logmel = log_mel(audio, spectrum)
                if network:
                    mask = network(logmel)
                else:
                    noise = tracked_noise(logmel, frame_rate=spectrum.frame_rate)
                    mask = blind_mask(logmel, noise)
                denoised = denoise(audio, mask, spectrum, attenuation=ATTENUATION)
                caption = f"denoised by a {'learned' if network else 'blind'} mask"
                sounds[key] = {
                    "as heard": wav_bytes(audio, rate),
                    caption: wav_bytes(denoised, rate),
                }
    return sounds

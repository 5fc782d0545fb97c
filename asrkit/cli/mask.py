"""`asrkit mask`."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import click

from asrkit.archive.reader import Archive, open_archive
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend import masks
from asrkit.utterance import Utterance, for_each

_OPTIONS = {
    "combined": ("threshold", "floor", "quiet_margin"),
    "snr": ("threshold", "floor", "quiet_margin"),
    "negative-energy": ("quiet_margin",),
    "oracle": ("threshold", "clean"),
}


@click.command()
@options.archive_input
@click.option(
    "--method",
    default="combined",
    type=click.Choice(list(_OPTIONS)),
    help="A cell is unreliable if it is no louder than the noise (negative-energy), if what is "
    "left after subtraction is under the noise (snr), or either. oracle knows the clean speech.",
)
@click.option(
    "--threshold", default=0.0, type=Number(-60, 60), help="The least reliable local SNR, dB."
)
@click.option(
    "--floor",
    default=0.01,
    type=Number(0, 1),
    help="The share of a cell's power that subtraction always leaves (the paper's gamma).",
)
@click.option(
    "--quiet-margin",
    default=30.0,
    type=Number(0, 1000),
    help="A frame whose noise is this many dB under the speech is left alone; 1000 for never.",
)
@click.option("--clean", type=options.PATH, help="oracle: the archive that `add-noise` was given.")
@options.stage()
def command(run: Run, source: Path | None, method: str, **values: Any) -> None:
    """Mark each time-frequency cell as reliable (1) or covered by noise (0).

    \b
    Example:
      asrkit estimate-noise noisy.h5 | asrkit mask -o mask.h5
    """
    settings = options.method_settings(method, _OPTIONS[method], values)
    with open_archive(source) as archive:
        if method != "oracle":
            _blind(run, archive, method, settings)
        elif clean_path := settings.pop("clean"):
            with open_archive(clean_path) as clean:
                _oracle(run, archive, clean, settings)
        else:
            raise AsrkitError("an oracle needs the clean speech. Give its archive with --clean.")


def _blind(run: Run, archive: Archive, method: str, settings: dict[str, Any]) -> None:
    noise_stream = archive.schema.streams[archive.require("noise")]
    rule = {
        "combined": masks.combined_mask,
        "snr": masks.snr_mask,
        "negative-energy": masks.negative_energy_mask,
    }[method]
    rule_settings = dict(settings)
    margin = rule_settings.pop("quiet_margin")

    def step(utterance: Utterance) -> None:
        logmel, noise = utterance.streams["logmel"], utterance.streams["noise"]
        mask = utterance.streams["mask"] = rule(logmel, noise, **rule_settings)
        mask[masks.quiet_frames(logmel, noise, margin=margin)] = 1

    run.transform(
        archive,
        lambda batch: for_each(batch, step),
        reads=[archive.require("logmel"), "noise"],
        writes={"mask": noise_stream.enhanced("mask", method, settings)},
    )


def _oracle(run: Run, archive: Archive, clean: Archive, settings: dict[str, Any]) -> None:
    noisy_spectra = Spectra(archive)
    clean_spectra = Spectra(clean, settings=noisy_spectra.stream.front_end.analysis)
    rows = {u.source: row for row, u in enumerate(clean.utterances()) if not (u.noise or u.skipped)}

    @lru_cache(maxsize=2 * run.jobs)  # an utterance's noisy copies lie together
    def clean_logmel(row: int) -> Array:
        return clean_spectra.of(clean.read(range(row, row + 1), [clean_spectra.reads])[0])

    def step(utterance: Utterance) -> None:
        logmel = noisy_spectra.of(utterance)
        row = rows.get(utterance.source)
        if row is None or (speech := clean_logmel(row)).shape != logmel.shape:
            raise AsrkitError(
                f"{clean.name} has no clean {utterance.source} of the same length. "
                "Give --clean the archive that `add-noise` was given."
            )
        speech = speech + 2 * math.log(utterance.gain)
        utterance.streams["mask"] = masks.oracle_mask(logmel, speech, **settings)

    stream = noisy_spectra.stream.enhanced("mask", "oracle", settings)
    run.transform(
        archive,
        lambda batch: for_each(batch, step),
        reads=[noisy_spectra.reads],
        writes=noisy_spectra.writes | {"mask": stream},
        inputs={"clean": clean.provenance},
    )

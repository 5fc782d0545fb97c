"""`asrkit mask`."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import click

from asrkit.archive.frontend import check_front_end
from asrkit.archive.masks import load_mask_network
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
    "learned": ("model",),
    "oracle": ("threshold", "clean"),
}


@click.command()
@options.archive_input
@click.option(
    "--method",
    type=click.Choice(list(_OPTIONS)),
    help="A cell is unreliable if it is no louder than the noise (negative-energy), if what is "
    "left after subtraction is under the noise (snr), or either. learned is a network's soft mask. "
    "oracle knows the clean speech.  [default: combined, or learned with --model]",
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
@click.option("--model", type=options.PATH, help="learned: a network from `train-mask`.")
@click.option("--clean", type=options.PATH, help="oracle: the archive that `add-noise` was given.")
@options.stage()
def command(run: Run, source: Path | None, method: str | None, **values: Any) -> None:
    """Mark each time-frequency cell as reliable (1) or covered by noise (0), or in between.

    A learned mask needs no noise estimate: IN may hold audio or log-mel.

    \b
    Example:
      asrkit estimate-noise noisy.h5 | asrkit mask -o mask.h5
    """
    method = method or ("learned" if values["model"] else "combined")
    settings = options.method_settings(method, _OPTIONS[method], values)
    with open_archive(source) as archive:
        if method == "learned":
            _learned(run, archive, settings["model"])
        elif method != "oracle":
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


def _learned(run: Run, archive: Archive, path: Path | None) -> None:
    if path is None:
        raise AsrkitError("a learned mask needs a network. Give --model one from `train-mask`.")
    trained, spectra = load_mask_network(path), Spectra(archive)
    front_end = spectra.stream.front_end
    check_front_end(front_end, archive.name, trained.front_end, str(path), allow_mismatch=False)

    def step(utterance: Utterance) -> None:
        utterance.streams["mask"] = trained.content(spectra.of(utterance))

    stream = spectra.stream.enhanced("mask", "learned", {"model": trained.content.fingerprint})
    run.transform(
        archive,
        lambda batch: for_each(batch, step),
        reads=[spectra.reads],
        writes=spectra.writes | {"mask": stream},
        inputs={"model": trained.provenance},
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

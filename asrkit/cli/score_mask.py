"""`asrkit score-mask`."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from asrkit.archive.files import atomic_output
from asrkit.archive.reader import open_archive
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.options import Number
from asrkit.cli.oracle import Oracle
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.evaluation.tables import render
from asrkit.utterance import Batch, Utterance, for_each, with_only

_RATES = {
    "hits": "hits %",
    "false_alarms": "false alarms %",
    "hits_minus_false_alarms": "difference",
    "accuracy": "accuracy %",
}


@click.command()
@options.archive_input
@click.option(
    "--clean", required=True, type=options.PATH, help="The archive that `add-noise` was given."
)
@click.option(
    "--threshold", default=0.0, type=Number(-60, 60), help="The oracle's least local SNR, dB."
)
@click.option("--json", "as_json", is_flag=True, help="Write an object.")
@options.stage(keep=False, text=True)
def command(run: Run, source: Path | None, clean: Path, threshold: float, as_json: bool) -> None:
    """Compare a mask with the oracle's, cell by cell, with no recogniser.

    Hits are the share of the oracle's reliable cells that the mask keeps, and false alarms the
    share of its covered cells that the mask keeps too. A soft mask keeps what is 0.5 or more.

    \b
    Example:
      asrkit estimate-noise noisy.h5 | asrkit mask | asrkit score-mask --clean test.h5
    """
    # By condition: cells by the oracle's answer, and then by the mask's.
    counts: dict[str, Array] = defaultdict(lambda: np.zeros((2, 2), int))
    with open_archive(source) as archive, open_archive(clean) as originals:
        reads = [archive.require("mask"), archive.require("logmel")]
        oracle = Oracle(originals, Spectra(archive), threshold)

        def work(rows: range) -> tuple[Batch, list[tuple[str, Array]]]:
            found = []

            def step(utterance: Utterance) -> None:
                pairs = 2 * (oracle(utterance) > 0) + (utterance.streams["mask"] >= 0.5)
                found.append((utterance.condition, np.bincount(pairs.ravel(), minlength=4)))

            return with_only(for_each(archive.read(rows, needs=reads), step)), found

        with run.map(work, archive.batches(), len(archive)) as results:
            for batch, found in results:
                run.settle(batch)
                for condition, cells in found:
                    counts[condition] += cells.reshape(2, 2)
    run.require_some()
    overall = _rates(np.sum(list(counts.values()), axis=0))
    conditions = {condition: _rates(cells) for condition, cells in counts.items()}
    labels = {
        "synthetic": archive.provenance.synthetic,
        "oracle": archive.schema.streams["mask"].front_end.uses_oracle,
    }
    if as_json:
        text = json.dumps(labels | overall | {"conditions": conditions}, indent=2)
    else:
        rows = [
            [name, *("-" if rates[key] is None else f"{rates[key]:.1f}" for key in _RATES)]
            for name, rates in (*conditions.items(), ("all", overall))
        ]
        title = "condition" + "".join(f" ({label})" for label in labels if labels[label])
        text = render([title, *_RATES.values()], rows)
    with atomic_output(run.output) as file:
        file.write(f"{text}\n".encode())
    run.finish(archive.provenance)


def _rates(cells: Array) -> dict[str, Any]:
    """In per cent; None where the oracle has no cell of the kind."""
    false_alarms, hits = (float(100 * row[1] / row.sum()) if row.any() else None for row in cells)
    difference = None if hits is None or false_alarms is None else hits - false_alarms
    rates = hits, false_alarms, difference, float(100 * cells.trace() / cells.sum())
    return dict(zip(_RATES, rates, strict=True)) | {"cells": int(cells.sum())}

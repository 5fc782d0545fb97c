"""Compare a mask with the ideal (oracle) mask, cell by cell.

Hits are the percentage of truly reliable cells that the mask keeps. False alarms are the percentage
of noise-dominated cells that it keeps. A soft mask is thresholded at 0.5. If -o ends in .csv, .tex
or .json, it is written in that format.

Example:
  asrkit estimate-noise noisy.h5 | asrkit mask | asrkit score-mask --clean test.h5
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.files import atomic_output
from asrkit.archive.protection import NO_FILES
from asrkit.arrays import Array
from asrkit.errors import as_path
from asrkit.evaluation.formats import format_for, formatted
from asrkit.evaluation.tables import TextTable
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import REQUIRED, setting, skip_bad_setting
from asrkit.stages.common.oracle import Oracle, threshold_setting
from asrkit.utterance import Utterance

_RATES = {
    "hits": "hits %",
    "false_alarms": "false alarms %",
    "hits_minus_false_alarms": "difference",
    "accuracy": "accuracy %",
}


class MaskScores(dict[str, Any]):
    """The rates in all, and under "conditions" those of each. Printed, it is a table."""

    made_from: Array = NO_FILES

    def __repr__(self) -> str:
        return self.formatted(".md").rstrip()

    def formatted(self, kind: str) -> str:
        """As a file with the suffix .md, .csv, .tex or .json holds it."""
        labels = {name: self[name] for name in ("synthetic", "oracle")}
        records = [
            {"condition": name} | {key: rates[key] for key in (*_RATES, "cells")} | labels
            for name, rates in (*self["conditions"].items(), ("all", self))
        ]
        rows = [
            [x["condition"], *("-" if x[key] is None else f"{x[key]:.1f}" for key in _RATES)]
            for x in records
        ]
        first = "condition" + "".join(f" ({name})" for name in labels if labels[name])
        return formatted(kind, [TextTable("", [first, *_RATES.values()], rows)], records, self)

    def save(self, path: Path | str) -> None:
        """Write CSV, LaTeX or JSON by the suffix, or else Markdown."""
        text = self.formatted(format_for(as_path(path), as_json=False))
        with atomic_output(path, self.made_from) as file:
            file.write(text.encode())


class ScoreMask(Reduction[MaskScores], command="score-mask"):
    """Count a mask's hits and false alarms against the oracle's."""

    is_binary = False

    clean: Data = setting(REQUIRED, "The clean archive that `add-noise` was run on.")
    threshold: float = threshold_setting()
    json: bool = setting(False, "Write JSON.")
    skip_bad: bool = skip_bad_setting()

    def check_output(self, run: Run) -> None:
        super().check_output(run)
        format_for(run.output, as_json=self.json)

    def result(self, run: Run, *inputs: Input) -> MaskScores:
        flow = run.flow(*inputs)
        mask = flow.stream("mask")
        oracle = Oracle(run.archive(self.clean), flow.stream("logmel"), self.threshold)

        def compare(utterance: Utterance) -> tuple[str, Array]:
            pairs = 2 * (oracle(utterance) > 0) + (utterance.streams["mask"] >= 0.5)
            return utterance.condition, np.bincount(pairs.ravel(), minlength=4).reshape(2, 2)

        # By condition: cells by the oracle's answer, and then by the mask's.
        counts: dict[str, Array] = defaultdict(lambda: np.zeros((2, 2), int))
        with run.gather(flow, ["mask", "logmel"], compare, skip_bad=self.skip_bad) as found:
            for batch in found:
                for condition, cells in batch:
                    counts[condition] += cells
        run.counts.require_some()
        scores = MaskScores(
            synthetic=flow.provenance.synthetic,
            oracle=mask.front_end.uses_oracle,
            **_rates(np.sum(list(counts.values()), axis=0)),
            conditions={condition: _rates(cells) for condition, cells in counts.items()},
        )
        scores.made_from = run.made_from
        return scores

    def write(self, run: Run, *inputs: Input) -> None:
        scores = self.result(run, *inputs)
        run.write_text([scores.formatted(format_for(run.output, as_json=self.json))])
        run.finish(Provenance(synthetic=scores["synthetic"]))


score_mask = as_function("score_mask", ScoreMask)


def _rates(cells: Array) -> dict[str, Any]:
    """In per cent; None where the oracle has no cell of the kind."""
    false_alarms, hits = (float(100 * row[1] / row.sum()) if row.any() else None for row in cells)
    difference = None if hits is None or false_alarms is None else hits - false_alarms
    rates = hits, false_alarms, difference, float(100 * cells.trace() / cells.sum())
    return dict(zip(_RATES, rates, strict=True)) | {"cells": int(cells.sum())}

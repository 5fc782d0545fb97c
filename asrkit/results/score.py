"""Count errors by condition, and compare each system with the first.

Each IN is an archive of hypotheses or, with --ref, a text file of lines of ID WORD ...
An utterance that was skipped, or has no hypothesis, loses all its words. Intervals are 95 %,
from resampling the source utterances.

Examples:
  asrkit score baseline.hyp.h5 best.hyp.h5
  asrkit score hyp.txt --ref text
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from asrkit.archive.container import Provenance
from asrkit.archive.files import atomic_output
from asrkit.arrays import Array
from asrkit.evaluation.tables import Summary, score_report
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.results.scoring import ScoringSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Scores:
    """Some systems' errors. Printed, it is `asrkit score`'s tables."""

    summaries: list[Summary]  # one for each system, as `score --json` gives them
    measure: str  # "wer" or "accuracy"
    as_json: bool
    made_from: Array

    def __repr__(self) -> str:
        if self.as_json:
            return json.dumps(
                self.summaries if len(self.summaries) > 1 else self.summaries[0], indent=2
            )
        return score_report(self.summaries, self.measure)

    def _repr_markdown_(self) -> str:
        return score_report(self.summaries, self.measure)

    @property
    def wer(self) -> float | None:
        """The first system's error rate over all conditions, in per cent."""
        rate: float | None = self.summaries[0]["wer"]
        return rate

    @property
    def interval(self) -> tuple[float, ...]:
        """Its 95 % interval; empty if there are too few utterances for one."""
        return tuple(self.summaries[0]["interval"] or ())

    def rows(self) -> list[Summary]:
        """A record for each system in each condition, such as `pandas.DataFrame` takes."""
        return [{"system": x["system"]} | row for x in self.summaries for row in x["conditions"]]

    def plot(self) -> "Figure":
        """Accuracy against the SNR."""
        from asrkit.pictures.curves import accuracy_curves
        from asrkit.pictures.figures import styled

        with styled():
            return accuracy_curves(self.summaries, {})

    def save(self, path: Path | str | None) -> None:
        """Write the tables; None means standard output."""
        with atomic_output(path, self.made_from) as file:
            file.write(f"{self!r}\n".encode())


class Score(Reduction[Scores], ScoringSettings, command="score"):
    """Count the errors in an archive of hypotheses, or in a list of them, with 95 % intervals."""

    is_binary = False

    accuracy: bool = setting(False, "Tabulate accuracy, 100 - WER, by noise and SNR.")
    json: bool = setting(False, "Write an object, or a list for several.")

    def result(self, run: Run, *inputs: Input) -> Scores:
        summaries = [system.summary for system in self.scored(run, inputs)]
        return Scores(summaries, "accuracy" if self.accuracy else "wer", self.json, run.made_from)

    def write(self, run: Run, *inputs: Input) -> None:
        scores = self.result(run, *inputs)
        scores.save(run.output)
        run.finish(Provenance(synthetic=all(x["synthetic"] for x in scores.summaries)))


score = as_function("score", Score)

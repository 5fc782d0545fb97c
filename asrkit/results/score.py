"""Count errors by condition, and compare each system with the first.

Each IN is an archive of hypotheses or, with --ref, a text file of lines of ID WORD ... If an
utterance was skipped or has no hypothesis, all its words count as deletions. The 95 % intervals
come from a bootstrap over recordings. If -o ends in .csv, .tex or .json, it is written in that
format.

IN may also be the output of `listen` or `transcribe --json`. --ref must then have times: CTM, STM,
or lines of START END WORD ... The table gives the commands found, the false alarms and the delay.

Examples:
  asrkit score baseline.hyp.h5 best.hyp.h5
  asrkit score hyp.txt --ref text
  asrkit score baseline.hyp.h5 best.hyp.h5 -o table.tex
"""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from asrkit.archive.container import Provenance
from asrkit.archive.files import atomic_output
from asrkit.arrays import Array
from asrkit.errors import AsrkitError, as_path
from asrkit.evaluation.conditions import SCOPES, Summary, records
from asrkit.evaluation.formats import format_for, formatted
from asrkit.evaluation.tables import score_tables
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.results.scoring import ScoringSettings
from asrkit.results.streams import is_timed, write_stream_scores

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
        return self._as(".json" if self.as_json else ".md").rstrip()

    def _repr_markdown_(self) -> str:
        return escape(self._as(".md"), quote=False)

    def _as(self, kind: str) -> str:
        whole = self.summaries if len(self.summaries) > 1 else self.summaries[0]
        return formatted(kind, score_tables(self.summaries, self.measure), self.rows(None), whole)

    @property
    def wer(self) -> float | None:
        """The first system's error rate over all conditions, in per cent."""
        rate: float | None = self.summaries[0]["wer"]
        return rate

    @property
    def interval(self) -> tuple[float, ...]:
        """Its 95 % interval; empty if there are too few utterances for one."""
        return tuple(self.summaries[0]["interval"] or ())

    def rows(self, scope: str | None = "condition") -> list[Summary]:
        """Flat records of each system, such as `pandas.DataFrame` takes.

        `scope` is "condition", "noise" (over its SNRs), "noisy", "all", or None for every kind.
        """
        if scope not in (None, *SCOPES):
            raise AsrkitError(f"there is no scope {scope!r}. Give one of {', '.join(SCOPES)}.")
        return [row for x in self.summaries for row in records(x) if scope in (None, row["scope"])]

    def plot(self) -> "Figure":  # noqa: UP037 - or inspect.signature would fail
        """The tables' measure against the SNR, and by room and channel, with 95 % intervals."""
        from asrkit.pictures.conditions import condition_curves
        from asrkit.pictures.figures import styled

        with styled():
            return condition_curves(self.summaries, self.measure)

    def save(self, path: Path | str | None) -> None:
        """Write CSV, LaTeX or JSON by the suffix, or else Markdown; None means standard output."""
        kind = format_for(None if path is None else as_path(path), as_json=self.as_json)
        with atomic_output(path, self.made_from) as file:
            file.write(self._as(kind).encode())


class Score(Reduction[Scores], ScoringSettings, command="score"):
    """Count the errors in archives of hypotheses, or in a dictionary of them by name."""

    is_binary = False

    json: bool = setting(False, "Write JSON: an object, or a list of them for several systems.")
    duration: float | None = setting(
        None,
        "With timed references, the length of the audio in seconds, for the false alarms per hour.",
        between=(0, None),
        shown="up to the last sentence",
    )

    def check_output(self, run: Run) -> None:
        super().check_output(run)
        format_for(run.output, as_json=self.json)

    def result(self, run: Run, *inputs: Input) -> Scores:
        if self.duration is not None:
            raise AsrkitError("--duration is only for timed references. Leave it out.")
        summaries = [system.summary for system in self.scored(run, inputs)]
        return Scores(summaries, self.measure, self.json, run.made_from)

    def write(self, run: Run, *inputs: Input) -> None:
        if is_timed(self, inputs):
            write_stream_scores(self, run, inputs, self.duration, as_json=self.json)
            return
        scores = self.result(run, *inputs)
        scores.save(run.output)
        run.finish(Provenance(synthetic=all(x["synthetic"] for x in scores.summaries)))


score = as_function("score", Score)

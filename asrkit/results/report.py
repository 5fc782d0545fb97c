"""Compare systems on one HTML page, which needs no other file.

It says which system won and by how much. Then come `score`'s tables, curves, confusions, errors by
speaker, the worst utterances and each archive's history. IN and most options are as for `score`.

Example:
  asrkit report baseline.hyp.h5 best.hyp.h5 --audio noisy.h5 --part prior.h5 -o report.html
"""

from typing import Any

from asrkit.archive.trained import Part, load_trained
from asrkit.errors import AsrkitError
from asrkit.evaluation.verdict import verdict
from asrkit.messages import inform, warn
from asrkit.pictures.report import Section, report_page
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import setting
from asrkit.results.info import history_lines
from asrkit.results.players import Player
from asrkit.results.scoring import Scored, ScoringSettings
from asrkit.systems.recorded import by_fingerprint

_PLAYED = 3  # of each system's worst utterances


class Page(str):
    """The HTML of a report."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<a report of {len(self):,} characters of HTML>"


class Report(Reduction[Page], ScoringSettings, command="report"):
    """The HTML of a page that compares systems."""

    audio: Data | None = setting(
        None, "The archive of audio that was decoded. The page then plays the worst utterances."
    )
    part: tuple[Part[Any], ...] = setting(
        (),
        "A mask network or a prior that a system used, so that its denoising can be played.",
        option="--part --mask-model",
    )

    def check(self) -> None:
        if self.part and self.audio is None:
            raise AsrkitError("--part has nothing to denoise. Give --audio too.")

    def result(self, run: Run, *inputs: Input) -> Page:
        systems = self.scored(run, inputs, detailed=True)
        sections = [
            Section(x.summary, x.details, "\n".join(history_lines(x.provenance.history, "")))
            for x in systems
        ]
        if self.audio is not None:
            for section, player in zip(sections, self._players(run, systems), strict=True):
                section.denoising = player.note
                section.sounds = {x.id: player.sounds(x) for x in section.details.worst[:_PLAYED]}
        opening = verdict([(system.summary, system.tally) for system in systems], self.seed)
        return Page(report_page(opening, sections, self.measure))

    def write(self, run: Run, *inputs: Input) -> None:
        run.write_text([self.result(run, *inputs)])
        inform(f"wrote {run.output or 'a report'}")

    def _players(self, run: Run, systems: list[Scored]) -> list[Player]:
        archive, offered = run.archive(self.audio), [load_trained(x, None) for x in self.part]
        known = by_fingerprint(offered)
        records = (y for x in systems if x.front_end for y in x.front_end.enhancement.values())
        used = {str(value) for record in records for value in record.values()}
        for file in offered:
            if used.isdisjoint(by_fingerprint([file])):
                warn(f"no system used {file.name}, so nothing is denoised with it")
        return [Player.of(run, archive, system.front_end, known) for system in systems]


report = as_function("report", Report)

"""One self-contained HTML page that compares systems."""

import base64
from dataclasses import dataclass, field

import jinja2

from asrkit import __version__
from asrkit.evaluation.details import Details
from asrkit.evaluation.tables import Summary, TextTable, measure_name, score_tables, system_name
from asrkit.pictures.conditions import condition_curves, panel_names
from asrkit.pictures.figures import rendered, styled

_CONFUSIONS, _SPEAKERS, _CURVES = 12, 30, 24


def _data_url(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


@dataclass
class Section:
    """What the page shows of one system."""

    summary: Summary
    details: Details
    history: str
    denoising: str = ""  # what its front end did, if there are players
    sounds: dict[str, dict[str, bytes]] = field(default_factory=dict)  # WAV by id and caption

    @property
    def name(self) -> str:
        """With its labels."""
        return system_name(self.summary)


def report_page(verdict: list[str], systems: list[Section], measure: str) -> str:
    """The page opens with the `verdict`. Its tables and curves all show `measure`."""
    summaries = [system.summary for system in systems]
    has_conditions = any(summary["noises"] for summary in summaries)
    curves = {}
    for name in panel_names(summaries)[:_CURVES] if has_conditions else ():
        with styled():
            figure = condition_curves(summaries, measure, names=[name])
        curves[name or "rooms and channels"] = _data_url(rendered(figure, "svg"), "image/svg+xml")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("asrkit.pictures", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["wav"] = lambda data: _data_url(data, "audio/wav")
    return environment.get_template("report.html").render(
        version=__version__,
        verdict=verdict,
        synthetic=any(summary["synthetic"] for summary in summaries),
        measure=measure_name(summaries, measure),
        tables=score_tables(summaries, measure),
        curves=curves,
        speakers=_speaker_table(systems, measure),
        systems=systems,
        confusions=_CONFUSIONS,
    )


def _speaker_table(systems: list[Section], measure: str) -> TextTable | None:
    """The speakers that the last system does worst on."""

    def rate(found: Details, speaker: str) -> float | None:
        words = found.speaker_words[speaker]
        return 100 * found.speaker_errors[speaker] / words if words else None

    def cell(wer: float | None) -> str:
        return "-" if wer is None else f"{wer if measure == 'wer' else 100 - wer:.1f}"

    details = [system.details for system in systems]
    known = {speaker for found in details for speaker in found.speaker_words if speaker}
    speakers = sorted(known, key=lambda speaker: (-(rate(details[-1], speaker) or 0), speaker))
    rows = [[x, *(cell(rate(found, x)) for found in details)] for x in speakers[:_SPEAKERS]]
    title = f"{measure_name([system.summary for system in systems], measure).capitalize()}, %"
    if len(known) > _SPEAKERS:
        title += f", of the worst {_SPEAKERS} of {len(known)}"
    return TextTable(title, ["speaker", *(x.name for x in systems)], rows) if rows else None

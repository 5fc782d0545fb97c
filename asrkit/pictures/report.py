"""One self-contained HTML page that compares systems."""

import base64
from typing import Any

import jinja2

from asrkit import __version__
from asrkit.evaluation.details import Details
from asrkit.evaluation.tables import Summary, score_tables, system_name
from asrkit.pictures.curves import accuracy_curves
from asrkit.pictures.figures import rendered, styled

_CONFUSIONS, _SPEAKERS, _CURVES = 12, 30, 24


def _data_url(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def report_page(
    summaries: list[Summary],
    details: list[Details],
    histories: list[str],
    sounds: dict[str, dict[str, bytes]],
) -> str:
    """`sounds` holds WAV files by utterance id, and then by caption."""
    names = list(map(system_name, summaries))
    noises = list(dict.fromkeys(x["noise"] for summary in summaries for x in summary["noises"]))
    with styled():
        figures = {x: accuracy_curves(summaries, {}, [x]) for x in noises[:_CURVES]}
        curves = {
            x: _data_url(rendered(figure, "svg"), "image/svg+xml") for x, figure in figures.items()
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("asrkit.pictures", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["wav"] = lambda data: _data_url(data, "audio/wav")
    systems = [
        {"name": name, "history": history, "worst": found.worst}
        | {"confusions": found.confusions.most_common(_CONFUSIONS)}
        for name, found, history in zip(names, details, histories, strict=True)
    ]
    return environment.get_template("report.html").render(
        version=__version__,
        synthetic=any(summary["synthetic"] for summary in summaries),
        tables=score_tables(summaries, "wer"),
        curves=curves,
        speakers=_speaker_table(names, details),
        systems=systems,
        sounds=sounds,
    )


def _speaker_table(names: list[str], details: list[Details]) -> dict[str, Any] | None:
    """The speakers that the last system does worst on."""

    def rate(found: Details, speaker: str) -> float | None:
        words = found.speaker_words[speaker]
        return 100 * found.speaker_errors[speaker] / words if words else None

    known = {speaker for found in details for speaker in found.speaker_words if speaker}
    speakers = sorted(known, key=lambda speaker: (-(rate(details[-1], speaker) or 0), speaker))
    rows = [
        [
            speaker,
            *("-" if (x := rate(found, speaker)) is None else f"{x:.1f}" for found in details),
        ]
        for speaker in speakers[:_SPEAKERS]
    ]
    title = "Error rate, %" + f", of the worst {_SPEAKERS} of {len(known)}" * (
        len(known) > _SPEAKERS
    )
    table = {"title": title, "header": ["speaker", *names], "rows": rows, "text_columns": 1}
    return table if rows else None

"""Results as a file of the kind that its suffix names: Markdown, CSV, LaTeX or JSON."""

import json
import re
from pathlib import Path
from typing import Any

from asrkit.corpus.export_records import csv_lines
from asrkit.errors import AsrkitError
from asrkit.evaluation.tables import TextTable, markdown

_FORMATS = (".csv", ".tex", ".json")
# Markdown under one of these names would be a surprise. Any other suffix gets it.
_FOREIGN = ".tsv .xls .xlsx .ods .doc .docx .html .htm .pdf .png .svg .xml .yaml .yml .h5"
_TEX = {x: f"\\{x}" for x in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as arguments of the \\ before it.
    "[": "{[}",
    "*": "{*}",
}


def format_for(path: Path | None, *, as_json: bool) -> str:
    """One of ".csv", ".tex", ".json" and ".md". None is standard output."""
    suffix = path.suffix.lower() if path else ""
    if suffix in _FOREIGN.split():
        raise AsrkitError(
            f"cannot write tables as {suffix}. End the name in .csv, .tex, .json or .md, or use "
            "`report` or `plot`."
        )
    if as_json and suffix in (".csv", ".tex"):
        raise AsrkitError(f"--json does not suit {path}. Leave it out, or end the name in .json.")
    if suffix in _FORMATS:
        return suffix
    return ".json" if as_json else ".md"


def formatted(
    kind: str, tables: list[TextTable], records: list[dict[str, Any]], whole: object
) -> str:
    """Markdown and LaTeX hold the `tables`, CSV the `records`, and JSON the `whole`."""
    if kind == ".csv":
        text = "".join(csv_lines(records[0], records))
        return text if text.isascii() else f"\ufeff{text}"  # the mark tells Excel it is UTF-8
    if kind == ".tex":
        return "\n".join(map(_latex, tables))
    return (json.dumps(whole, indent=2) if kind == ".json" else markdown(tables)) + "\n"


def _latex(table: TextTable) -> str:
    """A float that needs no package."""
    text = table.text_columns
    header = [_escaped(name) for name in table.header]
    rows = [[*map(_escaped, row[:text]), *map(_number, row[text:])] for row in table.rows]
    head, *body = (" & ".join(row) + r" \\" for row in [header, *rows])
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_escaped(table.title or 'Results')}}}",
        rf"\begin{{tabular}}{{{'l' * text}{'r' * (len(header) - text)}}}",
        *(r"\hline", head, r"\hline", *body, r"\hline"),
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "".join(f"{line}\n" for line in lines)


def _escaped(text: str) -> str:
    plain = " ".join(text.split()).translate(str.maketrans(_TEX))
    return re.sub(r"([-!?])(?=[-`])", r"\1{}", plain)  # or TeX would join them into other signs


def _number(cell: str) -> str:
    return "--" if cell == "-" else re.sub(r"-(?=\d)", "$-$", _escaped(cell))

"""Scoring several systems by one set of rules, for `score`, `report` and `plot`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import h5py

from asrkit.archive.container import Provenance
from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.hypotheses import (
    Hypotheses,
    archived_hypotheses,
    listed_hypotheses,
    with_references,
)
from asrkit.cli.messages import counted, note
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError
from asrkit.evaluation.checks import Overlap, Rejections
from asrkit.evaluation.details import Details
from asrkit.evaluation.sclite import read_sentences
from asrkit.evaluation.scoring import Tally
from asrkit.evaluation.tables import Summary
from asrkit.evaluation.tokens import UNITS, MapLine, Tokenizer
from asrkit.language.grammar import read_grammar
from asrkit.language.word_graph import acceptor
from asrkit.text import numbered_lines
from asrkit.utterance import Utterance

_OPTIONS = [
    click.option(
        "--ref",
        type=options.PATH,
        help="References as lines of ID WORD ..., by id or source id.  [default: the transcripts]",
    ),
    click.option(
        "--present-only", is_flag=True, help="Let --ref hold more than is in the archive."
    ),
    click.option(
        "--unit",
        type=click.Choice(UNITS),
        help="What to count. Phones are compared as they are written.  [default: words, but "
        "characters in scripts without spaces, and phones after `decode --phones`]",
    ),
    click.option(
        "--map",
        "map_path",
        type=options.PATH,
        help="Lines of FROM TO, applied to references and hypotheses. FROM alone deletes it.",
    ),
    click.option(
        "--ignore", multiple=True, metavar="LABEL", help="A label not to count, as sil. Repeatable."
    ),
    click.option(
        "--grammar",
        type=options.PATH,
        help="Count words given for speech outside this JSGF grammar as false accepts, as they are "
        "for an empty reference.",
    ),
    options.encoding,
    options.system_names,
    options.seed,
]


def scoring_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that `score_systems` takes."""
    for option in reversed(_OPTIONS):
        option(function)
    return function


def score_systems(
    run: Run,
    sources: tuple[Path | None, ...],
    *,
    ref: Path | None,
    present_only: bool,
    unit: str | None,
    map_path: Path | None,
    ignore: tuple[str, ...],
    grammar: Path | None,
    names: tuple[str, ...],
    seed: int,
    detailed: bool = False,
) -> "list[Scored]":
    """Score archives and text files of hypotheses."""
    lines = numbered_lines(map_path) if map_path else ()
    mapping = [(f"{map_path}, line {number}", line.split()) for number, line in lines]
    texts = {i: path for i, path in enumerate(sources) if ref and path and _is_text(path)}
    references = read_sentences(ref) if ref else None
    scorer = Scorer(references, present_only, unit, mapping, ignore, detailed)
    scorer.allowed = acceptor(read_grammar(grammar)) if grammar else None
    scorer.remembers = bool(texts)

    scored = {}
    for i, source in enumerate(sources):
        if i not in texts:
            with open_archive(source) as archive:
                scored[i] = scorer(archived_hypotheses(run, archive))
    for i, path in texts.items():
        scored[i] = scorer(listed_hypotheses(run, path, read_sentences(path), scorer.known))
    if map_path and not scorer.has_mapped:
        note(f"{map_path} changed nothing: none of its FROM labels occurs")

    return summarise([scored[i] for i in sorted(scored)], names, seed)


def _is_text(path: Path) -> bool:
    """An archive that was cut short within its signature must not pass for text."""
    return path.is_file() and path.suffix != ".h5" and not h5py.is_hdf5(path)


@dataclass
class Scored:
    """One system. Its summary has only its name and labels, until `summarise` adds the rest."""

    summary: Summary
    provenance: Provenance
    tally: Tally
    details: Details


@dataclass
class Scorer:
    """Scores one system after another by the same rules."""

    references: dict[str, str] | None = None
    present_only: bool = False
    unit: str | None = None
    mapping: list[MapLine] = field(default_factory=list)
    ignored: tuple[str, ...] = ()
    detailed: bool = False  # whether to gather `Details`
    allowed: Callable[[list[str]], bool] | None = None
    remembers: bool = False  # whether to fill `known`, which only text files need
    known: dict[str, Utterance] = field(default_factory=dict)
    has_mapped: bool = False

    def __call__(self, hypotheses: Hypotheses) -> Scored:
        unit = self.unit or ("phone" if hypotheses.phones else None)
        tokens, tally = Tokenizer(unit, self.mapping, self.ignored), Tally()
        wanted: Counter[str] = Counter()
        heard: set[str] = set()
        provenance, rejections = hypotheses.provenance, Rejections(self.allowed)
        overlap = Overlap(provenance.trained_on, provenance.noise_files)
        details = Details()
        triples = with_references(hypotheses, self.references, present_only=self.present_only)
        for utterance, text, said in triples:
            text, said = tokens.settled(text, said)
            reference, hypothesis = tokens(text), None if said is None else tokens(said)
            tally.add(utterance, reference, hypothesis)
            rejections.add(text, said)
            if self.detailed:
                details.add(utterance, reference, hypothesis or [])
            overlap.add(utterance)
            wanted.update(reference)
            heard.update(hypothesis or ())
            if self.remembers:
                self.known.setdefault(utterance.id, utterance)
        if hypotheses.phones and self.references is None and not self.unit:
            _require_phone_transcripts(hypotheses.name, wanted, heard)
        self.has_mapped |= tokens.has_mapped
        labels = {
            "system": hypotheses.name,
            "compared_with": None,
            "unit": tokens.unit_of(wanted or heard),
            "synthetic": provenance.synthetic,
            "oracle": hypotheses.oracle,
            "overlap": (shared := overlap.summary()),
            "rejection": counts
            if (counts := rejections.summary())["others"] or hypotheses.rejects
            else None,
        }
        if shared:
            note(
                f"{hypotheses.name} is no fair test: {counted(shared['recordings'], 'recording')} "
                f"and {counted(shared['noise_files'], 'noise file')} were seen in training"
            )
        return Scored(labels, provenance, tally, details)


def _require_phone_transcripts(name: str, wanted: Counter[str], heard: set[str]) -> None:
    """Transcripts that are mostly made of labels that were never recognised must be words."""
    if heard and 2 * sum(wanted[phone] for phone in heard) < wanted.total():
        raise AsrkitError(
            f"{name} holds phones, and its transcripts seem to be words. Give --ref a file from "
            "`asrkit align | asrkit export --level phone`, or --unit phone if they are phones."
        )


def summarise(systems: list[Scored], names: tuple[str, ...], seed: int) -> list[Scored]:
    """Name the systems, work out their rates, and compare each with the first."""
    if names and not len(names) == len(set(names)) == len(systems):
        raise AsrkitError("names and archives do not pair up. Give each archive its own --name.")
    for system, name in zip(systems, names, strict=False):
        system.summary["system"] = name
    first = systems[0]
    for system in systems:
        baseline, first_name = None, first.summary["system"]
        if system is not first:
            if mismatch := system.tally.mismatch(first.tally):
                note(f"{system.summary['system']} is not compared with {first_name}: {mismatch}")
            else:
                baseline, system.summary["compared_with"] = first.tally, first_name
        system.summary |= system.tally.summary(seed, baseline)
    return systems

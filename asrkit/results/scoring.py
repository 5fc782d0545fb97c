"""Scoring several systems by one set of rules, for `score`, `report` and `plot`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import h5py

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd
from asrkit.errors import AsrkitError
from asrkit.evaluation.checks import Overlap, Rejections
from asrkit.evaluation.details import Details
from asrkit.evaluation.sclite import read_sentences
from asrkit.evaluation.scoring import Tally
from asrkit.evaluation.tables import Summary
from asrkit.evaluation.tokens import UNITS, MapLine, Tokenizer
from asrkit.language.grammar import read_grammar
from asrkit.language.word_graph import acceptor
from asrkit.messages import counted, warn
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import encoding_setting, seed_setting, setting
from asrkit.results.hypotheses import (
    Hypotheses,
    archived_hypotheses,
    listed_hypotheses,
    with_references,
)
from asrkit.text import numbered_lines
from asrkit.utterance import Utterance


def names_setting() -> Any:
    """What tables and legends call the systems."""
    return setting((), "What to call each system.")


class ScoringSettings(Operation):
    """The rules by which errors are counted."""

    inputs = None

    _: KW_ONLY
    ref: Path | str | None = setting(
        None, "References as lines of ID WORD ..., by id or source id.", shown="the transcripts"
    )
    present_only: bool = setting(False, "Ignore references whose utterances are not in IN.")
    unit: str | None = setting(
        None,
        "What to count. Phones are compared as they are written.",
        choices=UNITS,
        shown="words, but characters in scripts without spaces, and phones after `decode --phones`",
    )
    map: Path | str | None = setting(
        None, "Lines of FROM TO, applied to references and hypotheses. FROM alone deletes it."
    )
    ignore: tuple[str, ...] = setting((), "A label not to count, such as sil.", metavar="LABEL")
    grammar: Path | str | None = setting(
        None,
        "The commands. Words recognised for a reference that is outside this grammar, or empty, "
        "count as a false accept.",
    )
    encoding: str = encoding_setting()
    name: tuple[str, ...] = names_setting()
    accuracy: bool = setting(False, "Show accuracy, which is 100 minus the error rate.")
    seed: int = seed_setting()

    @property
    def measure(self) -> str:
        """The key of what tables and curves show."""
        return "accuracy" if self.accuracy else "wer"

    def mapping(self) -> list[MapLine]:
        """The lines of --map."""
        lines = numbered_lines(Path(self.map), self.encoding) if self.map else ()
        return [(f"{self.map}, line {number}", line.split()) for number, line in lines]

    def scored(
        self, run: Run, inputs: tuple[Input, ...], *, detailed: bool = False
    ) -> list[Scored]:
        """Score archives and text files of hypotheses."""
        mapping = self.mapping()
        files = {i: Path(x) for i, x in enumerate(inputs) if isinstance(x, Path | str)}
        texts = {i: path for i, path in files.items() if self.ref and is_text(path)}
        archives = {i: run.archive(given) for i, given in enumerate(inputs) if i not in texts}
        run.protect(texts.values())
        references = read_sentences(Path(self.ref), self.encoding) if self.ref else None
        scorer = Scorer(references, self.present_only, self.unit, mapping, self.ignore, detailed)
        if self.grammar:
            scorer.allowed = acceptor(read_grammar(Path(self.grammar), self.encoding))
        scorer.remembers = bool(texts)
        run.recount()
        scored = {i: scorer(archived_hypotheses(run, archive)) for i, archive in archives.items()}
        for i, path in texts.items():
            said = read_sentences(path, self.encoding)
            scored[i] = scorer(listed_hypotheses(run, path, said, scorer.known))
        if self.map and not scorer.has_mapped:
            warn(f"{self.map} changed nothing: none of its FROM labels occurs")
        return summarise([scored[i] for i in sorted(scored)], self.name, self.seed)


def is_text(path: Path) -> bool:
    """An archive that was cut short within its signature must not pass for text."""
    return path.is_file() and path.suffix != ".h5" and not h5py.is_hdf5(path)


@dataclass
class Scored:
    """One system. Its summary has only its name and labels, until `summarise` adds the rest."""

    summary: Summary
    provenance: Provenance
    tally: Tally
    details: Details
    front_end: FrontEnd | None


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
            "oracle": bool(hypotheses.front_end and hypotheses.front_end.uses_oracle),
            "overlap": (shared := overlap.summary()),
            "rejection": counts
            if (counts := rejections.summary())["others"] or hypotheses.rejects
            else None,
        }
        if shared:
            warn(
                f"{hypotheses.name} is not a fair test: "
                f"{counted(shared['recordings'], 'recording')} "
                f"and {counted(shared['noise_files'], 'noise file')} were seen in training"
            )
        return Scored(labels, provenance, tally, details, hypotheses.front_end)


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
    if not names:  # archives that were made in Python from one input all bear its name
        own = [system.summary["system"] for system in systems]
        names = tuple(f"{x} #{i + 1}" if x in own[:i] else x for i, x in enumerate(own))
    for system, name in zip(systems, names, strict=True):
        system.summary["system"] = name
    first = systems[0]
    for system in systems:
        baseline, first_name = None, first.summary["system"]
        if system is not first:
            if mismatch := system.tally.mismatch(first.tally):
                warn(f"{system.summary['system']} is not compared with {first_name}: {mismatch}")
            else:
                baseline, system.summary["compared_with"] = first.tally, first_name
        system.summary |= system.tally.summary(seed, baseline)
    return systems

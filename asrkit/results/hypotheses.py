"""Where `score` finds hypotheses and their references: in archives, or in text files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.errors import AsrkitError, some_of
from asrkit.messages import counted
from asrkit.pipeline.run import Run
from asrkit.search.rejection import NO_WORDS
from asrkit.utterance import USABLE, Utterance

_BATCH_SECONDS = 3600.0  # words take little room

Said = tuple[Utterance, str | None]  # None where it has no hypothesis


@dataclass(frozen=True)
class Hypotheses:
    """What one system said."""

    name: str
    said: Iterator[Said]
    provenance: Provenance
    phones: bool = False
    front_end: FrontEnd | None = None  # unknown for a text file
    rejects: bool = False  # whether the system has a threshold


def archived_hypotheses(run: Run, archive: Archive) -> Hypotheses:
    """The words of an archive from `decode` or `fuse`."""
    stream = archive.schema.streams[archive.require("words")]

    def said() -> Iterator[Said]:
        for rows in archive.batches(_BATCH_SECONDS):
            batch = archive.read(rows, ["words"])
            run.settle(batch)
            for utterance in batch:
                words = utterance.streams.pop("words", None)
                if words is not None and len(words) and "confidence" in (words.dtype.names or ()):
                    utterance.measures["confidence"] = fmean(words["confidence"].tolist())
                yield utterance, None if words is None else " ".join(words["label"])

    phones, rejects = stream.content == "phone", "command_score" in archive.schema.measures
    return Hypotheses(archive.name, said(), archive.provenance, phones, stream.front_end, rejects)


def command_scores(
    archive: Archive, is_command: Callable[[str], bool]
) -> tuple[Array, Array, float]:
    """The scores of the commands and of the other utterances, and the least that was accepted."""
    if "command_score" not in archive.schema.measures:
        raise AsrkitError(
            f"{archive.name} was decoded with no threshold. Use a system from `train` or a model "
            "from `tune --reject`, without --no-reject."
        )
    scores: dict[bool, list[float]] = {True: [], False: []}
    threshold = np.inf
    for rows in archive.batches(_BATCH_SECONDS):
        for utterance in archive.read(rows, ["words"]):
            if utterance.has_text and not utterance.skipped:
                score = utterance.measures.get("command_score", NO_WORDS)
                scores[is_command(utterance.text)].append(score)
                if len(utterance.streams.get("words", ())):
                    threshold = min(threshold, score)
    if not all(scores.values()):
        raise AsrkitError(
            f"{archive.name} must have both commands and other sounds. Give the others empty "
            "transcripts, or name the commands with --grammar."
        )
    return np.array(scores[True]), np.array(scores[False]), threshold


def listed_hypotheses(
    run: Run, path: Path, table: dict[str, str], known: dict[str, Utterance]
) -> Hypotheses:
    """A file's lines. Text says nothing of sources or noise, so `known` lends them by id."""
    if not table:
        raise AsrkitError(f"{path} is empty. Give it lines of ID WORD ...")
    utterances = [
        replace(known.get(key) or Utterance(key, key), status=USABLE, measures={}) for key in table
    ]
    run.settle(utterances)
    return Hypotheses(str(path), zip(utterances, table.values(), strict=True), Provenance())


def with_references(
    hypotheses: Hypotheses, references: dict[str, str] | None, *, present_only: bool
) -> Iterator[tuple[Utterance, str, str | None]]:
    """Each utterance, its reference and its hypothesis. No reference is silently left over."""
    unused = set(references or ())
    for utterance, said in hypotheses.said:
        key = utterance.id if references and utterance.id in references else utterance.source
        if references is None and utterance.has_text:
            yield utterance, utterance.text, said
        elif references and key in references:
            unused.discard(key)
            yield utterance, references[key], said
        else:
            raise AsrkitError(
                f"{hypotheses.name}: utterance {utterance.id} has no reference. Give it a line of "
                "ID WORD ... in --ref, or leave it out, as with `asrkit subset`."
            )
    if unused and not present_only:
        raise AsrkitError(
            f"{hypotheses.name} has no utterance for {counted(len(unused), 'reference')}: "
            f"{some_of(sorted(unused))}. Decode them too, or pass --present-only."
        )

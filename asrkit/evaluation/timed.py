"""Scoring a stream: which of its timed commands were found, how soon, and what else was heard."""

import json
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from asrkit.errors import AsrkitError, some_of
from asrkit.evaluation.tables import Summary, TextTable
from asrkit.text import numbered_lines, read_text

TOLERANCE = 0.5  # seconds by which a sentence may lie outside its reference
_PAUSE = 0.5  # seconds between timed words that part them into sentences
_UNSCORED = "ignore_time_segment_in_scoring"  # as STM files say it
_UNNAMED = ""  # the recording of a file that names none


class Timed(NamedTuple):
    """A sentence, in seconds from the start of its recording."""

    start: float
    end: float
    text: str
    decided: float | None = None


Recordings = dict[str, list[Timed]]


def read_references(path: Path, encoding: str) -> Recordings:
    """A .ctm or .stm file, or else lines of START END WORD ..., as Audacity exports labels."""
    kind = path.suffix.lower()
    form = {".ctm": "ID CHANNEL START LENGTH WORD", ".stm": "ID CHANNEL SPEAKER START END WORD ..."}
    found: Recordings = defaultdict(list)
    for number, line in numbered_lines(path, encoding):
        if line.startswith((";;", "\\")):  # comments, and Audacity's ranges of frequencies
            continue
        fields = line.split()
        try:
            first = {".ctm": 2, ".stm": 3}.get(kind, 0)
            start, end = (float(x.replace(",", ".")) for x in fields[first : first + 2])
            words = fields[first + 2 :]
            if kind == ".ctm":
                end, words = start + end, [words[0]]
            elif kind == ".stm" and words and words[0].startswith("<") and words[0].endswith(">"):
                words = words[1:]
            if not 0 <= start <= end < math.inf:
                raise ValueError
        except ValueError, IndexError:
            raise AsrkitError(
                f"{path}, line {number}: it gives no span of time. Write "
                f"{form.get(kind, 'START END WORD ...')}, in seconds; or name the file .ctm or "
                ".stm if it is one."
            ) from None
        found[fields[0] if first else _UNNAMED].append(Timed(start, end, " ".join(words)))
    return {key: _sentences(x) if kind == ".ctm" else sorted(x) for key, x in found.items()}


def read_hypotheses(path: Path, encoding: str) -> Recordings:
    """The lines of `listen`, or the list of `transcribe --json`."""
    text = read_text(path, encoding)
    try:
        if text.lstrip().startswith("["):
            return {
                record["id"]: _sentences([_timed(x, "word") for x in record["words"]])
                for record in json.loads(text)
            }
        return {_UNNAMED: [_timed(json.loads(x), "text") for x in text.split("\n") if x.strip()]}
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise AsrkitError(
            f"{path} has no timed sentences, or is cut short. With timed references, give what "
            "`listen` or `transcribe --json` printed."
        ) from error


def _timed(record: Any, label: str) -> Timed:
    start, end = float(record["start"]), float(record["end"])
    decided = float(record["decided"]) if "decided" in record else None
    return Timed(start, end, str(record[label]), decided)


def _sentences(words: list[Timed]) -> list[Timed]:
    sentences: list[Timed] = []
    for word in sorted(words):
        if sentences and word.start - sentences[-1].end < _PAUSE:
            last = sentences.pop()
            word = Timed(last.start, max(last.end, word.end), f"{last.text} {word.text}")
        sentences.append(word)
    return sentences


def score_stream(
    name: str,
    references: Recordings,
    hypotheses: Recordings,
    tokens: Callable[[str], list[str]],
    seconds: float | None,
) -> Summary:
    """One system's counts. Without `seconds`, each recording ends with the last thing in it."""
    if _UNNAMED in references.keys() | hypotheses.keys():
        if (count := max(len(references), len(hypotheses))) > 1:
            raise AsrkitError(
                f"{name} cannot be paired with its references: one side has {count} recordings, "
                "and the other names none. Score one recording at a time."
            )
        references, hypotheses = (
            {_UNNAMED: next(iter(x.values()), [])} for x in (references, hypotheses)
        )
    if missing := references.keys() - hypotheses.keys():
        raise AsrkitError(
            f"{name} has nothing for {some_of(sorted(missing))}. Transcribe them too."
        )
    commands = wrong = false_alarms = 0
    found: list[tuple[Timed, Timed]] = []
    total = 0.0
    for key, said in hypotheses.items():
        every = references.get(key, [])
        total += max((x.end for x in (*every, *said)), default=0)
        wanted = [x for x in every if tokens(x.text)]
        answers, strays = _assigned(wanted, said)
        false_alarms += strays
        for command, heard in zip(wanted, answers, strict=True):
            if command.text.lower() == _UNSCORED:
                continue
            commands, expected = commands + 1, tokens(command.text)
            if heard and tokens(" ".join(x.text for x in heard)) == expected:
                heard = [heard[-1]._replace(text=command.text)]  # it came in parts
            if right := [x for x in heard if tokens(x.text) == expected]:
                found.append((command, right[0]))
            elif heard:
                wrong += 1
            false_alarms += len(heard[1:])
    delays = sorted(x.decided - command.end for command, x in found if x.decided is not None)
    seconds = seconds or total
    return {
        "system": name,
        "seconds": seconds,
        "commands": commands,
        "found": len(found),
        "found_rate": 100 * len(found) / commands if commands else None,
        "wrong": wrong,
        "missed": commands - len(found) - wrong,
        "false_alarms": false_alarms,
        "false_alarms_per_hour": 3600 * false_alarms / seconds if seconds else None,
        "median_delay": median(delays) if delays else None,
        "delay_90": delays[math.ceil(0.9 * len(delays)) - 1] if delays else None,
    }


def _assigned(wanted: list[Timed], said: list[Timed]) -> tuple[list[list[Timed]], int]:
    """For each reference, the sentences that overlap it most; and how many are near none."""
    answers: list[list[Timed]] = [[] for _ in wanted]
    starts, ends = [x.start for x in wanted], list(accumulate((x.end for x in wanted), max))
    strays = 0
    for sentence in sorted(said, key=lambda x: x.start):
        near = range(
            bisect_left(ends, sentence.start - TOLERANCE),
            bisect_left(starts, sentence.end + TOLERANCE),
        )
        overlaps = {
            i: min(wanted[i].end, sentence.end) - max(starts[i], sentence.start) for i in near
        }
        if overlaps:
            answers[max(overlaps, key=overlaps.__getitem__)].append(sentence)
        else:
            strays += 1
    return answers, strays


def stream_table(systems: list[Summary]) -> TextTable:
    """A table with a row for each system."""
    columns = {
        "commands": ("commands", 0),
        "found %": ("found_rate", 1),
        "wrong": ("wrong", 0),
        "missed": ("missed", 0),
        "false alarms": ("false_alarms", 0),
        "an hour": ("false_alarms_per_hour", 1),
        "median delay, s": ("median_delay", 2),
        "90 % within, s": ("delay_90", 2),
    }
    rows = [
        [
            x["system"],
            *("-" if x[key] is None else f"{x[key]:.{n}f}" for key, n in columns.values()),
        ]
        for x in systems
    ]
    return TextTable("", ["system", *columns], rows)

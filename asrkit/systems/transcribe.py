"""Transcribe recordings with a trained or built-in system.

Give audio or video files of any sample rate, or folders of them. It prints a line of ID WORD ...
for each. If a recording has no words, or the system rejects it, only the id is printed.

Example:
  asrkit transcribe --system system.h5 one.wav two.wav
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from asrkit.archive.files import write_now
from asrkit.corpus.entry import Entry
from asrkit.corpus.folders import path_id
from asrkit.corpus.loading import Loader
from asrkit.corpus.sources import Layout, list_entries
from asrkit.errors import AsrkitError
from asrkit.frontend.activity import MAX_PIECE, MIN_PAUSE
from asrkit.parallel import ONE_WORKER, Workers, bundled, in_lists
from asrkit.pipeline.flow import Log, Task
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import REQUIRED, encoding_setting, setting, skip_bad_setting
from asrkit.stages.common.new_words import lexicon_setting
from asrkit.stages.common.searching import reject_setting, strictness_setting
from asrkit.stages.import_ import channel_setting
from asrkit.systems.ready import system_setting
from asrkit.systems.system import Piece, System, Word, is_rejected
from asrkit.utterance import USABLE, Batch, Utterance

_LONG_COMMAND = 4.0  # seconds
_TRY_SPLITTING = (
    "it was taken as one sentence, and rejected. If it holds several commands, pass --split-over 0."
)
_MOST_COPIES = 32  # of one video, in memory at once


class _Transcript(NamedTuple):
    id: str
    words: list[Word]
    rejected: int  # pieces of the recording
    skipped: str


class SystemSettings(Operation):
    """A finished system, and what may be changed in it at the time of use."""

    system: Path | str = system_setting("english")
    grammar: Path | str | None = setting(
        None, "A JSGF grammar, or a list with one phrase on each line.", shown="the system's"
    )
    lm: Path | str | None = setting(None, "An ARPA n-gram language model, instead of a grammar.")
    lexicon: Path | str | None = lexicon_setting()
    encoding: str = encoding_setting()
    reject: bool = reject_setting()
    strictness: float | None = strictness_setting(None)

    def loaded(self, run: Run, *, min_pause: float | None, split_over: float = MAX_PIECE) -> System:
        """The system, whose files the run's output will not replace."""
        system = System(
            self.system,
            grammar=self.grammar,
            lm=self.lm,
            lexicon=self.lexicon,
            encoding=self.encoding,
            reject=self.reject,
            strictness=self.strictness,
            split_over=split_over,
            min_pause=min_pause,
        )
        run.protect_sources(system.provenance)
        return system


class Transcribe(SystemSettings, command="transcribe"):
    """Write the words of recordings."""

    inputs, is_binary = 0, False

    recordings: tuple[Path | str, ...] = setting(
        REQUIRED, "Files or folders.", argument=True, metavar="RECORDING..."
    )
    json: bool = setting(False, "Write JSON, with each word's times and confidence.")
    one_speaker: bool = setting(
        False, "Adapt to all the recordings together. They must be of one speaker in one place."
    )
    split_over: float = setting(
        MAX_PIECE,
        "Split a recording that is longer than this many seconds at its pauses. A shorter one is "
        "taken as one sentence.",
        between=(0, None),
    )
    min_pause: float = setting(
        MIN_PAUSE, "The shortest pause to split at, in seconds.", between=(0.1, 60)
    )
    channel: int | None = channel_setting()
    skip_bad: bool = skip_bad_setting()

    def write(self, run: Run, *inputs: Input) -> None:
        paths = tuple(map(Path, self.recordings))
        if archive := next((path for path in paths if path.suffix == ".h5"), None):
            raise AsrkitError(
                f"{archive} is an archive, not a recording. Use `asrkit decode --system` on it."
            )
        entries = _entries(paths)
        run.protect(entry.path for entry in entries if entry.path)
        system = self.loaded(run, split_over=self.split_over, min_pause=self.min_pause)
        rejected, records = 0, []
        # Lines for a person or a program to read come as they are ready.
        with run.output_file() if run.output else nullcontext(sys.stdout.buffer) as file:
            for transcript in self._transcripts(run, system, entries):
                rejected += transcript.rejected
                if self.json:
                    records.append(_record(transcript))
                else:
                    line = " ".join([transcript.id, *(x.word for x in transcript.words)])
                    write_now(file, f"{line}\n".encode())
            run.counts.require_some()
            if self.json:
                write_now(file, f"{json.dumps(records, ensure_ascii=False, indent=2)}\n".encode())
        run.finish(system.provenance, f"{rejected:,} rejected" if rejected else "")

    def _transcripts(self, run: Run, system: System, entries: list[Entry]) -> Iterator[_Transcript]:
        inner = run.workers if self.one_speaker or len(entries) == 1 else ONE_WORKER
        if run.workers.remote:
            entries = [entry.absolute() for entry in entries]

        def work(task: list[Entry], log: Log) -> tuple[Batch, list[_Transcript]]:
            batch: Batch = []
            transcripts = []
            for group in [task] if self.one_speaker else _by_video(task):
                utterances, recordings = zip(
                    *(self._read(system, x, inner, log) for x in group), strict=True
                )
                if len(group) > 1 and not self.one_speaker:
                    system.watch([piece for pieces in recordings for piece in pieces])
                together = [list(recordings)] if self.one_speaker else [[x] for x in recordings]
                found = [words for some in together for words in system.words(some, inner)]
                for utterance, pieces, words in zip(utterances, recordings, found, strict=True):
                    remarks = dict.fromkeys(piece.utterance.status.reason for piece in pieces)
                    log.remarks += [(utterance.id, remark) for remark in remarks if remark]
                    rejected = sum(map(is_rejected, pieces))
                    is_whole = utterance.seconds <= self.split_over and len(pieces) == 1
                    if rejected and is_whole and utterance.seconds > _LONG_COMMAND:
                        log.remarks.append((utterance.id, _TRY_SPLITTING))
                    transcripts.append(
                        _Transcript(utterance.id, words, rejected, utterance.skipped)
                    )
                batch += utterances
            return batch, transcripts

        videos = list(_by_video(entries))
        bundles = ([x for video in some for x in video] for some in bundled(videos, len(videos)))
        groups = [entries] if self.one_speaker else bundles
        tasks = (Task(len(group), 0, group) for group in groups)
        with run.map(work, tasks, len(entries), may_fork=system.may_fork) as results:
            for transcripts in results:
                yield from transcripts

    def _read(
        self, system: System, entry: Entry, workers: Workers, log: Log
    ) -> tuple[Utterance, list[Piece]]:
        with Loader(self.channel, all_voices=True) as loader:
            utterance, sound = loader.load(entry)
        try:
            pieces = system.pieces(utterance, sound, workers)
            utterance.status = USABLE
        except AsrkitError as error:
            pieces = []
            utterance.fail(str(error))
        if sound and utterance.is_usable:
            utterance.remark(system.bandwidth_remark(sound.rate))
        log.settle([utterance], self.command, skip_bad=self.skip_bad)
        return utterance, pieces


def _by_video(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Neighbours that name one video, as noisy copies do, are read together."""
    for _, group in groupby(entries, lambda x: (x.video or x.id, x.video_start, x.start)):
        yield from in_lists(group, _MOST_COPIES)


def _entries(paths: tuple[Path, ...]) -> list[Entry]:
    """In the order given. Where two would share an id, it is their paths that name them."""
    entries = [
        entry
        for path in dict.fromkeys(paths)
        for entry in (
            list_entries(path, Layout(folders="ignore")).values()
            if path.is_dir()
            else [Entry(path_id(Path(path.name)), path)]
        )
    ]
    for suffixed in (False, True):
        uses = Counter(entry.id for entry in entries)
        entries = [
            entry._replace(id=path_id(entry.path) + (entry.path.suffix if suffixed else ""))
            if entry.path and uses[entry.id] > 1
            else entry
            for entry in entries
        ]
    return entries


def word_records(words: list[Word]) -> list[dict[str, object]]:
    """Words as JSON gives them."""
    return [Word(word, *(round(x, 3) for x in numbers))._asdict() for word, *numbers in words]


def _record(transcript: _Transcript) -> dict[str, object]:
    text = " ".join(x.word for x in transcript.words)
    record = {"id": transcript.id, "text": text, "words": word_records(transcript.words)}
    faults = {"rejected": transcript.rejected, "skipped": transcript.skipped}
    return {**record, **{name: value for name, value in faults.items() if value}}

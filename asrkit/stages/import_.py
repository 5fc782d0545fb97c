"""Read sound or video recordings, and any transcripts, into an archive.

SOURCE is one of:
  a recording or a folder of them, with any .txt, .lab, .wrd or .phn transcripts
  a folder with a subfolder for each word, or a LibriSpeech folder
  a CSV or TSV file with headings such as path, text, speaker, start, end
  a Kaldi data directory, or a .scp or .ark of features or WAV files
  a Sphinx .transcription
  an archive whose video files have moved to --recordings

Video is not copied: the archive stores the paths of the files.

Examples:
  asrkit import data/train -o train.h5
  asrkit import TIMIT/TRAIN --phones --speaker-pattern '/(.+)/' -o train.h5
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.reader import BATCH_ROWS
from asrkit.archive.schema import SEGMENTS, Schema, Stream, audio_stream
from asrkit.corpus.audio import resample
from asrkit.corpus.cutting import SpeechFinder, cut_at_pauses
from asrkit.corpus.entry import Entries, Entry
from asrkit.corpus.headings import HEADINGS
from asrkit.corpus.kaldi_lists import frame_shift
from asrkit.corpus.labels import Reading, survey
from asrkit.corpus.loading import Loader, load_labels, origin, pipes_copied
from asrkit.corpus.sources import (
    FOLDER_MEANINGS,
    SYNTHETIC_MARKER,
    Layout,
    files_read,
    list_entries,
    report_untranscribed,
)
from asrkit.errors import AsrkitError
from asrkit.frontend.activity import MIN_PAUSE, sound_spans
from asrkit.messages import LOGGER, warn
from asrkit.pipeline.flow import Flow, Log, Task
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import (
    REQUIRED,
    encoding_setting,
    keep_setting,
    setting,
    skip_bad_setting,
)
from asrkit.pipeline.stage import Stage
from asrkit.stages.common.kaldi_features import FRAME_SHIFT, are_features, feature_reader
from asrkit.stages.common.repointing import repointed
from asrkit.utterance import Batch, State

_USUAL_RATE = 16_000
_BYTES_PER_SECOND = 20_000  # a guess between WAV and FLAC, to size batches without opening files
_UNSIZED_SECONDS = 10.0  # a guess for what a command or an ark gives


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, TypeError) as error:
        raise ValueError(f"not a regular expression: {error}.") from error


def _heading(text: str) -> tuple[str, str]:
    role, _, heading = str(text).partition("=")
    if not heading or role not in HEADINGS:
        raise ValueError(f"it takes ROLE=HEADING. Give one of the roles {', '.join(HEADINGS)}.")
    return role, heading


def channel_setting() -> Any:
    """Which channel of a recording is read."""
    return setting(
        None,
        "The channel to take, counting from 1.",
        between=(1, None),
        shown="the one with speech",
    )


class CorpusSettings(Operation):
    """How a corpus is laid out, where that is not plain."""

    _: KW_ONLY
    rate: int | None = setting(
        None,
        "Resample to this many Hz.",
        between=(1000, 384_000),
        shown="the recordings' rate, at most 16000",
    )
    channel: int | None = channel_setting()
    recordings: Path | str | None = setting(
        None,
        "The folder that holds the files that SOURCE lists, if they have moved.",
        metavar="FOLDER",
    )
    labels: Path | str | None = setting(
        None,
        "An HTK master label file, or a folder of transcript files.",
        shown="beside the recordings",
    )
    folders: str | None = setting(
        None,
        "What the recordings' folders are named for.",
        choices=FOLDER_MEANINGS,
        shown="words, if they look like words",
    )
    column: tuple[str, ...] = setting(
        (),
        f"A table's own heading for {', '.join(HEADINGS)}.",
        parse=_heading,
        metavar="ROLE=HEADING",
    )
    speaker_pattern: str | None = setting(
        None,
        "Take the speaker from each id: the pattern's first group, or else the whole match.",
        parse=_pattern,
        metavar="REGEX",
    )
    allow_commands: bool = setting(False, "Run the shell commands in wav.scp.")
    encoding: str = encoding_setting()


class Import(Stage, CorpusSettings, command="import"):
    """Read recordings and their transcripts: a folder, a table, or Kaldi's or Sphinx's lists."""

    inputs = 0

    source: Path | str = setting(REQUIRED, "The corpus.", argument=True)
    _: KW_ONLY
    phones: bool | None = setting(
        None,
        "What the transcripts are made of.",
        option="--phones/--words",
        shown="words, unless only phones are labelled",
    )
    split: bool = setting(
        False,
        "Split each recording at its pauses. Its transcript must have a line or a word for each "
        "piece.",
    )
    min_pause: float | None = setting(
        None, "The shortest pause to split at, in seconds.", between=(0.1, 60), shown=str(MIN_PAUSE)
    )
    frame_shift: float | None = setting(
        None,
        "The frame shift of Kaldi features, in ms.",
        between=(1, 500),
        shown=f"the directory's, or {FRAME_SHIFT:g}",
    )
    list_files: bool = setting(False, "Only print the files that would be read.")
    skip_bad: bool = skip_bad_setting()
    keep: tuple[str, ...] = keep_setting()

    def check_output(self, run: Run) -> None:
        run.check_output(binary=not self.list_files)

    def write(self, run: Run, *inputs: Input) -> None:
        if not self.list_files:
            super().write(run)
            return
        # How the files would be understood is for the import itself to say.
        run.callback(LOGGER.setLevel, LOGGER.level)
        LOGGER.setLevel("ERROR")
        files = dict.fromkeys(self.files_read(run))
        with run.output_file() as listing:
            listing.writelines(bytes(path) + b"\n" for path in files)

    def files_read(self, run: Run) -> Iterator[Path]:
        """The recordings, labels and lists; some more than once."""
        source = Path(self.source)
        return (
            iter([source])
            if is_archive(source)
            else files_read(source, self._entries(run).values())
        )

    def flow(self, run: Run, *inputs: Input) -> Flow:
        if self.list_files:
            raise AsrkitError("--list-files gives no archive. Use it only in a command alone.")
        source = Path(self.source)
        if is_archive(source):
            flow = repointed(run.archive(source), self.recordings)
            return replace(flow, provenance=self.after(flow.provenance))
        entries = self._entries(run)
        folder = source if source.is_dir() else source.parent
        report_untranscribed(source, entries)
        labelled = entries.values() if entries.labelled else ()
        reading = survey((file for entry in labelled for file in entry.labels), self.phones)
        if reading.phones and not self.phones:
            warn("the labels are read as phones; pass --words if they are words")

        features = are_features(entries.values())
        for name in ("rate", "channel", "split", "system") if features else ("frame_shift",):
            if name in self.changed():
                flag, held = self.parameters()[name].flag, "features" if features else "recordings"
                raise AsrkitError(f"{flag} has no effect on {held}. Leave it out.")
        if features:
            shift = self.frame_shift or frame_shift(source, self.encoding) or FRAME_SHIFT
            streams, read = feature_reader(entries, shift)
        else:
            run.enter_context(pipes_copied(entries))
            rate = self.rate or _first_rate(entries.values())
            streams = _sound_streams(rate, reading)
            read = partial(self._read_sound, rate, reading, self.speech_finder(run))

        def tasks(seconds: float) -> Iterator[Task]:
            listed = entries.values()
            return _tasks(map(Entry.absolute, listed) if is_remote else listed, seconds)

        def make(part: list[Entry], wanted: Collection[str], log: Log) -> Batch:
            batch = read(part)
            # Among many clips a few are always broken outright, which stops nothing.
            broken = [u for u in batch if u.status.state is State.LACKING and not u.video]
            for utterance in broken:
                utterance.fail(utterance.status.reason)
            log.settle(broken, self.command, skip_bad=True)
            return log.settle(batch, self.command, skip_bad=self.skip_bad)

        is_remote = bool(run.workers.remote)
        schema = Schema(streams, keep=self.keep, phone_labels=reading.phones)
        provenance = self.after(Provenance(synthetic=(folder / SYNTHETIC_MARKER).is_file()))
        return Flow(str(source), schema, provenance, len(entries), tasks, make, entries.__iter__)

    def speech_finder(self, run: Run) -> SpeechFinder | None:
        """What tells where recordings are cut, if they are."""
        find = partial(sound_spans, min_pause=self.min_pause or MIN_PAUSE)
        return find if self.split or self.min_pause else None

    def _entries(self, run: Run) -> Entries:
        layout = Layout(
            Path(self.recordings) if self.recordings else None,
            Path(self.labels) if self.labels else None,
            dict(map(_heading, self.column)),
            _pattern(self.speaker_pattern) if self.speaker_pattern else None,
            self.allow_commands,
            self.folders,
            self.encoding,
        )
        entries = list_entries(Path(self.source), layout)
        run.protect(files_read(Path(self.source), entries.values()))
        return entries

    def _read_sound(
        self, rate: int, reading: Reading, find: SpeechFinder | None, entries: list[Entry]
    ) -> Batch:
        batch = []
        with Loader(self.channel) as loader:
            for entry in entries:
                utterance, sound = loader.load(entry)
                if sound and not self.rate and min(sound.rate, _USUAL_RATE) != rate:
                    raise AsrkitError(
                        f"{origin(entry)} is at {sound.rate} Hz, and the recordings before it give "
                        f"{rate} Hz. Choose one for all, such as --rate {min(sound.rate, rate)}."
                    )
                for level, spans in load_labels(entry, reading, utterance, sound).items():
                    utterance.streams[f"aligned_{level}s"] = np.array(spans, SEGMENTS)
                if sound:
                    utterance.streams["audio"] = resample(sound.samples, sound.rate, rate)
                    utterance.seconds = len(utterance.streams["audio"]) / rate
                elif utterance.status.state is State.LACKING and utterance.video:
                    utterance.remark(f"it has no sound: {utterance.status.reason}")
                pieces = [utterance]
                if find and utterance.is_usable:
                    try:
                        pieces = cut_at_pauses(entry, utterance, rate, find)
                    except AsrkitError as error:
                        utterance.fail(str(error))
                batch += pieces
        return batch


def is_archive(path: Path) -> bool:
    """Whether a file is HDF5."""
    return path.is_file() and bool(h5py.is_hdf5(path))


def _sound_streams(rate: int, reading: Reading) -> dict[str, Stream]:
    return {"audio": audio_stream(rate)} | {
        f"aligned_{level}s": Stream(0, FrontEnd(), dtype=SEGMENTS, content=level)
        for level in reading.levels
    }


def _first_rate(entries: Iterable[Entry]) -> int:
    for entry in entries:
        with suppress(AsrkitError), Loader(None) as loader:  # a fault is reported in its turn
            if not entry.problem and (rate := loader.rate(entry)):
                return min(rate, _USUAL_RATE)
    return _USUAL_RATE


def _tasks(entries: Iterable[Entry], most_seconds: float) -> Iterator[Task]:
    batch, seconds = [], 0.0
    for entry in entries:
        batch.append(entry)
        if entry.end:
            seconds += entry.end - entry.start
        elif entry.command or entry.offset:
            seconds += _UNSIZED_SECONDS
        elif entry.path:
            with suppress(OSError):
                seconds += entry.path.stat().st_size / _BYTES_PER_SECOND
        if seconds >= most_seconds or len(batch) == BATCH_ROWS:
            yield Task(len(batch), seconds, batch)
            batch, seconds = [], 0.0
    if batch:
        yield Task(len(batch), seconds, batch)

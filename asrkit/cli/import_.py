"""`asrkit import`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import h5py
import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.files import atomic_output
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.reader import BATCH_ROWS, BATCH_SECONDS
from asrkit.archive.schema import SEGMENTS, Schema, Stream, audio_stream
from asrkit.cli import options
from asrkit.cli.import_features import are_features, import_features
from asrkit.cli.messages import note
from asrkit.cli.repoint import repoint
from asrkit.cli.runner import Run
from asrkit.corpus.audio import resample
from asrkit.corpus.cutting import cut_at_pauses
from asrkit.corpus.entry import Entry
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
from asrkit.scratch import DiskDict
from asrkit.text import current_encoding
from asrkit.utterance import Batch, usable

_USUAL_RATE = 16_000
_BYTES_PER_SECOND = 20_000  # a guess between WAV and FLAC, to size batches without opening files
_UNSIZED_SECONDS = 10.0  # a guess for what a command or an ark gives


def _check_pattern(_ctx: click.Context, _param: click.Parameter, text: str | None) -> str | None:
    try:
        re.compile(text or "")
    except re.error as error:
        raise click.BadParameter(f"not a regular expression: {error}.") from error
    return text


def _headings(columns: tuple[str, ...]) -> dict[str, str]:
    named = {role: heading for role, _, heading in (column.partition("=") for column in columns)}
    if not (all(named.values()) and named.keys() <= HEADINGS.keys()):
        roles = ", ".join(HEADINGS)
        raise AsrkitError(f"--column takes ROLE=HEADING. Give one of the roles {roles}.")
    return named


@click.command()
@click.argument("source", type=options.PATH)
@click.option(
    "--rate",
    type=click.IntRange(1000, 384_000),
    help="Resample to this many Hz.  [default: the recordings' rate, at most 16000]",
)
@options.channel
@click.option(
    "--recordings",
    type=options.PATH,
    metavar="FOLDER",
    help="Where the files that SOURCE names are, if they are elsewhere or have moved.",
)
@click.option(
    "--labels",
    type=options.PATH,
    help="An HTK master label file, or a folder of transcript files.  "
    "[default: beside the recordings]",
)
@click.option(
    "--folders",
    type=click.Choice(FOLDER_MEANINGS),
    help="What the recordings' folders are named for.  [default: words, if they look like words]",
)
@click.option(
    "--phones/--words",
    default=None,
    help="What the transcripts are made of.  [default: words, unless only phones are labelled]",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=HEADING",
    help=f"A table's own heading for {', '.join(HEADINGS)}. Repeatable.",
)
@click.option(
    "--speaker-pattern",
    metavar="REGEX",
    callback=_check_pattern,
    help="Take the speaker from each id: the first group, or all that matches.",
)
@click.option(
    "--split",
    is_flag=True,
    help="Cut each recording at its pauses. A transcript then needs a line or word for each.",
)
@options.min_pause
@click.option("--allow-commands", is_flag=True, help="Run the shell commands in wav.scp.")
@click.option(
    "--frame-shift", default=10.0, type=options.Number(1, 500), help="Of Kaldi features, in ms."
)
@click.option("--list-files", is_flag=True, help="Only print the files that would be read.")
@options.encoding
@options.stage(text=True)
def command(run: Run, source: Path, **given: Any) -> None:
    """Read sound or video recordings, and any transcripts, into an archive.

    \b
    SOURCE is one of:
      a folder of recordings, or one, each with any .txt, .lab, .wrd or .phn
      a folder with a folder for each word, or LibriSpeech's folders
      a CSV or TSV file with headings such as path, text, speaker, start, end
      a Kaldi data directory, or a .scp or .ark of features or WAV files
      a Sphinx .transcription
      an archive whose video files have moved to --recordings

    Video stays in its files; the archive holds their paths.

    \b
    Examples:
      asrkit import data/train -o train.h5
      asrkit import TIMIT/TRAIN --phones --speaker-pattern '/(.+)/' -o train.h5
    """
    run.check_output(text=given["list_files"])
    if source.is_file() and h5py.is_hdf5(source):
        repoint(run, source, given["recordings"])
        return
    layout = Layout(
        given["recordings"],
        given["labels"],
        _headings(given["columns"]),
        re.compile(given["speaker_pattern"]) if given["speaker_pattern"] else None,
        given["allow_commands"],
        given["folders"],
        current_encoding(),
    )
    entries = list_entries(source, layout)
    folder = source if source.is_dir() else source.parent
    run.protect(files_read(source, entries.values()))
    if given["list_files"]:
        with atomic_output(run.output) as listing:
            files = dict.fromkeys(files_read(source, entries.values()))
            listing.writelines(bytes(path) + b"\n" for path in files)
        return
    if source.suffix.lower() in (".scp", ".ark"):  # the tables beside it are read too
        run.protect([folder])
    report_untranscribed(source, entries)

    reading = survey((file for entry in entries.values() for file in entry.labels), given["phones"])
    if reading.phones and not given["phones"]:
        note("the labels are taken for phones; pass --words if they are words")
    provenance = run.provenance(Provenance(synthetic=(folder / SYNTHETIC_MARKER).is_file()))
    provenance.history[-1]["settings"]["phones"] = reading.phones  # `train-hmm` looks it up
    features = are_features(entries.values())
    for name in ("rate", "channel", "split") if features else ("frame_shift",):
        if options.was_given(name):
            option, held = name.replace("_", "-"), "features" if features else "recordings"
            raise AsrkitError(f"--{option} has no effect on {held}. Leave it out.")
    if features:
        stated = None if options.was_given("frame_shift") else frame_shift(source, layout.encoding)
        import_features(run, entries, provenance, stated or given["frame_shift"])
    else:
        pause = given["min_pause"] if given["split"] or options.was_given("min_pause") else None
        with pipes_copied(entries):
            _import_sound(run, entries, provenance, reading, given["rate"], given["channel"], pause)


def _import_sound(
    run: Run,
    entries: DiskDict[Entry],
    provenance: Provenance,
    reading: Reading,
    rate: int | None,
    channel: int | None,
    min_pause: float | None,
) -> None:
    target = rate or _first_rate(entries.values())

    def work(part: list[Entry]) -> Batch:
        batch = []
        with Loader(channel) as loader:
            for entry in part:
                utterance, sound = loader.load(entry)
                if sound and not rate and min(sound.rate, _USUAL_RATE) != target:
                    raise AsrkitError(
                        f"{origin(entry)} is at {sound.rate} Hz, and the recordings before it give "
                        f"{target} Hz. Choose one for all, such as "
                        f"--rate {min(sound.rate, target)}."
                    )
                for level, spans in load_labels(entry, reading, utterance, sound).items():
                    utterance.streams[f"aligned_{level}s"] = np.array(spans, SEGMENTS)
                if sound:
                    utterance.streams["audio"] = resample(sound.samples, sound.rate, target)
                    utterance.seconds = len(utterance.streams["audio"]) / target
                pieces = [utterance]
                if min_pause and usable(pieces):
                    try:
                        pieces = cut_at_pauses(entry, utterance, target, min_pause)
                    except AsrkitError as error:
                        utterance.problem = str(error)
                batch += pieces
        return batch

    streams = {"audio": audio_stream(target)} | {
        f"aligned_{level}s": Stream(0, FrontEnd(), dtype=SEGMENTS, content=level)
        for level in reading.levels
    }
    schema = Schema(streams, keep=run.keep)
    tasks = _batches(map(Entry.for_workers, entries.values()))
    run.write(schema, provenance, work, tasks, len(entries), _name_the_soundless, check_all=False)


def _name_the_soundless(batch: Batch) -> None:
    """Among many clips a few are always broken, and their other half may still serve."""
    for utterance in batch:
        if utterance.idle and utterance.video:
            note(f"utterance {utterance.id} has no sound: {utterance.problem}")
            utterance.problem = ""


def _first_rate(entries: Iterable[Entry]) -> int:
    for entry in entries:
        with suppress(AsrkitError), Loader(None) as loader:  # a fault is reported in its turn
            if not entry.problem and (rate := loader.rate(entry)):
                return min(rate, _USUAL_RATE)
    return _USUAL_RATE


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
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
        if seconds >= BATCH_SECONDS or len(batch) == BATCH_ROWS:
            yield batch
            batch, seconds = [], 0.0
    if batch:
        yield batch

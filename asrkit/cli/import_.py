"""`asrkit import`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from asrkit.archive.container import Provenance
from asrkit.archive.reader import BATCH_ROWS, BATCH_SECONDS
from asrkit.archive.schema import Schema, audio_stream
from asrkit.cli import options
from asrkit.cli.messages import counted, note
from asrkit.cli.runner import Run
from asrkit.corpus.audio import resample, sample_rate
from asrkit.corpus.loading import load_entry
from asrkit.corpus.sources import SYNTHETIC_MARKER, Entry, list_entries
from asrkit.errors import AsrkitError, some_of
from asrkit.utterance import Batch

_USUAL_RATE = 16_000
_BYTES_PER_SECOND = 20_000  # a guess between WAV and FLAC, to size batches without opening files


@click.command()
@click.argument("source", type=options.PATH)
@click.option(
    "--rate",
    type=click.IntRange(1000, 384_000),
    help="Resample to this many Hz.  [default: the recordings' rate, at most 16000]",
)
@click.option(
    "--channel",
    type=click.IntRange(1),
    help="The channel to take, counting from 1.  [default: the loudest]",
)
@options.stage()
def command(run: Run, source: Path, rate: int | None, channel: int | None) -> None:
    """Read sound or video recordings, and any transcripts, into an archive.

    SOURCE is a Kaldi data directory (wav.scp, and optionally text, utt2spk, segments and
    video.scp), a folder of recordings with an optional .txt or .lab beside each, or one recording.
    Video stays in its files; the archive holds their paths.

    \b
    Example:
      asrkit import data/train -o train.h5
    """
    source = source.parent if source.name in ("wav.scp", "video.scp") else source
    entries = list_entries(source)
    run.protect(path for entry in entries for path in (entry.path, entry.video) if path)
    target = rate or _first_rate(entries)

    def work(part: list[Entry]) -> Batch:
        batch = []
        for entry in part:
            utterance, sound = load_entry(entry, channel)
            if sound and not rate and min(sound.rate, _USUAL_RATE) != target:
                raise AsrkitError(
                    f"{entry.path} is at {sound.rate} Hz, and the recordings before it give "
                    f"{target} Hz. Choose one for all, such as --rate {min(sound.rate, target)}."
                )
            if sound:
                utterance.streams["audio"] = resample(sound.samples, sound.rate, target)
                utterance.seconds = len(utterance.streams["audio"]) / target
            batch.append(utterance)
        return batch

    lacking = [entry.id for entry in entries if entry.text is None]
    if 0 < len(lacking) < len(entries):
        note(f"no transcript for {counted(len(lacking), 'utterance')}: {some_of(lacking)}")
    schema = Schema({"audio": audio_stream(target)}, keep=run.keep)
    provenance = run.provenance(Provenance(synthetic=(source / SYNTHETIC_MARKER).is_file()))
    run.write(schema, provenance, work, _batches(entries), len(entries), _name_the_soundless)


def _name_the_soundless(batch: Batch) -> None:
    """Among many clips a few are always broken, and their other half may still serve."""
    for utterance in batch:
        if utterance.idle and utterance.video:
            note(f"utterance {utterance.id} has no sound: {utterance.problem}")
            utterance.problem = ""


def _first_rate(entries: list[Entry]) -> int:
    for path in (entry.path for entry in entries if entry.path):
        with suppress(AsrkitError):  # reported in its turn
            if rate := sample_rate(path):
                return min(rate, _USUAL_RATE)
    return _USUAL_RATE


def _batches(entries: list[Entry]) -> Iterator[list[Entry]]:
    start, seconds = 0, 0.0
    for stop, entry in enumerate(entries, 1):
        if entry.end:
            seconds += entry.end - entry.start
        elif entry.path:
            with suppress(OSError):
                seconds += entry.path.stat().st_size / _BYTES_PER_SECOND
        if seconds >= BATCH_SECONDS or stop in (start + BATCH_ROWS, len(entries)):
            yield entries[start:stop]
            start, seconds = stop, 0.0

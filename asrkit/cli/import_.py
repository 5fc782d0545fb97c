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
from asrkit.corpus.audio import read_audio, resample, sample_rate
from asrkit.corpus.sources import SYNTHETIC_MARKER, Entry, list_entries
from asrkit.errors import AsrkitError, some_of
from asrkit.utterance import Batch, Utterance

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
    """Read recordings, and any transcripts, into an archive.

    SOURCE is a Kaldi data directory (wav.scp, and optionally text, utt2spk and segments), a folder
    of recordings with an optional .txt or .lab beside each, or one recording.

    \b
    Example:
      asrkit import data/train -o train.h5
    """
    source = source.parent if source.name == "wav.scp" else source
    entries = list_entries(source)
    run.protect(entry.path for entry in entries if entry.path)
    run.protect(source / name for name in ("wav.scp", "text", "utt2spk", "segments"))
    target = rate or _first_rate(entries)

    def load(entry: Entry) -> Utterance:
        utterance = Utterance(entry.id, entry.id, entry.speaker, problem=entry.problem)
        utterance.text, utterance.has_text = entry.text or "", entry.text is not None
        if entry.path is None:
            return utterance
        try:
            audio, own = read_audio(entry.path, channel=channel, start=entry.start, end=entry.end)
        except AsrkitError as error:
            utterance.problem = str(error)
            return utterance
        if not rate and min(own, _USUAL_RATE) != target:
            raise AsrkitError(
                f"{entry.path} is at {own} Hz, and the recordings before it give {target} Hz. "
                f"Choose one rate for all, such as --rate {min(own, target)}."
            )
        utterance.streams["audio"] = resample(audio, own, target)
        utterance.seconds = len(utterance.streams["audio"]) / target
        return utterance

    def work(part: list[Entry]) -> Batch:
        return [load(entry) for entry in part]

    lacking = [entry.id for entry in entries if entry.text is None]
    if 0 < len(lacking) < len(entries):
        note(f"no transcript for {counted(len(lacking), 'utterance')}: {some_of(lacking)}")
    schema = Schema({"audio": audio_stream(target)}, keep=run.keep)
    provenance = run.provenance(Provenance(synthetic=(source / SYNTHETIC_MARKER).is_file()))
    run.write(schema, provenance, work, _batches(entries), len(entries))


def _first_rate(entries: list[Entry]) -> int:
    for path in (entry.path for entry in entries if entry.path):
        with suppress(AsrkitError):  # reported in its turn
            return min(sample_rate(path), _USUAL_RATE)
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

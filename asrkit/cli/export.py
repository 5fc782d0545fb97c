"""`asrkit export`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import click

from asrkit.archive.files import atomic_folder, atomic_output
from asrkit.archive.reader import Archive, open_archive
from asrkit.cli import options
from asrkit.cli.messages import note
from asrkit.cli.runner import Run
from asrkit.corpus import export
from asrkit.corpus.sources import SYNTHETIC_MARKER
from asrkit.errors import AsrkitError
from asrkit.hmm.lexicon import SILENCE
from asrkit.utterance import Batch, Utterance


@click.command()
@options.archive_input
@click.option(
    "--format",
    "form",
    default="text",
    type=click.Choice(["text", "ctm", "nbest", "measures", "kaldi"]),
    help="text: ID WORD ... (the hypothesis, else the transcript); ctm: ID 1 START DURATION WORD, "
    "in seconds; nbest: ID RANK SCORE WORD ...; measures: ID NAME VALUE, such as the blind SNR; "
    "kaldi: a data directory of 16-bit WAV files, named by -o.",
)
@click.option(
    "--level",
    type=click.Choice(["word", "phone", "state"]),
    help="What to take from an alignment.  [default: word]",
)
@options.stage(skip_bad=False, keep=False, text=True)
def command(run: Run, source: Path | None, form: str, level: str | None) -> None:
    """Write an archive's words, times or audio for other tools.

    \b
    Example:
      asrkit export test.hyp.h5 --format ctm
    """
    if form == "kaldi" and run.output is None:
        raise AsrkitError("a Kaldi data directory needs a place. Name a folder with -o.")
    with open_archive(source) as archive:
        streams = archive.schema.streams
        stream = _stream(archive, form, level)
        reads = streams.keys() & {stream, "video" if form == "kaldi" else ""}
        tasks = archive.batches()
        with run.map(lambda rows: archive.read(rows, reads), tasks, len(archive)) as batches:
            if run.output and form == "kaldi":
                _write_kaldi(run, archive, batches, run.output)
            else:
                with atomic_output(run.output) as file:
                    for batch in batches:
                        run.settle(batch)
                        file.writelines("".join(_lines(u, form, stream)).encode() for u in batch)
        oracle = stream and streams[stream].front_end.uses_oracle
        run.finish(archive.provenance, "made with an oracle" if oracle else "")


def _stream(archive: Archive, form: str, level: str | None) -> str:
    """The stream to write out; none for the transcript or the measures."""
    if form in ("kaldi", "nbest"):
        return archive.require("audio" if form == "kaldi" else "nbest")
    if form == "measures":
        return ""
    streams = archive.schema.streams
    if f"aligned_{level}s" in streams:
        return f"aligned_{level}s"
    if "words" in streams and level in (None, streams["words"].content):
        return "words"
    if form == "text" and level in (None, "word"):
        note(f"{archive.name} has no hypotheses, so these are its transcripts, where it has them")
        return ""
    return archive.require(f"aligned_{level or 'word'}s")


def _lines(utterance: Utterance, form: str, table: str) -> Iterable[str]:
    if form == "ctm":
        return export.ctm_lines(utterance, table)
    if form == "nbest":
        return export.nbest_lines(utterance)
    if form == "measures":
        return export.measure_lines(utterance)
    if not table:
        return [export.text_line(utterance.id, utterance.text.split())]
    labels = (label for label, *_ in utterance.streams.get(table, ()))
    return [export.text_line(utterance.id, (label for label in labels if label != SILENCE))]


def _write_kaldi(run: Run, archive: Archive, batches: Iterable[Batch], path: Path) -> None:
    def with_audio() -> Iterator[Utterance]:
        for utterance in chain.from_iterable(batches):
            utterance.idle = "audio" not in utterance.streams
            run.settle([utterance])
            if utterance.idle:
                note(f"left out utterance {utterance.id}, which has no audio")
                continue
            if utterance.video and abs(utterance.video_start) > export.MAX_VIDEO_START:
                note(f"left out the video of {utterance.id}, which starts within its file")
            yield utterance

    rates = {name: stream.rate for name, stream in archive.schema.streams.items()}
    with atomic_folder(path) as folder:
        audio_rate, video_rate = int(rates["audio"]), rates.get("video", 0)
        export.write_kaldi_directory(with_audio(), audio_rate, video_rate, folder, path.resolve())
        run.require_some()
        if archive.provenance.synthetic:
            (folder / SYNTHETIC_MARKER).write_text("This speech is synthetic.\n")

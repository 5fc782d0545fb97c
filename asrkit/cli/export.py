"""`asrkit export`."""

from collections.abc import Iterator
from pathlib import Path

import click

from asrkit.archive.files import atomic_folder, atomic_output
from asrkit.archive.reader import Archive, open_archive
from asrkit.cli import options
from asrkit.cli.messages import note
from asrkit.cli.runner import Run
from asrkit.corpus.export import ctm_lines, text_line, write_kaldi_directory
from asrkit.corpus.sources import SYNTHETIC_MARKER
from asrkit.errors import AsrkitError
from asrkit.hmm.lexicon import SILENCE
from asrkit.utterance import Utterance


@click.command()
@options.archive_input
@click.option(
    "--format",
    "form",
    default="text",
    type=click.Choice(["text", "ctm", "kaldi"]),
    help="text: ID WORD ... (the hypothesis, else the transcript); ctm: ID 1 START DURATION WORD, "
    "in seconds; kaldi: a data directory of 16-bit WAV files, named by -o.",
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
        stream = archive.require("audio") if form == "kaldi" else _table(archive, form, level)

        def utterances() -> Iterator[Utterance]:
            for batch in batches:
                run.settle(batch)
                yield from batch

        reads = [stream] if stream else []
        with run.map(
            lambda rows: archive.read(rows, reads), archive.batches(), len(archive)
        ) as batches:
            if run.output and form == "kaldi":
                rate = int(archive.schema.streams["audio"].rate)
                with atomic_folder(run.output) as folder:
                    kept = filter(_has_audio, utterances())
                    write_kaldi_directory(kept, rate, folder, run.output.resolve())
                    if archive.provenance.synthetic:
                        (folder / SYNTHETIC_MARKER).write_text("This speech is synthetic.\n")
            else:
                with atomic_output(run.output) as file:
                    for utterance in utterances():
                        file.write(_lines(utterance, form, stream).encode())
        oracle = stream and archive.schema.streams[stream].front_end.uses_oracle
        run.finish(archive.provenance, "made with an oracle" if oracle else "")


def _table(archive: Archive, form: str, level: str | None) -> str:
    """The stream to write out; none for the transcript."""
    words = archive.schema.streams.get("words")
    if words and level in (None, words.content):
        return "words"
    if form == "text" and level in (None, "word"):
        note(f"{archive.name} has no hypotheses, so these are its transcripts, where it has them")
        return ""
    return archive.require(f"aligned_{level or 'word'}s")


def _lines(utterance: Utterance, form: str, table: str) -> str:
    if form == "ctm":
        return "".join(ctm_lines(utterance, table))
    if not table:
        return text_line(utterance.id, utterance.text.split())
    labels = (label for label, *_ in utterance.streams.get(table, ()))
    return text_line(utterance.id, (label for label in labels if label != SILENCE))


def _has_audio(utterance: Utterance) -> bool:
    if utterance.skipped:
        note(f"left out utterance {utterance.id}, which was skipped by {utterance.skipped}")
    return not utterance.skipped

"""`asrkit train-lm`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from asrkit.archive.files import atomic_output
from asrkit.archive.reader import Archive, open_archive
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.cli.spelling import imported_as_phones, is_unspaced
from asrkit.cli.transcripts import count_words, phone_words
from asrkit.errors import AsrkitError
from asrkit.language.arpa import MAX_ORDER, arpa_lines
from asrkit.language.ngrams import estimate_ngrams
from asrkit.text import bare, syllables_of, word_key, words_of


@click.command()
@options.archive_input
@click.option("--order", default=3, type=click.IntRange(1, MAX_ORDER), help="The longest n-gram.")
@click.option(
    "--characters/--words",
    default=None,
    help="Take each Chinese or Japanese character for a word.  [default: if the text is unspaced]",
)
@options.stage(skip_bad=False, keep=False, text=True)
def command(run: Run, source: Path | None, order: int, characters: bool | None) -> None:
    """Write an ARPA language model of the transcripts, for `decode --lm`.

    \b
    Example:
      asrkit train-lm train.h5 -o lm.arpa
    """
    with open_archive(source) as archive:
        if characters is None:
            characters = is_unspaced(count_words(archive, words_of))
        model = estimate_ngrams(_sentences(run, archive, characters), order)
        model = replace(model, trained_on=run.learned(archive).trained_on)
    with atomic_output(run.output) as file:
        file.writelines(f"{line}\n".encode() for line in arpa_lines(model))
    run.finish(archive.provenance, f"{len(model.words):,} words")


def _sentences(run: Run, archive: Archive, characters: bool) -> Iterator[list[str]]:
    """Each recording's words once, however many copies it has, in their first spellings."""
    split = phone_words if imported_as_phones(archive.provenance.history) else words_of
    seen: set[str] = set()
    spellings: dict[str, str] = {}
    for utterance in archive.utterances():
        if utterance.has_text and utterance.source not in seen:
            seen.add(utterance.source)
            run.done += 1
            words = split(utterance.text)
            if characters and split is words_of:
                words = [part for word in words for part in syllables_of(word)]
            yield [spellings.setdefault(word_key(word), bare(word)) for word in words]
    if not spellings:
        raise AsrkitError(f"{archive.name} has no transcripts. Import it with its text.")

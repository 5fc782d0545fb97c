"""`asrkit score`."""

import json
from pathlib import Path

import click

from asrkit.archive.files import atomic_output
from asrkit.archive.reader import Archive, open_archive
from asrkit.cli import options
from asrkit.cli.messages import counted
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError, some_of
from asrkit.evaluation.scoring import Tally
from asrkit.evaluation.tables import Summary, score_report
from asrkit.text import read_table, word_key, words_of
from asrkit.utterance import Utterance

_BATCH_SECONDS = 3600.0  # words take little room


@click.command()
@options.archive_inputs
@click.option(
    "--ref",
    type=options.PATH,
    help="References as lines of ID WORD ..., by id or source id.  [default: the transcripts]",
)
@click.option("--present-only", is_flag=True, help="Let --ref hold more than is in the archive.")
@click.option("--name", "names", multiple=True, help="What to call each archive. Repeatable.")
@click.option("--accuracy", is_flag=True, help="Tabulate accuracy, 100 - WER, by noise and SNR.")
@click.option("--json", "as_json", is_flag=True, help="Write an object, or a list for several.")
@options.seed
@options.stage(skip_bad=False, keep=False, text=True)
def command(
    run: Run,
    sources: tuple[Path | None, ...],
    ref: Path | None,
    present_only: bool,
    names: tuple[str, ...],
    accuracy: bool,
    as_json: bool,
    seed: int,
) -> None:
    """Count the errors of one or more archives of hypotheses, by noise and SNR.

    An utterance that was skipped, or has no hypothesis, loses all its words. Intervals are 95 %,
    from resampling the source utterances.

    \b
    Example:
      asrkit score test.hyp.h5
    """
    if names and not len(names) == len(set(names)) == len(sources):
        raise AsrkitError("names and archives do not pair up. Give each archive its own --name.")
    references = read_table(ref) if ref else None
    systems = {}
    for i, source in enumerate(sources):
        with open_archive(source) as archive:
            name = names[i] if names else archive.name
            systems[name] = {"system": name} | _score(run, archive, references, present_only, seed)
    if as_json:
        summaries = list(systems.values())
        text = json.dumps(summaries if len(sources) > 1 else summaries[0], indent=2)
    else:
        text = score_report(systems, "accuracy" if accuracy else "wer")
    with atomic_output(run.output) as file:
        file.write(f"{text}\n".encode())
    run.finish(archive.provenance)


def _score(
    run: Run, archive: Archive, references: dict[str, str] | None, present_only: bool, seed: int
) -> Summary:
    stream = archive.schema.streams[archive.require("words")]
    if stream.content == "phone" and references is None:
        raise AsrkitError(
            f"{archive.name} holds phones, and its transcripts are words. Give --ref a file from "
            "`asrkit align | asrkit export --level phone`."
        )

    def tokens(text: str) -> list[str]:
        # Case tells phone symbols apart.
        return text.split() if stream.content == "phone" else list(map(word_key, words_of(text)))

    def reference(utterance: Utterance) -> str:
        if references is None and utterance.has_text:
            return utterance.text
        for key in (utterance.id, utterance.source):
            if references and key in references:
                unused.discard(key)
                return references[key]
        raise AsrkitError(
            f"{archive.name}: utterance {utterance.id} has no reference. Give it one with --ref, "
            "or leave it out with `asrkit subset`."
        )

    tally, unused = Tally(), set(references or ())
    tasks = archive.batches(_BATCH_SECONDS)
    with run.map(lambda rows: archive.read(rows, ["words"]), tasks, len(archive)) as batches:
        for batch in batches:
            run.settle(batch)
            for utterance in batch:
                words = utterance.streams.get("words")
                said = None if words is None else tokens(" ".join(words["label"]))
                tally.add(utterance, tokens(reference(utterance)), said)
    if unused and not present_only:
        raise AsrkitError(
            f"{archive.name} has no utterance for {counted(len(unused), 'reference')}: "
            f"{some_of(sorted(unused))}. Decode them too, or pass --present-only."
        )
    labels = {"synthetic": archive.provenance.synthetic, "oracle": stream.front_end.uses_oracle}
    return {"unit": stream.content} | labels | tally.summary(seed)

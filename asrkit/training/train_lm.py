"""Estimate an n-gram language model from transcripts.

It is written in the ARPA format, for `decode --lm`.

Example:
  asrkit train-lm train.h5 -o lm.arpa
"""

from collections.abc import Iterator
from dataclasses import replace

from asrkit.archive.ngrams import Ngrams
from asrkit.archive.reader import Archive
from asrkit.errors import AsrkitError
from asrkit.language.arpa import MAX_ORDER
from asrkit.language.ngrams import estimate_ngrams
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.stages.common.transcripts import count_words, phone_words
from asrkit.text import bare, syllables_of, word_key, words_of
from asrkit.training.spelling import is_unspaced


class TrainLm(Reduction[Ngrams], command="train-lm"):
    """Estimate n-grams of the transcripts, with Kneser-Ney smoothing."""

    is_binary = False

    order: int = setting(3, "The n-gram order.", between=(1, MAX_ORDER))
    characters: bool | None = setting(
        None,
        "Treat each Chinese or Japanese character as a word.",
        option="--characters/--words",
        shown="if the text is unspaced",
    )

    def result(self, run: Run, *inputs: Input) -> Ngrams:
        archive, characters = run.archive(*inputs), self.characters
        if characters is None:
            characters = is_unspaced(count_words(archive, words_of))
        run.recount()
        model = estimate_ngrams(_sentences(run, archive, characters), self.order)
        provenance = run.learned(self.after(archive.provenance), archive)
        return Ngrams(replace(model, trained_on=provenance.trained_on), provenance)

    def write(self, run: Run, *inputs: Input) -> None:
        ngrams = self.result(run, *inputs)
        ngrams.save(run.output)
        run.finish(ngrams.provenance, f"{len(ngrams.content.words):,} words")


train_lm = as_function("train_lm", TrainLm)


def _sentences(run: Run, archive: Archive, characters: bool) -> Iterator[list[str]]:
    """Each recording's words once, however many copies it has, in their first spellings."""
    split = phone_words if archive.schema.phone_labels else words_of
    seen: set[str] = set()
    spellings: dict[str, str] = {}
    for utterance in archive.utterances():
        if utterance.has_text and utterance.source not in seen:
            seen.add(utterance.source)
            run.counts.done += 1
            words = split(utterance.text)
            if characters and split is words_of:
                words = [part for word in words for part in syllables_of(word)]
            yield [spellings.setdefault(word_key(word), bare(word)) for word in words]
    if not spellings:
        raise AsrkitError(f"{archive.name} has no transcripts. Import it with its text.")

"""Train a finished system from recordings and their transcripts.

SOURCE is whatever `import` reads, or an archive. The system hears the grammar or n-grams given; or
else the transcripts themselves if they are a list of commands, and a trigram of them if they are
not. It is trained on copies in noise, rooms and channels, and tried on speakers that are held out
before it is trained on them too. If the recordings are videos, and the lips help on the held-out
ones, the system reads lips as well.

Example:
  asrkit train train.h5 --features mfcc -o system.h5
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from asrkit.acoustic.model import Model
from asrkit.archive.ngrams import Ngrams
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained
from asrkit.encoder.loading import DEFAULT_ENCODER
from asrkit.errors import AsrkitError
from asrkit.language.grammar import read_grammar
from asrkit.messages import counted, inform
from asrkit.pipeline.operation import Reduction
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import REQUIRED, seed_setting, setting, skip_bad_setting
from asrkit.stages.common.clean_speech import training_noise_setting
from asrkit.stages.common.new_words import lexicon_of
from asrkit.stages.common.searching import LanguageSettings, word_graph_part
from asrkit.stages.decode import Decode
from asrkit.stages.featurize import EncoderFeatures
from asrkit.stages.import_ import CorpusSettings, Import, is_archive
from asrkit.stages.subset import selection
from asrkit.systems.ready import READY
from asrkit.systems.system import System
from asrkit.text import word_key, words_of
from asrkit.training.adapting import AdaptingRecipe, starting_point
from asrkit.training.calibrating import calibrated, last_of
from asrkit.training.examples import other_speech_files
from asrkit.training.fitting import fitted
from asrkit.training.held_out import HeldOut, choose_held_out, development, try_on_held_out
from asrkit.training.recipes import EncoderRecipe, Material, MfccRecipe, Recipe
from asrkit.training.train_hmm import TrainHmm
from asrkit.training.train_lm import TrainLm
from asrkit.training.with_lips import Audio, with_adapted_lips, with_new_lips

_REPEATED_SHARE = 0.9  # of the transcripts, if they are a list of commands
_LEAST_EXAMPLES = 2  # of a command
_PIPE = "-"


class Train(Reduction[System], CorpusSettings, LanguageSettings, command="train"):
    """Train the best system that asrkit can make from some recordings."""

    inputs = 0

    source: Data = setting(
        REQUIRED, "The corpus, or an archive of it; - is standard input.", argument=True
    )
    noise: tuple[str, ...] = training_noise_setting()
    room: tuple[str, ...] = setting(
        (), "Measured impulse responses to use, besides simulated rooms.", metavar="FILE|FOLDER"
    )
    dev: Data | None = setting(
        None,
        "Other speakers' recordings, laid out like SOURCE, to try the system and set its rejection "
        "threshold on. Those with an empty transcript, or one outside the grammar, are examples "
        "of what to reject.",
        shown="a part of SOURCE that is held out",
        metavar="SOURCE",
    )
    other_speech: tuple[str, ...] = setting(
        (), "Speech that must be rejected, besides what comes with asrkit.", metavar="FILE|FOLDER"
    )
    features: str = setting(
        "encoder",
        "encoder is a pretrained Whisper encoder, downloaded once. mfcc needs no download, but "
        "makes several times the errors in rooms and for new voices.",
        choices=("encoder", "mfcc"),
    )
    encoder: str = setting(
        DEFAULT_ENCODER, "Another Whisper model, or a folder with one.", metavar="NAME_OR_FOLDER"
    )
    start_from: Path | str | None = setting(
        None,
        "Adapt this system, so that words with no recordings still work. A system that reads lips "
        "is adapted to one new talker's face too.",
        choices=READY,
        option="--from",
        metavar="FILE|english",
    )
    lips: bool = setting(True, "Use the lips in video files, if they help on held-out clips.")
    seed: int = seed_setting()
    skip_bad: bool = skip_bad_setting()

    def check(self) -> None:
        if self.features == "mfcc" and self.encoder != DEFAULT_ENCODER:
            raise AsrkitError("--encoder has no effect on --features mfcc. Leave it out.")
        if self.start_from and (fixed := self.changed().keys() & {"features", "encoder"}):
            raise AsrkitError(f"--from brings its own features. Leave out --{min(fixed)}.")
        super().check()

    def files(self) -> Iterator[Path]:
        yield from super().files()
        yield from map(Path, (*self.noise, *self.room, *self.other_speech, self.encoder))

    def reads_pipe(self, inputs: tuple[Input, ...]) -> bool:
        return str(self.source) == _PIPE

    def result(self, run: Run, *inputs: Input) -> System:
        other_speech, language = other_speech_files(self.other_speech), self._language()
        start = starting_point(run, self.start_from) if self.start_from else None
        speech = self._speech(run, self.source)
        dev = None if self.dev is None else self._speech(run, self.dev)
        lexicon = lexicon_of(self.lexicon, self.encoding)
        letters = lexicon is None and _needs_letters(language, speech)
        trainer = TrainHmm(lexicon, graphemes=letters, skip_bad=self.skip_bad)
        if lexicon is not None and not start:  # so that its guesses are made, and listed, once
            trainer = replace(trainer, lexicon=trainer.spelling(speech))
        speech = fitted(
            run,
            speech,
            trainer,
            may_download=self.features == "encoder" and self.encoder == DEFAULT_ENCODER,
        )
        commands = None if self.grammar or self.lm else _commands(speech)
        held_out = choose_held_out(speech, self.seed) if dev is None else HeldOut(frozenset(), "")
        material = Material(speech, held_out.sources, self.noise, self.room, self.seed)
        recipe: Recipe
        if start:
            # The grammar's words are guessed once, for both the trial and the final system.
            start = start._replace(
                model=replace(language, lexicon=lexicon).language(start.model)[0]
            )
            recipe = AdaptingRecipe(run, material, start, lexicon, skip_bad=self.skip_bad)
        elif self.features == "mfcc":
            recipe = MfccRecipe(run, material, trainer)
        else:
            recipe = EncoderRecipe(run, material, trainer, EncoderFeatures(self.encoder))

        def system(model: Trained[Model], text: Input) -> System:
            has_language = self.grammar or self.lm or commands
            lm = language.lm if has_language else TrainLm().result(run, text)
            decode = Decode(model, grammar=language.grammar or commands, lm=lm)
            return System(recipe.front | decode)

        verdict = "there is too little speech to hold any out, so the system is untried"
        trial = None
        if held_out.sources:
            inform(f"training without {held_out.description}, to try the system on")
            kept = selection(speech, lambda utterance: utterance.source not in held_out.sources)
            trial = system(recipe.model(with_held_out=False), kept)
            verdict = try_on_held_out(run, trial, speech, held_out, self.noise)
        inform("training on all the speech")
        final = system(recipe.model(with_held_out=True), speech)
        if dev is not None:
            held_out = development(dev, speech)
            verdict = try_on_held_out(run, final, dev, held_out, self.noise)
        tried_on, trial = speech if dev is None else dev, trial or final
        final = calibrated(
            run,
            final,
            trial,
            tried_on,
            held_out,
            noises=self.noise,
            other_speech=other_speech,
            seed=self.seed,
        )
        audio, choice = Audio(final, trial, self.noise), None
        if self.lips and start and start.lips:
            unadapted = Audio(final, system(start.model, speech), self.noise)
            choice = with_adapted_lips(run, unadapted, speech, start.lips)
        elif self.lips and any(utterance.video for utterance in speech.utterances()):
            if start:  # the user's own lexicon may hold only corrections
                trainer = TrainHmm(last_of(final).trained.content.lexicon)
            choice = with_new_lips(run, audio, speech, trainer, tried_on, held_out)
        if choice:
            final, verdict = choice.system, f"{verdict}\n{choice.reason}"
        parts = final.provenance
        if dev is not None:
            parts = run.learned(parts, dev)
        final.provenance = replace(
            self.after(speech.provenance, system=parts).with_files(run.made_from), noise_files={}
        )
        final.held_out = verdict
        heard = counted(len(commands), "command") if commands else "a trigram of the transcripts"
        inform(f"the system hears {self.grammar or self.lm or heard}")
        for line in verdict.splitlines():
            inform(line)
        return final

    def write(self, run: Run, *inputs: Input) -> None:
        self.result(run).save(run.output)
        inform(f"wrote {run.output or 'a system'}")

    def _speech(self, run: Run, given: Data) -> Archive:
        layout = {x: y for x, y in self.changed().items() if x in CorpusSettings.parameters()}
        source = None if str(given) == _PIPE else given
        if isinstance(source, Path) and not is_archive(source):
            importing = Import(source, **layout, skip_bad=self.skip_bad)
            importing.start(run)
            speech = run.archive(importing.flow(run))
        elif unused := layout.keys() - {"encoding"}:
            flag = self.parameters()[min(unused)].flag
            raise AsrkitError(f"{flag} has no effect on an archive. Give it to `import`.")
        else:
            speech = run.archive(source)
        speech.require("audio")
        if not any(utterance.text for utterance in speech.utterances()):
            raise AsrkitError(
                f"{speech.name} has no transcripts. Put a .txt beside each recording, or each "
                "command's recordings in a folder that is named for it."
            )
        return speech

    def _language(self) -> LanguageSettings:
        """Its files are read once, since they may be pipes; and first, to find any fault early."""
        grammar, lm = self.grammar, Ngrams.load(self.lm, self.encoding) if self.lm else None
        if isinstance(grammar, Path):
            grammar = word_graph_part(read_grammar(grammar, self.encoding), str(grammar))
        return LanguageSettings(grammar=grammar, lm=lm)


def _needs_letters(language: LanguageSettings, speech: Archive) -> bool:
    """Whole-word models can't say a word of the grammar or n-grams that was never recorded."""
    given = language.lm or language.grammar
    if isinstance(given, Ngrams | Trained):
        words = given.content.words
    else:
        words = words_of(" ".join(given)) if isinstance(given, list) else []
    recorded = {word_key(word) for u in speech.utterances() for word in words_of(u.text)}
    return not (speech.schema.phone_labels or recorded.issuperset(map(word_key, words)))


def train(
    source: Data,
    *,
    start: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> System:
    """Train a finished system on a corpus or an archive, with the settings of `asrkit train`.

    `start` is --from. The system's `held_out` says how it did on speakers that were held out, and
    whether it reads lips. Its `save` writes it.
    """
    settings.setdefault("start_from", start)
    operation = Train(source, **settings)
    with Run(None, jobs, scheduler) as run:
        operation.start(run)
        return operation.result(run)


def _commands(speech: Archive) -> list[str] | None:
    """The distinct transcripts, if nearly every one is among several of its like."""
    if speech.schema.phone_labels:
        return None
    examples: Counter[tuple[str, ...]] = Counter()
    spellings: dict[tuple[str, ...], str] = {}
    for utterance in speech.utterances():
        if not utterance.skipped and (words := tuple(map(word_key, words_of(utterance.text)))):
            examples[words] += 1
            spellings.setdefault(words, utterance.text)
    repeated = sum(count for count in examples.values() if count >= _LEAST_EXAMPLES)
    are_words = all(len(words) == 1 for words in examples)
    return (
        list(spellings.values())
        if are_words or repeated >= _REPEATED_SHARE * examples.total()
        else None
    )

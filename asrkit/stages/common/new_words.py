"""Pronunciations for new words, and what the user is told about them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from asrkit.acoustic.model import Model
from asrkit.acoustic.new_words import with_words
from asrkit.archive.trained import Trained
from asrkit.errors import AsrkitError, some_of
from asrkit.language.lexicon import Lexicon, read_lexicon
from asrkit.messages import counted, inform, warn
from asrkit.pipeline.settings import setting

SMALL_LEXICON = 2000  # words; guesses that are learned from fewer are often wrong
_LISTED_GUESSES = 30


def lexicon_setting() -> Any:
    """The user's own pronunciations."""
    return setting(
        None,
        "Pronunciations, as lines of WORD PHONE ... They override the model's own and any guessed "
        "ones.",
    )


def lexicon_of(given: Lexicon | Path | str | None, encoding: str) -> Lexicon | None:
    """What a setting names."""
    return read_lexicon(Path(given), encoding) if isinstance(given, Path | str) else given


def guesses_well(model: Model) -> bool:
    """Whether its guessed pronunciations can be relied on."""
    lexicon = model.lexicon
    return bool(model.guesser) or len(lexicon) >= SMALL_LEXICON or lexicon.is_graphemic


def report_guesses(lexicon: Lexicon, guessed: list[str], *, reliable: bool) -> None:
    """List the guessed words with their likeliest pronunciations."""
    if len(guessed) > _LISTED_GUESSES:  # show the long ones, since short ones are seldom wrong
        guessed = sorted(guessed, key=len, reverse=True)
    if guessed:
        entries = some_of((f"{x} ({' '.join(lexicon[x][0])})" for x in guessed), _LISTED_GUESSES)
        listed = f"guessed the pronunciation of {counted(len(guessed), 'word')}: {entries}"
        if reliable:
            inform(f"{listed}; --lexicon can correct them")
        else:
            warn(f"{listed}; a small lexicon gives poor guesses, so check them and add them to it")


def able_to_say(
    trained: Trained[Model], words: Iterable[str], own: Lexicon | None, *, required: bool
) -> Trained[Model]:
    """The model with the words. Any that it cannot say are left out, unless `required`."""
    model, guessed, unspellable, unheard = with_words(trained.content, words, own)
    if required and unheard:
        listed = some_of(f"{word} ({' '.join(sounds)})" for word, sounds in unheard.items())
        raise AsrkitError(
            f"{trained.name} never heard some sounds of {listed}. Give --lexicon a pronunciation "
            "made of its other sounds, or train it on recordings that have them."
        )
    if required and unspellable:
        remedy = "Write them out in letters, or give their phones with --lexicon."
        if model.phone_bigram is None:
            remedy = (
                "It knows only whole words: correct the spelling, or record them and train again."
            )
        raise AsrkitError(
            f"{trained.name}: not in the model's lexicon: {some_of(unspellable, 100)}. {remedy}"
        )
    report_guesses(model.lexicon, guessed, reliable=guesses_well(trained.content))
    return trained if model is trained.content else replace(trained, content=model)

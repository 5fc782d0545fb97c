"""Letting a trained model say words that it was not trained on."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from asrkit.acoustic.model import Context, Model, contexts_of
from asrkit.language.completion import complete_lexicon
from asrkit.language.lexicon import Lexicon, Pronunciation

_STRESS = re.compile(r"(?<=\D)\d$")


class Extension(NamedTuple):
    """A model with more words, and what became of those that were wanted."""

    model: Model
    guessed: list[str]
    unspellable: list[str]  # no pronunciation could be found for them
    unheard: dict[str, list[str]]  # their sounds that the model was never trained on


def with_words(model: Model, words: Iterable[str], own: Lexicon | None = None) -> Extension:
    """The model with pronunciations for `words`: the user's `own`, its lexicon's, or guessed."""
    wanted, known = list(dict.fromkeys(words)), set(model.phones)
    if own is None and all(word in model.lexicon for word in wanted):
        return Extension(model, [], [], {})
    if own is not None:
        own = Lexicon(((word, _as_known(x, known)) for word, x in own.entries()), merge=False)
    english = True if model.guesser else None  # only the built-in English model brings a guesser
    full, guessed, unspellable = complete_lexicon(
        model.lexicon, wanted, model.guesser, own=own, english=english
    )
    known.update(unit.label for unit in model.units)
    lexicon = Lexicon((x for x in full.entries() if known.issuperset(x[1])), merge=False)
    unheard = {
        word: sorted(set(full[word][0]) - known)
        for word in wanted
        if word in full and word not in lexicon
    }
    needed = {context for _, phones in lexicon.entries() for context in contexts_of(phones)}
    new = needed - model.contexts.keys() if model.contexts else set()
    contexts = model.contexts | _nearest_units(model, new)
    extended = replace(model, lexicon=lexicon, contexts=contexts)
    return Extension(extended, [word for word in guessed if word in lexicon], unspellable, unheard)


def _as_known(phones: Pronunciation, known: set[str]) -> Pronunciation:
    """CMUdict's AH0 is a model's AH, and so is ah."""

    def as_known(phone: str) -> str:
        plain = _STRESS.sub("", phone)
        return next(filter(known.__contains__, (phone, plain, plain.upper())), phone)

    return tuple(map(as_known, phones))


def _nearest_units(model: Model, contexts: set[Context]) -> dict[Context, int]:
    """For each unknown triphone, the unit that its phone most often has beside either neighbour."""
    wanted = {phone for _, phone, _ in contexts}
    votes: dict[tuple[str, int, str], Counter[int]] = {}
    for (left, phone, right), unit in model.contexts.items():
        if phone in wanted:
            for key in ((phone, 0, left), (phone, 1, right), (phone, 2, "")):
                votes.setdefault(key, Counter())[unit] += 1

    def nearest(left: str, phone: str, right: str) -> int:
        after, before = (votes.get(key, Counter()) for key in ((phone, 0, left), (phone, 1, right)))
        anywhere = votes[phone, 2, ""]
        return max(
            anywhere, key=lambda x: (after[x] * before[x], after[x] + before[x], anywhere[x])
        )

    return {context: nearest(*context) for context in contexts}

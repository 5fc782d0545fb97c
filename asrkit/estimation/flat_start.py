"""The model and the alignment that training starts from."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from asrkit.acoustic.mixtures import Mixtures
from asrkit.acoustic.model import ANYWHERE, Model, Unit, check_features, left_to_right
from asrkit.arrays import Array, split_at, true_runs
from asrkit.errors import AsrkitError
from asrkit.estimation.corpus import Corpus, Timing
from asrkit.estimation.endpointing import Endpointer
from asrkit.language.lexicon import SILENCE, Lexicon
from asrkit.language.spellings import Spellings
from asrkit.language.word_graph import estimate_bigram
from asrkit.search.recognition import too_short
from asrkit.text import bare, word_key

PHONE_STATES = 3
_MAX_WORD_STATES = 100


def flat_model(
    corpus: Corpus,
    lexicon: Lexicon | None,
    endpointer: Endpointer,
    *,
    silence: bool,
    state_frames: float,
) -> Model:
    """Monophones, or whole words if there is no lexicon, that have learned nothing yet."""
    written: Counter[str] = Counter()
    for batch in range(len(corpus)):
        written.update(word for words in corpus.transcripts(batch) for word in words)
    if not written:
        raise AsrkitError("every transcript is empty, so there is nothing to learn. Add the words.")
    spellings = Spellings(map(bare, written))
    headwords = {word: lexicon.headword(word) if lexicon else spellings[word] for word in written}
    counts: Counter[str] = Counter()
    for word, count in written.items():
        counts[headwords[word]] += count
    # Commonest first, since the search gives a tie between homophones to the earlier word.
    keys = sorted(counts, key=lambda key: (-counts[key], word_key(key)))

    phone_bigram = None
    if lexicon is None:
        lexicon = Lexicon((key, (key,)) for key in keys)
        lengths = _word_states(corpus, endpointer, headwords, counts, state_frames)
        sizes = {key: lengths[key] for key in keys}
    else:
        used = {phone for key in keys for phones in lexicon[key] for phone in phones}
        sizes = dict.fromkeys(sorted(used), PHONE_STATES)
        phone_bigram = estimate_bigram(np.zeros((len(used - {SILENCE}) + 1,) * 2))
    if silence:
        sizes[SILENCE] = PHONE_STATES
    states = sum(sizes.values())
    return Model(
        units=[Unit(label, ANYWHERE, left_to_right(np.full(n, 0.7))) for label, n in sizes.items()],
        state_mixture=np.arange(states),
        mixtures=Mixtures.alike(states, np.zeros(1), np.ones(1)),
        lexicon=Lexicon((x for x in lexicon.entries() if sizes.keys() >= set(x[1])), merge=False),
        vocabulary=keys,
        phone_bigram=phone_bigram,
    )


def _word_states(
    corpus: Corpus,
    endpointer: Endpointer,
    headwords: dict[str, str],
    counts: Counter[str],
    state_frames: float,
) -> dict[str, int]:
    """A state for each `state_frames` of a word, or down to half as many for hasty speech."""
    spoken: dict[str, float] = defaultdict(float)  # frames, over all occurrences
    room: dict[str, float] = defaultdict(lambda: math.inf)  # frames, in the tightest utterance
    for batch in range(len(corpus)):
        frames, offsets = corpus.features(batch)
        check_features(frames, frames.shape[1])
        utterances = split_at(frames, offsets), corpus.transcripts(batch), corpus.timings(batch)
        for features, words, timing in zip(*utterances, strict=True):
            keys = [headwords[word] for word in words]
            if timing is None:  # share the speech out by the length of the spellings
                lengths = np.array([len(key) + 3.0 for key in keys])
                lengths *= endpointer(features).sum() / max(lengths.sum(), 1)
            else:
                lengths = np.array([max(edges[-1] - edges[0], 1) for edges in timing])
            for key, length in zip(keys, lengths.tolist(), strict=True):
                spoken[key] += length
                room[key] = min(room[key], length / lengths.sum() * len(features))

    def states(key: str) -> int:
        usual = spoken[key] / counts[key] / state_frames
        return min(max(int(max(usual / 2, min(usual, room[key]))), PHONE_STATES), _MAX_WORD_STATES)

    return {key: states(key) for key in counts}


class FirstAligner:
    """Spreads states evenly over each word's known times, or else over all the speech."""

    def __init__(self, model: Model, corpus: Corpus, endpointer: Endpointer) -> None:
        self._corpus, self._endpointer = corpus, endpointer
        self._pause = None if model.silence is None else model.states_of([model.silence])
        self._headword = model.lexicon.headword
        self._variants = {
            word: [model.states_of(model.units_of(p)) for p in model.lexicon[word]]
            for word in model.vocabulary
        }

    def check(self, frames: int, words: list[str]) -> None:
        """Refuse a transcript that no path of this many frames can say."""
        if not words and self._pause is None:
            raise AsrkitError("its transcript is empty, and --no-silence leaves nothing to say.")
        needed = sum(min(map(len, self._variants[self._headword(word)])) for word in words)
        if frames < (needed or PHONE_STATES):
            raise AsrkitError(too_short(frames, words))

    def __call__(self, batch: int, parts: list[Array]) -> Iterator[Array]:
        """The state of each frame, for each of a batch's utterances."""
        known = self._corpus.transcripts(batch), self._corpus.timings(batch)
        for features, words, timing in zip(parts, *known, strict=True):
            choices = [self._variants[self._headword(word)] for word in words]
            states = np.full(len(features), -1)
            if timing is not None:
                _place_words(states, choices, timing, fill=self._pause is None)
            elif words:
                speech = states < 0 if self._pause is None else self._endpointer(features)
                # Nothing says which variant was spoken, so the length picks one, as if at random.
                chain = np.concatenate([each[len(features) % len(each)] for each in choices])
                states[speech] = _stretched(chain, int(speech.sum()))
            if self._pause is not None:
                for start, stop in true_runs(states < 0).tolist():
                    states[start:stop] = _stretched(self._pause, stop - start)
            yield states


def _place_words(states: Array, choices: list[list[Array]], timing: Timing, *, fill: bool) -> None:
    """Go through each word's states at the pace of its timing. `fill` gives pauses to the words."""
    frames, done = np.arange(len(states)) + 0.5, 0
    for i, (variants, edges) in enumerate(zip(choices, timing, strict=True), 1):
        chain = variants[np.argmin([abs(len(variant) - len(edges) + 1) for variant in variants])]
        start, stop = np.searchsorted(frames, edges[[0, -1]])
        span = slice(done, None if i == len(choices) else stop) if fill else slice(start, stop)
        place = np.interp(frames[span], edges, np.linspace(0, len(chain), len(edges)))
        states[span], done = chain.take(place.astype(int), mode="clip"), stop


def _stretched(states: Array, frames: int) -> Array:
    return np.asarray(states[np.arange(frames) * len(states) // frames])

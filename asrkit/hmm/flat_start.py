"""The model and alignment that training starts from when there are no time labels."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from asrkit.arrays import Array, split_at, true_runs
from asrkit.errors import AsrkitError
from asrkit.hmm.lexicon import SILENCE, Lexicon
from asrkit.hmm.mixtures import Mixtures
from asrkit.hmm.model import ANYWHERE, Model, Unit, check_features, left_to_right
from asrkit.hmm.network import estimate_bigram
from asrkit.hmm.recognition import too_short
from asrkit.hmm.statistics import Corpus
from asrkit.text import bare, word_key

PHONE_STATES = 3
_WORD_STATE_SECONDS = 0.03
_MAX_WORD_STATES = 100
_SPEECH_THRESHOLD = 0.35  # of the way from an utterance's quiet frames to its loud ones
_MIN_PAUSE_SECONDS = 0.15  # shorter gaps are taken for stop closures
_MIN_VARIANCE = 1e-4


@dataclass(frozen=True)
class Endpointer:
    """Tells speech from pauses by energy."""

    loudness: Array  # (dims,): features times this rise with a frame's log energy
    frame_rate: float

    def __call__(self, features: Array) -> Array:
        """Whether each frame is speech."""
        level = features @ self.loudness
        quiet, loud = np.sort(level)[[len(level) // 20, -1 - len(level) // 20]]
        speech = np.asarray(level >= quiet + _SPEECH_THRESHOLD * (loud - quiet))
        for start, stop in true_runs(~speech).tolist():
            if (
                start > 0
                and stop < len(speech)
                and stop - start < self.frame_rate * _MIN_PAUSE_SECONDS
            ):
                speech[start:stop] = True
        return speech


@dataclass
class Survey:
    """What one look at the training data tells. Words are counted by their keys."""

    moments: Array  # (3, dims): sums of 1, x and x * x
    spellings: dict[str, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    spoken_frames: dict[str, float] = field(default_factory=dict)  # summed over occurrences
    fewest_frames: dict[str, float] = field(default_factory=dict)  # in the hastiest utterance

    def add(self, words: list[str], frames: int, spoken_frames: int) -> None:
        """Count an utterance, sharing its time among the words by the length of their spelling."""
        keys = [word_key(word) for word in words]
        letters = sum(len(key) + 3 for key in keys)
        for word, key in zip(words, keys, strict=True):
            share = (len(key) + 3) / letters
            self.spellings.setdefault(key, bare(word))
            self.counts[key] += 1
            self.spoken_frames[key] = self.spoken_frames.get(key, 0) + share * spoken_frames
            fewest = self.fewest_frames.get(key, math.inf)
            self.fewest_frames[key] = min(fewest, share * frames)

    @property
    def mean(self) -> Array:
        """The mean frame."""
        return np.asarray(self.moments[1] / self.moments[0])

    @property
    def variance(self) -> Array:
        """Each dimension's variance, which is never zero."""
        variance = self.moments[2] / self.moments[0] - self.mean**2
        return np.asarray(np.maximum(variance, _MIN_VARIANCE))

    def word_states(self, key: str, frame_rate: float) -> int:
        """One state for each 30 ms of a word, or as few as half that if hasty speech needs it."""
        usual = self.spoken_frames[key] / self.counts[key] / (frame_rate * _WORD_STATE_SECONDS)
        fitting = max(usual / 2, min(usual, self.fewest_frames[key]))
        return min(max(int(fitting), PHONE_STATES), _MAX_WORD_STATES)


def survey_corpus(corpus: Corpus, endpointer: Endpointer, *, timing: bool) -> Survey:
    """Look at every utterance. Only whole-word models need the `timing` of the speech."""
    dims = len(endpointer.loudness)
    survey = Survey(np.zeros((3, dims)))
    for batch in range(len(corpus)):
        frames, offsets = corpus.features(batch)
        check_features(frames, dims)
        survey.moments[0] += len(frames)
        survey.moments[1] += np.einsum("td->d", frames, dtype=np.float64)
        survey.moments[2] += np.einsum("td,td->d", frames, frames, dtype=np.float64)
        for part, words in zip(split_at(frames, offsets), corpus.transcripts(batch), strict=True):
            survey.add(words, len(part), int(endpointer(part).sum()) if timing else 0)
    if not survey.counts:
        raise AsrkitError("every transcript is empty, so there is nothing to learn. Add the words.")
    return survey


def flat_model(
    survey: Survey, lexicon: Lexicon | None, *, frame_rate: float, silence: bool
) -> Model:
    """Monophones, or whole words if there is no lexicon, with every state alike."""
    spellings = dict(sorted(survey.spellings.items()))
    phone_bigram = None

    def rarity(key: str) -> int:
        return -survey.counts[key]

    if lexicon is None:
        lexicon = Lexicon((word, (word,)) for word in spellings.values())
        sizes = {word: survey.word_states(key, frame_rate) for key, word in spellings.items()}
    else:
        used = {phone for key in spellings for phones in lexicon[key] for phone in phones}
        sizes = dict.fromkeys(sorted(used), PHONE_STATES)
        phone_bigram = estimate_bigram(np.zeros((len(used - {SILENCE}) + 1,) * 2))
    if silence:
        sizes[SILENCE] = PHONE_STATES
    states = sum(sizes.values())
    single = Mixtures(np.ones((1, 1)), survey.mean[None, None], survey.variance[None, None])
    return Model(
        units=[Unit(label, ANYWHERE, left_to_right(np.full(n, 0.7))) for label, n in sizes.items()],
        state_mixture=np.arange(states),
        mixtures=single.take(np.zeros(states, int)),
        lexicon=Lexicon(entry for entry in lexicon.entries() if sizes.keys() >= set(entry[1])),
        # Commonest first, since the search gives a tie between homophones to the earlier word.
        vocabulary=[lexicon.spelling(key) for key in sorted(spellings, key=rarity)],
        phone_bigram=phone_bigram,
    )


class EvenAligner:
    """Spreads a transcript's states evenly over the speech, and silence's over the pauses."""

    def __init__(self, model: Model, endpointer: Endpointer) -> None:
        self._endpointer = endpointer
        self._pause = None if model.silence is None else model.states_of([model.silence])
        self._variants = {
            word_key(word): [model.states_of(model.units_of(p)) for p in model.lexicon[word]]
            for word in model.vocabulary
        }

    def check(self, frames: int, words: list[str]) -> None:
        """Refuse a transcript that no path of this many frames can say."""
        if not words and self._pause is None:
            raise AsrkitError("its transcript is empty, and --no-silence leaves nothing to say.")
        needed = sum(min(map(len, self._variants[word_key(word)])) for word in words)
        if frames < (needed or PHONE_STATES):
            raise AsrkitError(too_short(frames, words))

    def align(self, features: Array, words: list[str]) -> Array:
        """The state of each frame."""
        speech = np.full(len(features), bool(words))
        states = np.empty(len(features), np.int64)
        if self._pause is not None:
            speech &= self._endpointer(features)
            for start, stop in true_runs(~speech).tolist():
                states[start:stop] = _stretched(self._pause, stop - start)
        if words:
            # Nothing says which variant was spoken, so the length picks one, as good as at random.
            choices = [self._variants[word_key(word)] for word in words]
            chain = np.concatenate(
                [variants[len(features) % len(variants)] for variants in choices]
            )
            states[speech] = _stretched(chain, int(speech.sum()))
        return states


def _stretched(states: Array, frames: int) -> Array:
    return np.asarray(states[np.arange(frames) * len(states) // frames])

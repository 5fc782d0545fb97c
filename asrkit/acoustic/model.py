"""An acoustic model, with all that decoding needs besides a grammar."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from asrkit.acoustic.emissions import Scorer, log_likelihoods, pack
from asrkit.acoustic.mixtures import Mixtures
from asrkit.acoustic.projection import REPEATS, Projection
from asrkit.acoustic.transforms import Transform
from asrkit.acoustic.verifier import Verifier
from asrkit.arrays import Array, fingerprint, spliced
from asrkit.errors import AsrkitError
from asrkit.frontend.perceptron import Perceptron
from asrkit.language.guesser import Guesser
from asrkit.language.lexicon import SILENCE, Lexicon, Pronunciation

ANYWHERE = ""
EDGE = ""  # the neighbour of a word's first or last phone
Context = tuple[str, str, str]  # a phone between its neighbours
_TASK_FIELDS = {
    "words": ("word_penalty", "lm_weight"),
    "ngram": ("ngram_penalty", "ngram_weight"),
    "phones": ("phone_penalty", "phone_lm_weight"),
}
MAX_FEATURE = 1e12  # its square, over a small variance, still fits a float32


def positions(phones: int) -> list[str]:
    """The position of each phone in a word of that many."""
    return ["alone"] if phones == 1 else ["begin", *["inside"] * (phones - 2), "end"]


def contexts_of(phones: Pronunciation) -> list[Context]:
    """Each phone of a word between its neighbours."""
    return list(zip((EDGE, *phones), phones, (*phones[1:], EDGE), strict=False))


def check_features(features: Array, dims: int) -> None:
    """Refuse what the kernels, which check nothing, would misread."""
    if features.ndim != 2 or features.shape[1] != dims or not len(features):
        raise AsrkitError(f"the features have shape {features.shape}. Give (frames, {dims}).")
    if not -MAX_FEATURE < features.min() <= features.max() < MAX_FEATURE:
        raise AsrkitError("the features hold NaN or huge values. Compute them again.")


@dataclass(frozen=True)
class Unit:
    """The HMM of a phone, a whole word or silence."""

    label: str
    position: str  # as `positions` names it, a triphone's number, or ANYWHERE
    transitions: Array  # (states + 1, states + 1): the last row enters, the last column leaves

    def __len__(self) -> int:
        return len(self.transitions) - 1


def left_to_right(stay: Array) -> Array:
    """Transitions that pass through every state, staying with the probabilities given."""
    transitions = np.diag(np.append(stay, 0.0)) + np.diag(1 - stay, k=1)
    transitions[-1, 0] = 1
    return np.asarray(transitions)


@dataclass(frozen=True)
class Decoding:
    """How grammar and sound are weighed. Penalties are in nats, for each word or phone."""

    # Frames are not independent, so the sound overstates its evidence against durations too.
    transition_weight: float = 5.0
    word_penalty: float = 32.0
    lm_weight: float = 1.0
    phone_penalty: float = -8.0  # negative: it offsets the weighted bigram
    phone_lm_weight: float = 8.0
    ngram_penalty: float = 0.0
    ngram_weight: float = 14.0
    adaptation_passes: int = 0
    stride: int = 1  # frames that share one pass of the network
    rejection_threshold: float | None = None  # the least `command_score` that is accepted

    def of(self, task: str) -> tuple[float, float]:
        """The penalty and the weight for "words" (a loop or a grammar), "ngram" or "phones"."""
        penalty, weight = _TASK_FIELDS[task]
        return getattr(self, penalty), getattr(self, weight)

    def tuned(self, task: str, penalty: float, weight: float) -> Decoding:
        """These settings with another penalty and weight for a task."""
        changes: dict[str, Any] = dict(zip(_TASK_FIELDS[task], (penalty, weight), strict=True))
        return replace(self, **changes)


@dataclass(frozen=True)
class StateNetwork:
    """From spliced observations to a score for each mixture, in nats, up to a constant."""

    offsets: Array  # (taps,)
    perceptron: Perceptron
    gaussian_weight: float  # of the mixture's own log-likelihood, which is added


@dataclass(frozen=True, eq=False)
class Model:
    """Units whose states, numbered in unit order, each emit through one of the mixtures."""

    units: list[Unit]
    state_mixture: Array  # (states,)
    mixtures: Mixtures
    lexicon: Lexicon  # a whole-word model spells each word with the unit of the same name
    vocabulary: list[str]  # the words of the default word loop
    phone_bigram: Array | None = None  # (phones + 1,) squared: last row starts, last column ends
    decoding: Decoding = field(default_factory=Decoding)
    transforms: tuple[Transform, ...] = ()
    contexts: dict[Context, int] = field(default_factory=dict)  # each triphone's unit
    network: StateNetwork | None = None
    likelihoods: Array | None = None  # (passes, 2): Gaussians, and log-likelihood per frame
    projection: Projection | None = None  # of an encoder's frames; it doubles their rate
    guesser: Guesser | None = None  # of pronunciations, in place of a dictionary
    verifier: Verifier | None = None  # for rejection and confidences

    def __repr__(self) -> str:
        return f"Model({len(self.units)} units, {len(self.vocabulary)} words)"

    @cached_property
    def scorer(self) -> Scorer:
        """The mixtures, packed for the kernels."""
        return pack(self.mixtures)

    @property
    def fingerprint(self) -> str:
        """A short name that tells this model from others."""
        return fingerprint(self.mixtures.means[:, 0]) + ("+" if self.network else "")

    @cached_property
    def first_state(self) -> Array:
        """Each unit's first state, and the number of states: (units + 1,)."""
        return np.cumsum([0, *map(len, self.units)])

    @cached_property
    def phones(self) -> list[str]:
        """The units' labels, without silence, in the order of `phone_bigram`."""
        return list(dict.fromkeys(unit.label for unit in self.units if unit.label != SILENCE))

    @cached_property
    def state_names(self) -> list[str]:
        """Each state's unit, position and number within the unit, joined by slashes."""
        return [
            "/".join(filter(None, (unit.label, unit.position, str(i))))
            for unit in self.units
            for i in range(len(unit))
        ]

    @cached_property
    def silence(self) -> int | None:
        """The unit that models pauses, if there is one."""
        return self._unit_index.get((SILENCE, ANYWHERE))

    @cached_property
    def _unit_index(self) -> dict[tuple[str, str], int]:
        return {(unit.label, unit.position): i for i, unit in enumerate(self.units)}

    @cached_property
    def _any_position(self) -> dict[str, int]:
        """For a phone in a place where no training word had it."""
        units = sorted(
            enumerate(self.units),
            key=lambda x: (x[1].position == ANYWHERE, x[1].position == "inside"),
        )
        return {unit.label: i for i, unit in units}

    def units_of(self, phones: Pronunciation) -> list[int]:
        """The units that say a word."""
        if self.contexts:
            return [self.contexts[context] for context in contexts_of(phones)]
        index = self._unit_index
        placed = zip(phones, positions(len(phones)), strict=True)
        return [index[key] if key in index else self._any_position[key[0]] for key in placed]

    def states_of(self, units: list[int]) -> Array:
        """The states of some units, in order."""
        return np.concatenate([np.arange(*self.first_state[unit : unit + 2]) for unit in units])

    def observations(self, features: Array) -> Array:
        """An utterance's features, (frames, dims), as the mixtures expect them."""
        if self.projection:
            features = self.projection.observations(features)
        for transform in self.transforms:
            features = transform(features)
        check_features(features, self.mixtures.means.shape[2])
        return np.ascontiguousarray(features, np.float32)

    def gaussian_scores(self, observations: Array, mixtures: Array, span: slice) -> Array:
        """The log-likelihoods of some frames under some mixtures: float32 (frames, mixtures)."""
        return log_likelihoods(self.scorer, observations[span], mixtures)

    def scores(self, observations: Array, mixtures: Array, span: slice) -> Array:
        """The same, with the network's say if there is one."""
        start, stop, _ = span.indices(len(observations))
        # An encoder's frames come twice each. And the network sees so far that one pass can serve
        # any two frames, at little loss, which pays for some of the searches that adaptation adds.
        repeats = REPEATS if self.projection else 1
        stride = 2 if self.decoding.adaptation_passes else self.decoding.stride

        def each_frame(scores: Array, step: int) -> Array:
            return (
                scores if step == 1 else scores.repeat(step, axis=0)[start % step :][: stop - start]
            )

        frames = np.ascontiguousarray(observations[start - start % repeats : stop : repeats])
        scores = each_frame(self.gaussian_scores(frames, mixtures, slice(None)), repeats)
        if self.network:
            rows = np.arange(start - start % stride, stop, stride)
            outputs = self.network.perceptron(spliced(observations, self.network.offsets, rows))
            scores *= np.float32(self.network.gaussian_weight)
            scores += each_frame(outputs.take(mixtures, axis=1), stride)
        return scores

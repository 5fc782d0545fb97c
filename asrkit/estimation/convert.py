"""Conversion to and from hmmlearn's GMMHMM, which has start probabilities but no way out."""

from collections.abc import Mapping

import numpy as np
from hmmlearn.hmm import GMMHMM

from asrkit.acoustic.mixtures import Mixtures
from asrkit.acoustic.model import ANYWHERE, Decoding, Model, Unit
from asrkit.errors import AsrkitError, require_type
from asrkit.language.lexicon import SILENCE, Lexicon
from asrkit.search.paths import check_known


def to_hmmlearn(model: Model, word: str, *, variant: int = 0) -> GMMHMM:
    """A word's HMM, chained from its phones if it has any; ``"<sil>"`` gives that of silence.

    The probability of leaving the word goes to the leaving state's self-loop. The result scores
    `model.observations(features)`, with the Gaussians alone even if the model has a network.
    """
    require_type("the model", model, Model, "Give a trained model's `content`.")
    if word == SILENCE and model.silence is not None:
        units = [model.silence]
    else:
        check_known(model, [word])
        units = model.units_of(model.lexicon[word][variant])
    mixtures = model.mixtures.take(model.state_mixture[model.states_of(units)])
    count, gaussians, dims = mixtures.means.shape
    # The extra row enters the word. `leaving` is each row's probability of going to the next unit.
    transitions, leaving = np.zeros((count + 1, count)), np.eye(count + 1)[-1]
    first = 0
    for unit in (model.units[i] for i in units):
        own = slice(first, first + len(unit))
        transitions[:, own] = np.outer(leaving, unit.transitions[-1, :-1])
        transitions[own, own] = unit.transitions[:-1, :-1]
        leaving = np.zeros(count + 1)
        leaving[own] = 1 - unit.transitions[:-1, :-1].sum(axis=1)
        first += len(unit)

    converted = GMMHMM(count, gaussians, covariance_type="diag", init_params="")
    converted.n_features = dims
    converted.startprob_ = transitions[-1]
    converted.transmat_ = transitions[:-1] + np.diag(np.maximum(leaving[:-1], 0))
    # hmmlearn takes the log of every weight, and warns about the zeros of unused Gaussians.
    converted.weights_ = np.maximum(mixtures.weights, np.finfo(float).tiny)
    converted.means_, converted.covars_ = mixtures.means, mixtures.variances
    return converted


def from_hmmlearn(words: Mapping[str, GMMHMM], *, end_in_last_state: bool = False) -> Model:
    """A whole-word model from diagonal GMMHMMs; one named ``"<sil>"`` models pauses.

    As in hmmlearn, a word may end in any state at no cost, so scores and paths equal hmmlearn's.
    For left-to-right models of connected words, `end_in_last_state` recognises better.
    """
    if not (isinstance(words, Mapping) and words):
        raise AsrkitError("there are no words. Give a dictionary of each word's GMMHMM.")
    units, parts = [], []
    for word, hmm in words.items():
        require_type(f"the model of {word}", hmm, GMMHMM, "Give a GMMHMM.")
        if not hasattr(hmm, "means_"):
            raise AsrkitError(f"{word} has not been trained. Call its `fit` first.")
        if hmm.covariance_type != "diag":
            raise AsrkitError(
                f"{word} has {hmm.covariance_type} covariances. Train it with 'diag'."
            )
        arrays = hmm.startprob_, hmm.transmat_, hmm.weights_, hmm.means_, hmm.covars_
        if not all(np.isfinite(array).all() for array in arrays) or np.min(hmm.covars_) <= 0:
            raise AsrkitError(f"{word} has NaN parameters or zero variances. Train it again.")
        transitions = np.pad(np.vstack([hmm.transmat_, hmm.startprob_]), ((0, 0), (0, 1)))
        transitions[-2 if end_in_last_state else 0 : -1, -1] = 1
        units.append(Unit(word, ANYWHERE, transitions))
        weights = np.where(hmm.weights_ > np.finfo(float).tiny, hmm.weights_, 0)
        parts.append(Mixtures(weights, hmm.means_, hmm.covars_))
    size = max(part.weights.shape[1] for part in parts)
    padded = [vars(part.widened(size)).values() for part in parts]
    mixtures = Mixtures(*map(np.concatenate, zip(*padded, strict=True)))
    vocabulary = [word for word in words if word != SILENCE]
    lexicon = Lexicon((word, (word,)) for word in vocabulary)
    decoding = Decoding(transition_weight=1.0)
    return Model(units, np.arange(len(mixtures)), mixtures, lexicon, vocabulary, decoding=decoding)

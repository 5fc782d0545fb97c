"""Giving a phone its own model at the start, inside and at the end of a word, and alone."""

from dataclasses import replace

import numpy as np

from asrkit.acoustic.model import ANYWHERE, Model, positions
from asrkit.arrays import Array
from asrkit.language.lexicon import SILENCE


def split_by_position(model: Model) -> Model:
    """Copy each monophone for every position in which the lexicon has it."""
    needed = {(SILENCE, ANYWHERE)}
    for _, phones in model.lexicon.entries():
        needed.update(zip(phones, positions(len(phones)), strict=True))
    index = {unit.label: i for i, unit in enumerate(model.units)}
    copies = sorted((index[label], position) for label, position in needed if label in index)
    states = model.states_of([unit for unit, _ in copies])
    return replace(
        model,
        units=[replace(model.units[unit], position=position) for unit, position in copies],
        state_mixture=np.arange(len(states)),
        mixtures=model.mixtures.take(model.state_mixture[states]),
    )


def tie_rare_positions(model: Model, visits: Array, min_examples: float) -> Model:
    """Let a phone's rarely heard positions share the mixtures of its commonest one.

    `visits`, shape (states,), counts how often the training alignment entered each state.
    """
    examples = visits[model.first_state[:-1]]
    commonest = {model.units[unit].label: unit for unit in np.argsort(examples).tolist()}
    donors = [
        i if examples[i] >= min_examples else commonest[unit.label]
        for i, unit in enumerate(model.units)
    ]
    kept, state_mixture = np.unique(
        model.state_mixture[model.states_of(donors)], return_inverse=True
    )
    return replace(model, state_mixture=state_mixture, mixtures=model.mixtures.take(kept))

"""Lending a model of a few words the built-in English model's view of speech sounds.

A model's own projection keeps what tells its words apart, so an unknown word can look very like
one of them. The English model's was learned from all phones and many voices, and helps to reject
such a word in other languages too.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.acoustic.projection import Projection
from asrkit.acoustic.verifier import Verifier
from asrkit.encoder.loading import DEFAULT_ENCODER
from asrkit.encoder.model import Encoder
from asrkit.estimation.encoded import Batch
from asrkit.systems.loading import split, stored_ready_system

_DIMS = 64  # the rest of the English model's add nothing


def with_phonetic_view(model: Model, encoder: Encoder, batches: Sequence[Batch]) -> Model:
    """The model with its states' means in that view, from the frames that it was trained on.

    It stays as it is if those are not of the English model's encoder.
    """
    english = split(stored_ready_system("english")[0])[1].trained
    assert model.projection and english.content.projection
    is_default = Path(encoder.name).name == Path(DEFAULT_ENCODER).name  # or a folder that holds it
    matrix, layers = english.content.projection.matrix, english.front_end.analysis["layer"]
    if not (is_default and list(encoder.layers) == layers and encoder.dims == len(matrix) - 1):
        return model
    view = Projection(matrix[:, :_DIMS].copy())
    # One imagined frame keeps states that have no data sound.
    sums, counts = np.zeros((len(model.mixtures), _DIMS)), np.ones(len(model.mixtures))
    for frames, states in batches:
        labels = model.state_mixture[states]
        np.add.at(sums, labels, view.reduced(frames))
        counts += np.bincount(labels, minlength=len(counts))
    means = (sums / counts[:, None]).astype(np.float32)
    return replace(
        model,
        projection=replace(model.projection, phonetic=view.matrix),
        verifier=Verifier(np.zeros(model.mixtures.means.shape[2] + _DIMS), phonetic_means=means),
    )

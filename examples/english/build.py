"""Train the English system on the frames from encode.py, and write it small enough to ship.

usage: build.py FIRST.h5 CMUDICT FOLDER... -o english.h5
"""

import argparse
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from pieces import RATE

import asrkit
from asrkit.acoustic.model import Model
from asrkit.acoustic.projection import Projection
from asrkit.archive.container import Provenance
from asrkit.archive.schema import audio_stream
from asrkit.arrays import Array
from asrkit.estimation.encoded import train_on_frames
from asrkit.frontend.perceptron import Perceptron
from asrkit.language.guesser import Guesser
from asrkit.language.lexicon import Lexicon, read_lexicon
from asrkit.parallel import usable_cores
from asrkit.systems.files import save_system

_GUESSER_NGRAMS = 500_000
_GAUSSIAN_WEIGHT, _NGRAM_WEIGHT = 0.3, 19.0  # `train --from` moves only the Gaussians
_LEVELS = 128  # on each side of zero, at most, that a row of weights is rounded to
_SOURCES = {
    "speech": "LibriSpeech train-clean-5 (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0)",
    "lexicon": "CMUdict (Carnegie Mellon University; BSD licence)",
    "recipe": "make english",
}


def rounded(weights: Array) -> Array:
    """Each row in steps of a power of two, which leaves bytes of zeros that gzip removes."""
    step = np.exp2(np.ceil(np.log2(np.abs(weights).max(axis=-1, keepdims=True) / _LEVELS + 1e-12)))
    return np.asarray(np.rint(weights / step) * step + 0.0, weights.dtype)  # + 0.0 clears -0.0


def shipped(model: Model, projection: Projection, guesser: Guesser) -> Model:
    """With rounded weights, and the guesser in place of all words."""
    assert model.network
    layers = (np.vstack([rounded(x[:-1]), x[-1]]) for x in model.network.perceptron.layers)
    return replace(
        model,
        mixtures=replace(model.mixtures, means=rounded(model.mixtures.means)),
        network=replace(
            model.network, perceptron=Perceptron(tuple(layers)), gaussian_weight=_GAUSSIAN_WEIGHT
        ),
        decoding=replace(model.decoding, ngram_weight=_NGRAM_WEIGHT),
        projection=Projection(projection.matrix.astype(np.float16).astype(np.float32)),
        lexicon=Lexicon([]),
        vocabulary=[],
        guesser=guesser,
    )


def save(model: Model, first: Provenance, path: Path) -> None:
    """As a system that names its encoder, with a history that names no file."""
    features = asrkit.EncoderFeatures()
    front_end = features.front_end(audio_stream(RATE))
    history = Provenance(trained_on=first.trained_on).then("english", _SOURCES)
    decode = asrkit.Decode(asrkit.Trained(model, front_end, history))
    save_system(path, features | decode, front_end, history)


def main() -> None:
    """Train and write."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=Path)
    parser.add_argument("cmudict", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    given = parser.parse_args()
    first = asrkit.load_model(given.first)
    batches = [
        (np.load(path, mmap_mode="r"), np.load(path.with_suffix("").with_suffix(".states.npy")))
        for folder in given.folders
        for path in sorted(folder.glob("*.frames.npy"))
    ]
    projection, model = train_on_frames(first.content, batches, jobs=usable_cores())
    cmudict = read_lexicon(given.cmudict)
    guesser = Guesser.learn(cmudict, model.vocabulary, _GUESSER_NGRAMS)
    guesser = guesser.corrected(cmudict, [*model.vocabulary, *ascii_lowercase])
    save(shipped(model, projection, guesser), first.provenance, given.output)


if __name__ == "__main__":
    main()

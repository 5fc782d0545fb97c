"""Acoustic models on disk."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from asrkit.acoustic.mixtures import Mixtures
from asrkit.acoustic.model import Decoding, Model, StateNetwork, Unit
from asrkit.acoustic.projection import Projection
from asrkit.acoustic.transforms import Transform
from asrkit.acoustic.verifier import Calibration, Verifier
from asrkit.archive.container import TEXT
from asrkit.archive.trained import Part, Trained, load_trained, read_arrays, read_perceptron
from asrkit.arrays import Array, split_at
from asrkit.language.guesser import Guesser
from asrkit.language.lexicon import Lexicon

_OPTIONAL = ("phone_bigram", "likelihoods")


def write(root: h5py.Group, model: Model) -> None:
    """Store a model."""
    entries = list(model.lexicon.entries())
    strings = {
        "lexicon/word": [word for word, _ in entries],
        "lexicon/phones": ["\t".join(phones) for _, phones in entries],
        "vocabulary": model.vocabulary,
    }
    root.attrs["decoding"] = json.dumps(asdict(model.decoding))
    for name, values in strings.items():
        root[name] = np.array(values, TEXT)
    arrays = {
        "units/label": _labels(unit.label for unit in model.units),
        "units/position": _labels(unit.position for unit in model.units),
        "units/states": np.diff(model.first_state),
        "units/transitions": np.concatenate([unit.transitions.ravel() for unit in model.units]),
        "contexts/phones": _labels("\t".join(context) for context in model.contexts),
        "contexts/unit": np.array(list(model.contexts.values()), int),
        "state_mixture": model.state_mixture,
    }
    arrays |= {f"mixtures/{name}": values for name, values in vars(model.mixtures).items()}
    arrays |= {x: y for x in _OPTIONAL if (y := getattr(model, x)) is not None}
    if network := model.network:
        group = root.create_group("network")
        group.update(offsets=network.offsets, gaussian_weight=network.gaussian_weight)
        arrays |= {f"network/layers/{i}": x for i, x in enumerate(network.perceptron.layers)}
    if model.projection:
        arrays["projection"] = model.projection.matrix
        if model.projection.phonetic is not None:
            arrays["phonetic_projection"] = model.projection.phonetic
    if model.guesser:
        arrays |= {f"guesser/{name}": x for name, x in model.guesser.to_arrays().items()}
    for name, data in arrays.items():
        root.create_dataset(name, data=data, compression="gzip", shuffle=True)
    transforms = root.create_group("transforms")
    for i, transform in enumerate(model.transforms):
        transforms.create_group(str(i)).update(transform._asdict())
    if verifier := model.verifier:
        root.create_group("verifier").update(centre=verifier.centre, allowance=verifier.allowance)
        if verifier.phonetic_means is not None:
            root["verifier/phonetic_means"] = verifier.phonetic_means
        tasks = root.create_group("verifier/calibrations")
        for task, calibration in verifier.calibrations.items():
            tasks.create_group(task).update(
                {name: x for name, x in vars(calibration).items() if x is not None}
            )


def _labels(labels: Iterable[str]) -> Array:
    """Short strings at one width, since HDF5 does not compress those of any length."""
    encoded = np.array([label.encode() for label in labels], bytes)
    return encoded.astype(h5py.string_dtype(length=encoded.itemsize))


def read(root: h5py.Group) -> Model:
    """What `write` stored."""

    def strings(name: str) -> list[str]:
        return list(root[name].asstr()[()])

    sides = root["units/states"][()] + 1
    flat = split_at(root["units/transitions"][()], np.cumsum([0, *sides**2]))
    transitions = [part.reshape(side, side) for part, side in zip(flat, sides, strict=True)]
    phones = (tuple(joined.split("\t")) for joined in strings("lexicon/phones"))
    transforms = (root[f"transforms/{i}"] for i in range(len(root["transforms"])))
    contexts: list[Any] = [tuple(joined.split("\t")) for joined in strings("contexts/phones")]
    network = None
    if group := root.get("network"):
        weight = float(group["gaussian_weight"][()])
        network = StateNetwork(group["offsets"][()], read_perceptron(group), weight)
    return Model(
        units=list(
            map(Unit, strings("units/label"), strings("units/position"), transitions, strict=True)
        ),
        state_mixture=root["state_mixture"][()],
        mixtures=Mixtures(**read_arrays(root["mixtures"])),
        lexicon=Lexicon(zip(strings("lexicon/word"), phones, strict=True), merge=False),
        vocabulary=strings("vocabulary"),
        decoding=Decoding(**json.loads(root.attrs["decoding"])),
        transforms=tuple(Transform(**read_arrays(group)) for group in transforms),
        contexts=dict(zip(contexts, root["contexts/unit"][()].tolist(), strict=True)),
        network=network,
        projection=_projection(root) if "projection" in root else None,
        guesser=Guesser.from_arrays(read_arrays(root["guesser"])) if "guesser" in root else None,
        verifier=_verifier(root["verifier"]) if "verifier" in root else None,
        **{name: root[name][()] for name in _OPTIONAL if name in root},
    )


def _optional(group: h5py.Group, name: str) -> Array | None:
    return group[name][()] if name in group else None


def _projection(root: h5py.Group) -> Projection:
    return Projection(root["projection"][()], _optional(root, "phonetic_projection"))


def _verifier(group: h5py.Group) -> Verifier:
    tasks = group["calibrations"].items()
    calibrations = {task: Calibration(**read_arrays(weights)) for task, weights in tasks}
    allowance = float(group["allowance"][()]) if "allowance" in group else 0.0
    return Verifier(
        group["centre"][()], calibrations, allowance, _optional(group, "phonetic_means")
    )


def describe(model: Model) -> dict[str, Any]:
    """Its sizes, and how it decodes."""
    return {
        "units": len(model.units),
        "states": len(model.state_mixture),
        "mixtures": len(model.mixtures),
        "gaussians": len(model.scorer.rows),
        "vocabulary": len(model.vocabulary),
        "network": bool(model.network),
        "lexicon": len(model.lexicon),
        "decoding": asdict(model.decoding),
    }


def load_model(path: Part[Model]) -> Trained[Model]:
    """Read a model."""
    return load_trained(path, "hmm")


def save_model(path: Path | str | None, trained: Trained[Model]) -> None:
    """Write a model; None means standard output."""
    load_model(trained).save(path)

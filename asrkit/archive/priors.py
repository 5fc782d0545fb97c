"""Priors on disk."""

from typing import Any, NamedTuple

import h5py

from asrkit.archive.trained import Part, Trained, load_trained, read_arrays
from asrkit.frontend.prior import MixturePrior, Prior


class Priors(NamedTuple):
    """Both descriptions of one corpus."""

    covariance: Prior
    mixture: MixturePrior | None

    def __repr__(self) -> str:
        return f"Priors({len(self.covariance.mean)} bands, {describe(self)['gaussians']} Gaussians)"


def write(root: h5py.Group, priors: Priors) -> None:
    """Store the priors."""
    for name, prior in priors._asdict().items():
        if prior:
            root.create_group(name).update(vars(prior))


def read(root: h5py.Group) -> Priors:
    """What `write` stored."""
    mixture = MixturePrior(**read_arrays(root["mixture"])) if "mixture" in root else None
    return Priors(Prior(**read_arrays(root["covariance"])), mixture)


def describe(priors: Priors) -> dict[str, Any]:
    """The size of the mixture."""
    return {"gaussians": len(priors.mixture.weights) if priors.mixture else 0}


def load_prior(path: Part[Priors]) -> Trained[Priors]:
    """Read a prior."""
    return load_trained(path, "prior")

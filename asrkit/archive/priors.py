"""Priors on disk."""

from pathlib import Path
from typing import NamedTuple

from asrkit.archive.container import Container, create_container, open_container, reading
from asrkit.archive.trained import Trained, read_arrays, trained_from, write_front_end
from asrkit.frontend.prior import MixturePrior, Prior


class Priors(NamedTuple):
    """Both descriptions of one corpus."""

    covariance: Prior
    mixture: MixturePrior | None


def save_prior(path: Path | str | None, trained: Trained[Priors]) -> None:
    """Write a prior; None means standard output."""
    with create_container(path, "prior", trained.provenance) as root:
        write_front_end(root, trained.front_end)
        for name, prior in trained.content._asdict().items():
            if prior:
                root.create_group(name).update(vars(prior))


def read_prior(container: Container) -> Trained[Priors]:
    """The prior in an open file."""
    root = container.root
    with reading(container.name):
        mixture = MixturePrior(**read_arrays(root["mixture"])) if "mixture" in root else None
        return trained_from(container, Priors(Prior(**read_arrays(root["covariance"])), mixture))


def load_prior(path: Path | str) -> Trained[Priors]:
    """Read a prior."""
    with open_container(path, "prior") as container:
        return read_prior(container)

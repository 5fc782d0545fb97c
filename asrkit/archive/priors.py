"""Priors on disk."""

from pathlib import Path

from asrkit.archive.container import Container, create_container, open_container, reading
from asrkit.archive.trained import Trained, trained_from, write_front_end
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import Prior

_METHOD = "covariance"


def save_prior(path: Path | str | None, trained: Trained[Prior]) -> None:
    """Write a prior; None means standard output."""
    with create_container(path, "prior", trained.provenance) as root:
        write_front_end(root, trained.front_end)
        root.attrs["method"] = _METHOD
        root.update(vars(trained.content))


def read_prior(container: Container) -> Trained[Prior]:
    """The prior in an open file."""
    root = container.root
    with reading(container.name):
        if (method := root.attrs["method"]) != _METHOD:
            raise AsrkitError(
                f"{container.name} is a prior of unknown type {method}. Upgrade asrkit."
            )
        return trained_from(container, Prior(root["mean"][()], root["covariance"][()]))


def load_prior(path: Path | str) -> Trained[Prior]:
    """Read a prior."""
    with open_container(path, "prior") as container:
        return read_prior(container)

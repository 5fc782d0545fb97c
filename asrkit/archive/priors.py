"""Priors on disk."""

from pathlib import Path

from asrkit.archive.container import Container, create_container, open_container, reading
from asrkit.archive.trained import Trained, trained_from, write_front_end
from asrkit.errors import AsrkitError
from asrkit.frontend.prior import Prior
from asrkit.frontend.vts import MixturePrior

AnyPrior = Prior | MixturePrior
_TYPES: dict[str, type[AnyPrior]] = {"covariance": Prior, "mixture": MixturePrior}


def save_prior(path: Path | str | None, trained: Trained[AnyPrior]) -> None:
    """Write a prior; None means standard output."""
    with create_container(path, "prior", trained.provenance) as root:
        write_front_end(root, trained.front_end)
        root.attrs["method"] = "covariance" if isinstance(trained.content, Prior) else "mixture"
        root.update(vars(trained.content))


def read_prior(container: Container) -> Trained[AnyPrior]:
    """The prior in an open file."""
    root = container.root
    with reading(container.name):
        if (method := root.attrs["method"]) not in _TYPES:
            raise AsrkitError(f"{container.name} has the unknown method {method}. Upgrade asrkit.")
        return trained_from(container, _TYPES[method](**{name: root[name][()] for name in root}))


def load_prior(path: Path | str) -> Trained[AnyPrior]:
    """Read a prior."""
    with open_container(path, "prior") as container:
        return read_prior(container)

"""Fusion policies on disk."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from asrkit.archive.container import Container, create_container, open_container, reading
from asrkit.archive.frontend import FrontEnd, check_front_end
from asrkit.archive.trained import Trained, read_arrays, trained_from, write_front_end
from asrkit.errors import AsrkitError
from asrkit.fusion.policy import SNR_ESTIMATORS, Policy

if TYPE_CHECKING:  # it imports numba
    from asrkit.acoustic.model import Model


class FittedPolicy(NamedTuple):
    """A policy, and the fingerprints of the audio and video models whose scores it weighs."""

    policy: Policy
    models: str


def fingerprint_of(models: "Iterable[Model]") -> str:
    """What a policy records of its models."""
    return " ".join(model.fingerprint for model in models)


def check_policy(
    trained: Trained[FittedPolicy],
    path: Path,
    front_end: FrontEnd,
    models: "Iterable[Model]",
    *,
    allow: bool,
) -> None:
    """Refuse a policy whose weights were learned for other scores, unless that is allowed."""
    check_front_end(front_end, "the audio", trained.front_end, str(path), allow_mismatch=allow)
    alike = trained.front_end == front_end
    if not (allow or (alike and trained.content.models == fingerprint_of(models))):
        raise AsrkitError(
            f"{path} was trained with other {'models' if alike else 'enhancement'}. "
            "Train it again, or pass --allow-mismatch."
        )


def save_policy(path: Path | str | None, trained: Trained[FittedPolicy]) -> None:
    """Write a policy; None means standard output."""
    policy, models = trained.content
    with create_container(path, "fusion", trained.provenance) as root:
        write_front_end(root, trained.front_end)
        root.attrs.update(method=policy.method, models=models)
        root.create_group("arrays").update(policy.arrays)


def read_policy(container: Container) -> Trained[FittedPolicy]:
    """The policy in an open file."""
    root = container.root
    with reading(container.name):
        if (method := root.attrs["method"]) not in SNR_ESTIMATORS:
            raise AsrkitError(f"{container.name} has the unknown method {method}. Upgrade asrkit.")
        policy = Policy(method, read_arrays(root["arrays"]))
        return trained_from(container, FittedPolicy(policy, root.attrs["models"]))


def load_policy(path: Path | str) -> Trained[FittedPolicy]:
    """Read a policy."""
    with open_container(path, "fusion") as container:
        return read_policy(container)

"""Fusion policies on disk."""

from pathlib import Path
from typing import NamedTuple

from asrkit.archive.container import Container, create_container, open_container, reading
from asrkit.archive.trained import Trained, read_arrays, trained_from, write_front_end
from asrkit.errors import AsrkitError
from asrkit.fusion.policy import SNR_ESTIMATORS, Policy


class FittedPolicy(NamedTuple):
    """A policy, and the fingerprints of the audio and video models whose scores it weighs."""

    policy: Policy
    models: str


def save_policy(path: Path | str | None, trained: Trained[FittedPolicy]) -> None:
    """Write a policy; None means standard output."""
    policy, models = trained.content
    with create_container(path, "fusion", trained.provenance) as root:
        write_front_end(root, trained.front_end)
        root.attrs.update(method=policy.method, models=models)
        root.update(policy.arrays)


def read_policy(container: Container) -> Trained[FittedPolicy]:
    """The policy in an open file."""
    root = container.root
    with reading(container.name):
        if (method := root.attrs["method"]) not in SNR_ESTIMATORS:
            raise AsrkitError(f"{container.name} has the unknown method {method}. Upgrade asrkit.")
        policy = Policy(method, read_arrays(root))
        return trained_from(container, FittedPolicy(policy, root.attrs["models"]))


def load_policy(path: Path | str) -> Trained[FittedPolicy]:
    """Read a policy."""
    with open_container(path, "fusion") as container:
        return read_policy(container)

"""Fusion policies on disk."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import h5py

from asrkit.archive.frontend import FrontEnd, check_front_end
from asrkit.archive.trained import Trained, read_arrays
from asrkit.errors import AsrkitError
from asrkit.fusion.policy import SNR_ESTIMATORS, Policy

if TYPE_CHECKING:  # it imports numba
    from asrkit.acoustic.model import Model


class FittedPolicy(NamedTuple):
    """A policy, and the fingerprints of the audio and video models whose scores it weighs."""

    policy: Policy
    models: str


def fingerprint_of(models: Iterable[Model]) -> str:
    """What a policy records of its models."""
    return " ".join(model.fingerprint for model in models)


def check_policy(
    trained: Trained[FittedPolicy],
    front_end: FrontEnd,
    models: Iterable[Model],
    *,
    allow: bool,
) -> None:
    """Refuse a policy whose weights were learned for other scores, unless that is allowed."""
    check_front_end(front_end, "the audio", trained.front_end, trained.name, allow_mismatch=allow)
    alike = trained.front_end == front_end
    if not (allow or (alike and trained.content.models == fingerprint_of(models))):
        raise AsrkitError(
            f"{trained.name} was trained with other {'models' if alike else 'enhancement'}. "
            "Train it again, or pass --allow-mismatch."
        )


def write(root: h5py.Group, fitted: FittedPolicy) -> None:
    """Store a policy."""
    root.attrs.update(method=fitted.policy.method, models=fitted.models)
    root.create_group("arrays").update(fitted.policy.arrays)


def read(root: h5py.Group) -> FittedPolicy:
    """What `write` stored."""
    if (method := root.attrs["method"]) not in SNR_ESTIMATORS:
        raise AsrkitError(f"the policy has the unknown method {method}. Upgrade asrkit.")
    return FittedPolicy(Policy(method, read_arrays(root["arrays"])), root.attrs["models"])


def describe(fitted: FittedPolicy) -> dict[str, Any]:
    """Its method, and any weights."""
    facts: dict[str, Any] = {"method": fitted.policy.method}
    if fitted.policy.is_synchronous:
        facts["synchronous"] = True
    if (weights := fitted.policy.arrays.get("weights")) is not None:
        facts["weights_by_reliability"] = weights.round(1).tolist()
    return facts

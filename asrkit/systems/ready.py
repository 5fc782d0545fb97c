"""The names of the systems that need no training."""

from typing import Any

from asrkit.pipeline.settings import REQUIRED, setting

READY: tuple[str, ...] = ("english",)  # the systems that come with the package


def system_setting(default: Any = REQUIRED) -> Any:
    """A system's file, or a ready one's name."""
    return setting(
        default,
        "A system from `train` or `bundle`, or english, the built-in one that needs no training.",
        choices=READY,
        metavar="FILE|english",
    )

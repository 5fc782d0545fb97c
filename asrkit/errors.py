"""The one exception that asrkit raises for bad input."""

from collections.abc import Collection
from itertools import islice


class AsrkitError(Exception):
    """A fault that the user can mend. The message gives the name, the cause and the remedy."""


def some_of(names: Collection[str], limit: int = 10) -> str:
    """Join names for a message, cutting a long list short."""
    shown = ", ".join(islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"

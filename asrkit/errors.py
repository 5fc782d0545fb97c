"""The one exception that asrkit raises for bad input."""

from collections.abc import Iterable
from itertools import islice


class AsrkitError(Exception):
    """A fault that the user can mend. The message gives the name, the cause and the remedy."""


def some_of(names: Iterable[str], limit: int = 10) -> str:
    """Join names for a message, cutting a long list short."""
    rest = iter(names)
    shown, more = ", ".join(islice(rest, limit)), sum(1 for _ in rest)
    return f"{shown} and {more} more" if more else shown

"""The one exception that asrkit raises for bad input."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral, Real
from os import PathLike
from pathlib import Path


class AsrkitError(Exception):
    """A problem that the user can fix. The message gives the name, the cause and the remedy."""


class MissingStreamError(AsrkitError):
    """An archive lacks the stream that was asked for."""


def a_kind(kind: type) -> str:
    """A type for a message: ``a list``, ``an Archive``."""
    name = {"ndarray": "array", "NoneType": "None"}.get(kind.__name__, kind.__name__)
    return name if name == "None" else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def require_type(name: str, value: object, kind: type, remedy: str) -> None:
    """Refuse an argument of another type."""
    if not isinstance(value, kind):
        raise AsrkitError(f"{name} is {a_kind(type(value))}. {remedy}")


def require_number(name: str, value: object, low: float, high: float, *, whole: bool) -> None:
    """Refuse an argument that is not a number from `low` to `high`."""
    if not (isinstance(value, Integral if whole else Real) and low <= value <= high):  # type: ignore[operator]
        wanted = f"a {'whole ' if whole else ''}number from {low:,} to {high:,}"
        raise AsrkitError(f"{name} cannot be {value!r}. Give {wanted}.")


def as_path(path: object) -> Path:
    """An argument that must name a file."""
    if not (isinstance(path, str | PathLike) and path):
        found = "empty" if isinstance(path, str) else a_kind(type(path))
        raise AsrkitError(f"the path is {found}. Give a file's name.")
    return Path(path)


def some_of(names: Iterable[str], limit: int = 10) -> str:
    """Join names for a message, cutting a long list short."""
    rest = iter(names)
    shown, more = ", ".join(islice(rest, limit)), sum(1 for _ in rest)
    return f"{shown} and {more} more" if more else shown


@contextmanager
def system_errors() -> Iterator[None]:
    """Give the remedy for what the operating system refuses, wherever that happens."""
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has gone, and will have said why
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise AsrkitError(
                f"cannot write: {error.strerror}. Free some space where the output goes, and in "
                "TMPDIR."
            ) from error
        name = f"{error.filename}: " if error.filename else ""
        raise AsrkitError(f"{name}{error.strerror or error}. Check the paths.") from error

"""The one exception that asrkit raises for bad input."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class AsrkitError(Exception):
    """A fault that the user can mend. The message gives the name, the cause and the remedy."""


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

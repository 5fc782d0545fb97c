"""What the library tells its user: through the logger `asrkit`, and a bar on a terminal."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOGGER = logging.getLogger("asrkit")
_REDRAW_SECONDS = 0.1


def warn(message: str) -> None:
    """Say something that the user must know."""
    LOGGER.warning(message)


def inform(message: str) -> None:
    """Report progress, which --quiet suppresses."""
    LOGGER.info(message)


def counted(number: int, noun: str) -> str:
    """``1 word`` or ``2,000 words``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A function that advances a bar, which shows only on a terminal."""
    if LOGGER.level > logging.INFO or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # No thread redraws it, since a process with several cannot safely fork.
    bar = Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False
    )
    task, drawn = bar.add_task(label, total=total), time.monotonic()

    def advance(steps: int) -> None:
        nonlocal drawn
        if due := time.monotonic() > drawn + _REDRAW_SECONDS:
            drawn = time.monotonic()
        bar.update(task, advance=steps, refresh=due)

    with bar:
        yield advance

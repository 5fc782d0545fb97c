"""What stages say on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_REDRAW_SECONDS = 0.1


def stage_name() -> str:
    """The running subcommand."""
    return str(click.get_current_context().info_name)


def note(message: str) -> None:
    """Say something under the stage's name."""
    # Through sys.stderr as it is now, which a progress bar diverts to print above itself.
    sys.stderr.write(f"asrkit {stage_name()}: {message}\n")


def chat(message: str) -> None:
    """A note on how things are going, which --quiet leaves out."""
    if not _is_quiet():
        note(message)


def _is_quiet() -> bool:
    return bool(click.get_current_context().meta.get("asrkit.quiet"))


def counted(number: int, noun: str) -> str:
    """``1 word`` or ``2,000 words``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """A function that advances a bar, which shows only on a terminal."""
    if _is_quiet() or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # No thread redraws it, since a process with several cannot safely fork.
    bar = Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False
    )
    task, drawn = bar.add_task(stage_name(), total=total), time.monotonic()

    def advance(steps: int) -> None:
        nonlocal drawn
        if due := time.monotonic() > drawn + _REDRAW_SECONDS:
            drawn = time.monotonic()
        bar.update(task, advance=steps, refresh=due)

    with bar:
        yield advance


def announce_compilation() -> None:
    """Explain the pause of a first run, should numba have to compile."""
    from numba.core import event

    from asrkit import jit

    prefix = f"asrkit {stage_name()}"

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                remark = (
                    "on every run, until NUMBA_CACHE_DIR names a writable folder"
                    if jit.uncached
                    else "once"
                )
                sys.stderr.write(f"{prefix}: compiling, {remark}; this takes some seconds\n")

        def on_end(self, _: object) -> None:
            pass

    click.get_current_context().with_resource(event.install_listener("numba:compile", Announcer()))

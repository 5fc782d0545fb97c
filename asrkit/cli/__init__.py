"""The `asrkit` command. A subcommand is made from its description, and only when it runs."""

import ctypes
import gc
import importlib
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from asrkit import __version__
from asrkit.errors import AsrkitError, system_errors
from asrkit.messages import LOGGER
from asrkit.pipeline.catalog import command_groups, command_modules, summary

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's names for its settings

# The commands that are more than an operation's settings, with their modules.
_OWN = {"run": "cli.run", "rules": "cli.rules"}
_GROUPS = command_groups() | {"Chains and recipes": _OWN}
COMMANDS = command_modules() | _OWN


class _Messages(logging.Handler):
    """Prints the library's messages under the running command's name."""

    def __init__(self, ctx: click.Context) -> None:
        super().__init__()
        self._ctx = ctx

    def emit(self, record: logging.LogRecord) -> None:
        # Through sys.stderr as it is now, which a progress bar diverts to print above itself.
        sys.stderr.write(f"asrkit {self._ctx.invoked_subcommand}: {record.getMessage()}\n")


def _be_quiet(_ctx: click.Context, _param: click.Parameter, quiet: bool) -> None:
    if quiet:
        LOGGER.setLevel(logging.WARNING)


_quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    envvar="ASRKIT_QUIET",
    expose_value=False,
    callback=_be_quiet,
    help="Print only warnings and errors.",
)


class _Stages(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name in _OWN:
            command: click.Command = importlib.import_module(f"asrkit.{_OWN[cmd_name]}").command
        else:
            from asrkit.cli.commands import OperationCommand

            command = OperationCommand(cmd_name)
        return command if command.params and command.params[-1].name == "quiet" else _quiet(command)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        # click's own would import every command, for its summary.
        names = [
            CompletionItem(x, help=summary(y))
            for x, y in COMMANDS.items()
            if x.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, group in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary(x)) for name, x in group.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.call_on_close(partial(LOGGER.setLevel, LOGGER.level))
        LOGGER.setLevel(logging.INFO)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        LOGGER.addHandler(handler := _Messages(ctx))
        ctx.call_on_close(partial(LOGGER.removeHandler, handler))
        try:
            with system_errors():
                return super().invoke(ctx)
        except AsrkitError as error:
            message = str(error)
        except MemoryError:
            message = "out of memory. Use fewer --jobs, or shorter recordings."
        click.echo(f"asrkit {ctx.invoked_subcommand}: error: {message}", err=True)
        raise click.exceptions.Exit(1)


@click.group(
    "asrkit",
    cls=_Stages,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="asrkit")
@_quiet
def cli() -> None:
    """Speech recognition in noise.

    Start with `transcribe`, `listen` or `train`. Most other commands are stages: each reads an HDF5
    archive of utterances from IN or standard input, and writes one to -o or standard output:

    \b
      asrkit import data/test | asrkit featurize | asrkit decode --model am.h5 | asrkit score
    """


def _reuse_memory() -> None:
    """glibc hands each large array back to the system, and the next one must be paged in anew."""
    if mallopt := sys.platform == "linux" and getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 128 << 20)
        mallopt(_ARENA_MAX, 1)  # or each thread would keep as much again


def main() -> None:
    """Run the command as a process of its own."""
    # Each job has one BLAS thread, so starting more is wasted time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    _reuse_memory()
    # Unwind when asked to stop, so that temporary files are removed.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    # Importing numba and scipy makes many lasting objects, which are slow to search for garbage.
    gc.set_threshold(200_000)
    try:
        cli(prog_name="asrkit")
    except SystemExit as end:
        gc.freeze()
        try:
            sys.stdout.flush()
        except OSError:  # a full disk has been reported, and need not be again at exit
            with suppress(OSError):
                sys.stdout.close()
        if end.code and threading.active_count() > 1:
            os._exit(int(end.code))  # all is cleaned up, and Python would wait for running tasks
        raise

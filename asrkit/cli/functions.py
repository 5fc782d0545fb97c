"""--function: a user's own numpy function in place of a stage's method."""

import hashlib
import runpy
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from asrkit.archive.frontend import Settings
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError
from asrkit.parallel import without_forking
from asrkit.stages.enhancement import Step
from asrkit.utterance import Utterance, for_each

METHOD = "function"
_MAX_LOG_POWER = 80.0  # its exponential still fits a float32


def option(signature: str) -> options.Decorator:
    """The option, for a function with that signature."""
    return click.option(
        "--function",
        metavar="FILE.py:NAME",
        help=f"Your own method: NAME{signature}, on arrays of (frames, bands).",
    )


class UserFunction:
    """A function that the command line names. Nothing in a data file ever leads here."""

    def __init__(self, run: Run, spec: str) -> None:
        if options.was_given("method"):
            raise AsrkitError("--function takes the place of --method. Give only one of them.")
        file, _, name = spec.rpartition(":")
        self._spec, self._path = spec, Path(file)
        if not (file and self._path.is_file()):
            raise AsrkitError(f"--function {spec} names no file. Write it as FILE.py:NAME.")
        run.protect([self._path])
        # What the user's code prints must not end up in an archive on standard output.
        click.get_current_context().with_resource(redirect_stdout(_Diverted(sys.stdout)))
        # It may keep state between calls, or use a GPU or threads that a fork would lose.
        click.get_current_context().with_resource(without_forking())
        sys.path.insert(0, str(self._path.resolve().parent))  # as for any script
        self._function = self._guarded(runpy.run_path, file).get(name)
        if not callable(self._function):
            raise AsrkitError(f"{file} defines no function {name}. Check the name.")
        code = hashlib.blake2b(self._path.read_bytes(), digest_size=4).hexdigest()
        self.settings: Settings = {"function": f"{name}@{code}"}

    def step(self, written: str, *reads: str) -> Step:
        """Gives the function copies of those streams, or None for one that is absent."""

        def apply(utterance: Utterance) -> None:
            streams = utterance.streams
            given = (streams[name].copy() if name in streams else None for name in reads)
            result = self._guarded(self._function, *given)
            streams[written] = self._checked(result, streams["logmel"].shape, written == "mask")

        return partial(for_each, step=apply)

    def _guarded(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if Path(frame.filename) == self._path]
            where = f"{self._path}, line {lines[-1]}" if lines else self._spec
            raise AsrkitError(f"{where}: {type(error).__name__}: {error}. Mend it.") from error

    def _checked(self, result: object, shape: tuple[int, ...], is_mask: bool) -> Array:
        if not (isinstance(result, np.ndarray) and result.dtype.kind in "biuf"):
            found = getattr(result, "dtype", type(result).__name__)
            raise AsrkitError(f"{self._spec} returned {found}. Return an array of real numbers.")
        if result.shape != shape:
            raise AsrkitError(f"{self._spec} returned the shape {result.shape}. Return {shape}.")
        low, high = (0.0, 1.0) if is_mask else (-_MAX_LOG_POWER, _MAX_LOG_POWER)
        if not (result.min() >= low and result.max() <= high):
            raise AsrkitError(
                f"{self._spec} returned values from {result.min():g} to {result.max():g}. Return "
                f"{'reliabilities' if is_mask else 'natural logs of power'}, {low:g} to {high:g}."
            )
        return np.array(result, np.float32)


class _Diverted:
    """Sends text to standard error, and leaves the bytes of standard output where they were."""

    def __init__(self, stdout: Any) -> None:
        self.buffer = stdout.buffer

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)

"""A user's own numpy function as a stage: from Python, or from a file that --function names."""

import hashlib
import inspect
import runpy
import sys
import traceback
from annotationlib import Format
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from asrkit.archive.frontend import Settings
from asrkit.archive.schema import MAKERS, Stream
from asrkit.arrays import Array
from asrkit.errors import AsrkitError, a_kind
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import plain
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import REQUIRED, setting
from asrkit.pipeline.stage import Step, each
from asrkit.stages.common.spectra import RECORDED, SPECTRA, SpectralTransform
from asrkit.utterance import Utterance

MAX_LOG_POWER = 80.0  # its exponential still fits a float32
_LOG_POWERS = ("natural logs of power", -MAX_LOG_POWER, MAX_LOG_POWER)
_RANGES = dict.fromkeys(SPECTRA, _LOG_POWERS) | {"mask": ("reliabilities", 0.0, 1.0)}
_FINITE = ("finite numbers", -1e30, 1e30)


class _UserCode(SpectralTransform):
    """Nothing in a data file ever leads here."""

    def packed(self) -> Self:
        name = repr(self) if isinstance(self, Function) else f"`{self.command} --function`"
        raise AsrkitError(
            f"{name} needs more than a recording, and a system never runs "
            "code. Use the stages in a pipe instead."
        )


class Function(_UserCode):
    """A function on arrays as a stage. `asrkit.stage` makes one."""

    command = "function"

    function: Callable[..., Any] = setting(
        REQUIRED, "A function from an utterance's arrays to one."
    )
    takes: tuple[str, ...] = setting(REQUIRED, "The streams that it is given.")
    gives: str = setting(REQUIRED, "The stream that it returns.")
    columns: int | None = setting(None, "The result's columns; 0 for a vector.", between=(0, None))

    def __repr__(self) -> str:
        return f"stage({plain(self.function)}: {', '.join(self.takes)} -> {self.gives})"

    def check(self) -> None:
        if not (self.takes and self.gives.isidentifier()):
            raise AsrkitError("a stage reads and writes streams. Name them, such as logmel.")
        if self.gives in ("words", "nbest", "video") or self.gives.startswith("aligned_"):
            raise AsrkitError(f"{self.gives} is not a stream of real numbers. Write another.")

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        return super().prepared(run, upstream) if "logmel" in self.takes else upstream

    def step(self, run: Run, upstream: Flow) -> Step:
        streams = upstream.schema.streams
        if unknown := [name for name in self.takes if name not in {*streams, *MAKERS}]:
            raise AsrkitError(
                f"{self!r} reads {unknown[0]}, and {upstream.name} holds {', '.join(streams)}. "
                "Name the function's parameters for streams, or list these in `reads`."
            )
        *_, last = map(upstream.stream, self.takes)
        if not last.rate:
            raise AsrkitError(f"{self.takes[-1]} is a table. Read a signal or frames last.")
        name = plain(self.function)
        record = _record(name, repr(_essence(self.function)).encode())
        written = replace(last, dtype=np.dtype("f4")).enhanced(self.gives, record)
        if self.columns is not None:
            written = replace(written, shape=(self.columns,) if self.columns else ())
        self._check_layout(written)
        step = _step(self.function, name, self.takes, self.gives, written, upstream)
        return replace(step, spends=RECORDED + SPECTRA if self.gives == "features" else ())

    def _check_layout(self, written: Stream) -> None:
        """Later stages rely on the layout of the streams that they know."""
        analysis = written.front_end.analysis
        if self.gives == "audio" and (written.shape or written.rate != analysis.get("rate")):
            raise AsrkitError(f"{self!r} must give samples. Read audio last, with no `columns`.")
        is_spectrum = written.shape == (analysis.get("bands"),) and "kind" not in analysis
        if self.gives in SPECTRA and not is_spectrum:
            raise AsrkitError(f"{self!r} must give mel bands. Read logmel last, with no `columns`.")
        if self.gives == "features" and len(written.shape) != 1:
            raise AsrkitError(f"{self!r} must give a vector for each frame. Give `columns`.")


def stage(
    function: Callable[..., Any] | None = None,
    *,
    writes: str,
    reads: Sequence[str] | str | None = None,
    columns: int | None = None,
) -> Any:
    """Make a stage of a function on arrays, or decorate one.

    It is given the streams in `reads`, by default those that its parameters are named for. It
    returns the stream `writes`, with the shape of the last one read, or as many rows of `columns`.
    """
    if function is None:
        return partial(stage, writes=writes, reads=reads, columns=columns)
    if not callable(function):
        raise AsrkitError(
            f"{a_kind(type(function))} is not a function. Give one that takes arrays."
        )
    if reads is None:
        # Its annotations may name what is imported only for a type checker.
        parameters = inspect.signature(
            function, annotation_format=Format.STRING
        ).parameters.values()
        reads = [x.name for x in parameters if x.default is inspect.Parameter.empty]
    return Function(function, (reads,) if isinstance(reads, str) else tuple(reads), writes, columns)


class FileFunction(_UserCode):
    """A function in a Python file, in place of a command's method. It may go without all of `reads`
    but the log-mel, and is then given None.
    """

    implied_by = "function"

    function: str = setting(
        REQUIRED,
        "A Python function to use instead of --method, on arrays of (frames, bands).",
        metavar="FILE.py:NAME",
    )

    def step(self, run: Run, upstream: Flow) -> Step:
        file, _, name = self.function.rpartition(":")
        if not (file and (path := Path(file)).is_file()):
            raise AsrkitError(
                f"--function {self.function} names no file. Write it as FILE.py:NAME."
            )
        run.protect([path])
        # What the user's code prints must not end up in an archive on standard output.
        run.enter_context(redirect_stdout(_Diverted(sys.stdout)))
        sys.path.insert(0, str(path.resolve().parent))  # as for any script
        if not callable(function := _guarded(runpy.run_path, self.function, file, file).get(name)):
            raise AsrkitError(f"{file} defines no function {name}. Check the name.")
        last = upstream.stream(*reversed(self.reads))
        written = last.enhanced(self.command, _record(name, path.read_bytes()))
        return _step(function, self.function, self.reads, self.writes, written, upstream)


def _essence(value: Any) -> Any:
    """A function's code and the plain values bound to it, but not the cell that it came from."""
    if isinstance(value, partial):
        return _essence((value.func, value.args, sorted(value.keywords.items())))
    if inspect.isfunction(value):
        found = inspect.getclosurevars(value)
        bound = sorted({**found.globals, **found.nonlocals, **(value.__kwdefaults__ or {})}.items())
        values = [pair for pair in bound if isinstance(pair[1], int | float | str)]
        return _essence((value.__code__, value.__defaults__, values))
    if inspect.iscode(value):
        return value.co_code, value.co_names, _essence(value.co_consts)
    if isinstance(value, tuple | list):
        return list(map(_essence, value))
    return value if isinstance(value, int | float | str) else None


def _record(name: str, code: bytes) -> Settings:
    digest = hashlib.blake2b(code, digest_size=4).hexdigest()
    return {"method": "function", "function": f"{name}@{digest}"}


def _step(
    function: Callable[..., Any],
    name: str,
    reads: Sequence[str],
    writes: str,
    written: Stream,
    upstream: Flow,
) -> Step:
    present = [stream for stream in reads if stream in upstream.schema.streams]
    file = getattr(getattr(function, "__code__", None), "co_filename", "")

    def apply(utterance: Utterance) -> None:
        streams = utterance.streams
        given = (streams[stream].copy() if stream in present else None for stream in reads)
        result = _guarded(function, name, file, *given)
        shape = len(streams[present[-1]]), *written.shape
        streams[writes] = _checked(result, name, shape, *_RANGES.get(writes, _FINITE))

    # It may keep state between calls, or use a GPU or threads that a fork would lose.
    return Step(each(apply), present, {writes: written}, may_fork=False)


def _guarded(function: Callable[..., Any], name: str, file: str, *arguments: object) -> Any:
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename) == Path(file)]
        where = f"{file}, line {lines[-1]}" if lines else name
        raise AsrkitError(f"{where}: {type(error).__name__}: {error}. Fix it.") from error


def _checked(
    result: object, name: str, shape: tuple[int, ...], meaning: str, low: float, high: float
) -> Array:
    if not (isinstance(result, np.ndarray) and result.dtype.kind in "biuf"):
        found = getattr(result, "dtype", type(result).__name__)
        raise AsrkitError(f"{name} returned {found}. Return an array of real numbers.")
    if result.shape != shape:
        raise AsrkitError(f"{name} returned the shape {result.shape}. Return {shape}.")
    if not (result.min() >= low and result.max() <= high):
        raise AsrkitError(
            f"{name} returned values from {result.min():g} to {result.max():g}. Return "
            f"{meaning}, {low:g} to {high:g}."
        )
    return np.array(result, np.float32)


class _Diverted:
    """Sends text to standard error, and leaves the bytes of standard output where they were."""

    def __init__(self, stdout: Any) -> None:
        self.buffer = stdout.buffer

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)

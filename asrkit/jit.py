"""How numba compiles this package's kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from asrkit.messages import inform, warn

# Sums may be reordered so that loops vectorise. Infinities keep their meaning: they mark
# what is forbidden.
_VECTORISABLE = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"nogil": True, "fastmath": _VECTORISABLE, "error_model": "numpy"}

uncached: list[str] = []  # the kernels that every process must compile anew


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    try:
        return cast(Function, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # a read-only install with no writable home has nowhere to cache
        uncached.append(function.__name__)
        return cast(Function, numba.njit(function, **_OPTIONS))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A small part of other kernels, which is compiled into each of them."""
    return cast(Function, numba.njit(function, forceinline=True, **_OPTIONS))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("asrkit.") and not self.has_spoken:
            self.has_spoken = True
            if uncached:
                warn(
                    "compiling the numba kernels; set NUMBA_CACHE_DIR to a writable folder, or "
                    "this happens on every run"
                )
            else:
                inform(
                    "compiling the numba kernels; this takes some seconds, but only the first time"
                )

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())

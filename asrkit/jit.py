"""How numba compiles this package's kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise. Infinities keep their meaning: they mark
# what is forbidden.
_VECTORISABLE = {"reassoc", "contract", "nsz", "arcp"}

uncached: list[str] = []  # the kernels that every process must compile anew


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    options = {"nogil": True, "fastmath": _VECTORISABLE, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # a read-only install with no writable home has nowhere to cache
        uncached.append(function.__name__)
        return cast(Function, numba.njit(function, **options))

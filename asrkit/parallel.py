"""The one map over batches: on this machine's cores, or on a cluster."""

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from typing import Any, Generic, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")
Submit = Callable[[Any], Future[Any]]

_RECOUNT_TASKS = 50  # workers come and go


class Remote(Protocol):
    """Other machines, which see the same files."""

    @property
    def threads(self) -> int:
        """How many tasks they can run at once."""

    def submitter(self, work: Callable[[Any], Any]) -> AbstractContextManager[Submit]:
        """A function that starts `work` on a task."""


_remotes: list[Remote] = []


@contextmanager
def remotely(remote: Remote) -> Iterator[None]:
    """Send maps there for a while."""
    _remotes.append(remote)
    try:
        yield
    finally:
        _remotes.pop()


def is_remote() -> bool:
    """Whether maps go to other machines."""
    return bool(_remotes)


def usable_cores() -> int:
    """The cores that this process may run on, or its share of them under `make -j`."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    if parallel := re.search(r"(?:^|\s)-j(\d*)(?:\s|$)", os.environ.get("MAKEFLAGS", "")):
        return max(1, cores // int(parallel[1] or cores))
    return cores


@cache
def _native_pools(with_scipy: bool) -> ThreadpoolController:
    """Finding the BLAS libraries takes milliseconds, so it is done again only for scipy's own."""
    return ThreadpoolController()


def _one_thread() -> AbstractContextManager[object]:
    """Holds BLAS to one thread, since each job has one core."""
    limit: AbstractContextManager[object] = _native_pools("scipy.linalg" in sys.modules).limit(
        limits=1
    )
    return limit


def ordered_map(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, *, local: bool = False
) -> Generator[Result, None, None]:
    """Yield `work(task)` in task order, with at most two results per job in memory.

    Here, threads suffice because the heavy work (FFT, BLAS, numba kernels) releases the GIL, and
    they cost neither a start-up nor a copy of the results. Unless it is `local`, work may be
    pickled and sent away, so it must have no effect but its result.
    """
    if _remotes and not local:
        remote = _remotes[-1]
        with remote.submitter(work) as submit:
            yield from _in_order(submit, tasks, lambda: max(jobs, remote.threads))
        return
    with _one_thread():
        if jobs == 1:
            yield from map(work, tasks)
            return
        with ThreadPoolExecutor(jobs) as pool:
            yield from _in_order(lambda task: pool.submit(work, task), tasks, lambda: jobs)


def _in_order(submit: Submit, tasks: Iterable[Any], jobs: Callable[[], int]) -> Iterator[Any]:
    pending: deque[Future[Any]] = deque()
    try:
        for number, task in enumerate(tasks):
            if not number % _RECOUNT_TASKS:
                window = 2 * jobs()
            pending.append(submit(task))
            while len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class Cached(Generic[Task, Result]):
    """`lru_cache` for a function that may be sent to a worker, where it starts empty."""

    def __init__(self, function: Callable[[Task], Result], size: int) -> None:
        self._arguments, self._cached = (function, size), lru_cache(size)(function)

    def __call__(self, argument: Task) -> Result:
        return self._cached(argument)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cached, self._arguments

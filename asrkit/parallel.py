"""The one map over batches: on this machine's cores, or on a cluster."""

import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any, Generic, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_RECOUNT_TASKS = 50  # workers come and go
_TASKS_PER_JOB = 2  # under way at once
_THREAD_SECONDS, _BUSY_SHARE = 0.02, 0.95
_LEAST_FORKED_TASKS = 12
_LEAST_BUNDLES, _LARGEST_BUNDLE = 64, 32
_MOST_PROCESSES = 128  # each takes four file descriptors, of commonly 1,024


class Pending(Protocol):
    """A task that has been started."""

    def result(self) -> Any:
        """Wait for it."""

    def cancel(self) -> bool:
        """Drop it, if it is not yet running."""


Submit = Callable[[Any], Pending]


class Remote(Protocol):
    """Other machines, which see the same files."""

    @property
    def threads(self) -> int:
        """How many tasks they can run at once."""

    def submitter(self, work: Callable[[Any], Any]) -> AbstractContextManager[Submit]:
        """A function that starts `work` on a task."""


_remotes: list[Remote] = []
_unforkable: list[object] = []


@contextmanager
def remotely(remote: Remote) -> Iterator[None]:
    """Send maps there for a while."""
    _remotes.append(remote)
    try:
        yield
    finally:
        _remotes.pop()


@contextmanager
def without_forking() -> Iterator[None]:
    """Keep local maps in threads for a while."""
    _unforkable.append(None)
    try:
        yield
    finally:
        _unforkable.pop()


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


@contextmanager
def threads(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """A pool for local work whose steps depend on one another."""
    with _one_thread(), ThreadPoolExecutor(jobs) as pool:
        yield pool


def ordered_map(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, *, local: bool = False
) -> Generator[Result, None, None]:
    """Yield `work(task)` in task order, with at most two results per job in memory.

    A short map runs in threads, which start at once. A long one moves to forked processes, unless
    its threads are in numba's kernels and so do not wait for one another's Python.

    `local` work stays in this process. Other work must have no effect but its result.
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
        tasks = iter(tasks)
        waiting: deque[Task] = deque()
        early = tasks if local or not _may_fork() else _until_a_fork_pays(tasks, waiting, jobs)
        yield from _in_threads(work, early, jobs)
        if waiting:
            waiting.extend(islice(tasks, jobs))
            count = min(jobs, len(waiting), _MOST_PROCESSES)
            yield from _in_processes(work, chain(waiting, tasks), count)


def _in_threads(work: Callable[[Any], Any], tasks: Iterable[Any], jobs: int) -> Iterator[Any]:
    with ThreadPoolExecutor(jobs) as pool:
        yield from _in_order(lambda task: pool.submit(work, task), tasks, lambda: jobs)


def _in_processes(work: Callable[[Any], Any], tasks: Iterable[Any], jobs: int) -> Iterator[Any]:
    from asrkit.forking import forked

    with ExitStack() as stack:
        try:
            submit = stack.enter_context(forked(work, jobs, _TASKS_PER_JOB * jobs))
        except OSError:
            results = _in_threads(work, tasks, jobs)
        else:
            results = _in_order(submit, tasks, lambda: jobs)
        yield from results


def _may_fork() -> bool:
    """Other systems' libraries do not bear a fork, nor does a lock that another thread holds."""
    return sys.platform == "linux" and threading.active_count() == 1 and not _unforkable


def _until_a_fork_pays(tasks: Iterator[Task], waiting: deque[Task], jobs: int) -> Iterator[Task]:
    """Tasks for as long as threads keep `jobs` cores busy, or few remain.

    The next ones are then left in `waiting`.
    """
    waiting.extend(islice(tasks, _LEAST_FORKED_TASKS))
    if len(waiting) == _LEAST_FORKED_TASKS and "numba" not in sys.modules:
        return  # without its kernels, threads always wait
    begun = 0
    while waiting:
        yield waiting.popleft()
        waiting.extend(islice(tasks, 1))
        begun += 1
        if begun <= _TASKS_PER_JOB * jobs:  # up to the first result, which has loaded the kernels
            start, worked = time.monotonic(), time.process_time()
        elif (elapsed := time.monotonic() - start) > _THREAD_SECONDS:
            is_idling = time.process_time() - worked < _BUSY_SHARE * jobs * elapsed
            if is_idling and len(waiting) == _LEAST_FORKED_TASKS:
                return


def _in_order(submit: Submit, tasks: Iterable[Any], jobs: Callable[[], int]) -> Iterator[Any]:
    pending: deque[Pending] = deque()
    try:
        for number, task in enumerate(tasks):
            if not number % _RECOUNT_TASKS:
                window = _TASKS_PER_JOB * jobs()
            pending.append(submit(task))
            while len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def bundled(items: Iterable[Task], count: int) -> Iterator[list[Task]]:
    """`count` small tasks as fewer and larger ones, which are the same whatever the jobs."""
    return in_lists(items, min(max(1, count // _LEAST_BUNDLES), _LARGEST_BUNDLE))


def in_lists(items: Iterable[Task], size: int) -> Iterator[list[Task]]:
    """`size` at a time, and then the rest."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


class Cached(Generic[Task, Result]):
    """`lru_cache` for a function that may be sent to a worker, where it starts empty."""

    def __init__(self, function: Callable[[Task], Result], size: int) -> None:
        self._arguments, self._cached = (function, size), lru_cache(size)(function)

    def __call__(self, argument: Task) -> Result:
        return self._cached(argument)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cached, self._arguments

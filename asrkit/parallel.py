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
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

_RECOUNT_TASKS = 50  # workers come and go
_TASKS_PER_JOB = 2  # under way at once
_LEAST_FORKED_TASKS = 16  # fewer don't repay the start of the processes
_LEAST_BUNDLES, _LARGEST_BUNDLE = 64, 32
_MOST_PROCESSES = 128  # each takes file descriptors, of commonly 1,024
_LOAD, _LOAD_SAMPLES = Path("/proc/loadavg"), 4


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


@dataclass(frozen=True)
class Workers:
    """Where a map runs."""

    jobs: int = 1
    remote: Remote | None = None
    may_fork: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker has no workers of its own."""
        return Workers, ()

    @property
    def threads(self) -> Workers:
        """As many threads in this process."""
        return Workers(self.jobs, may_fork=False)


ONE_WORKER = Workers()


def usable_cores() -> int:
    """The cores that this process may run on. Under `make -j`: its share, or all that are free."""
    cores = os.process_cpu_count() or 1
    if parallel := re.search(r"(?:^|\s)-j(\d*)(?:\s|$)", os.environ.get("MAKEFLAGS", "")):
        free = (os.cpu_count() or 1) - _other_running_threads()
        return max(1, cores // int(parallel[1] or cores), min(free, cores))
    return cores


def _other_running_threads() -> int:
    """On the whole machine, just now. Only Linux tells, but only there are workers processes."""
    if not _LOAD.exists():
        return 0
    counts = []
    for _ in range(_LOAD_SAMPLES):  # the least of a few, so that a brief task does not count
        counts.append(int(_LOAD.read_text().split()[3].partition("/")[0]) - 1)
        time.sleep(0.001)
    return min(counts)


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
    """A pool for local work. If its block fails, running tasks are left to end unheeded."""
    with _one_thread():
        pool = ThreadPoolExecutor(jobs)
        try:
            yield pool
        except BaseException:
            # A thread cannot be stopped, and neither Ctrl-C nor an error should wait for it.
            pool.shutdown(wait=False, cancel_futures=True)
            raise
        pool.shutdown()


def ordered_map[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], workers: Workers
) -> Generator[Result]:
    """Yield `work(task)` in task order, with at most two results per job in memory.

    Threads start at once, but contend for the GIL. So a long map moves to forked processes after
    its first tasks, which have loaded the kernels. `work` must have no effect but its result.
    """
    jobs = workers.jobs
    if remote := workers.remote:
        with remote.submitter(work) as submit:
            yield from _in_order(submit, tasks, lambda: max(jobs, remote.threads))
        return
    with _one_thread():
        if jobs == 1:
            yield from map(work, tasks)
            return
        rest = iter(tasks)
        first = list(islice(rest, jobs + _LEAST_FORKED_TASKS))
        if len(first) == jobs + _LEAST_FORKED_TASKS and workers.may_fork and _can_fork():
            yield from _in_threads(work, first[:jobs], jobs)
            yield from _in_processes(work, chain(first[jobs:], rest), min(jobs, _MOST_PROCESSES))
        else:
            yield from _in_threads(work, chain(first, rest), jobs)


def _in_threads(work: Callable[[Any], Any], tasks: Iterable[Any], jobs: int) -> Iterator[Any]:
    with threads(jobs) as pool:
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


def _can_fork() -> bool:
    """A fork is unsafe with other systems' libraries, and while another thread may hold a lock."""
    return sys.platform == "linux" and hasattr(os, "fork") and threading.active_count() == 1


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


def bundled[Task](items: Iterable[Task], count: int) -> Iterator[list[Task]]:
    """`count` small tasks as fewer and larger ones, which are the same whatever the jobs."""
    return in_lists(items, min(max(1, count // _LEAST_BUNDLES), _LARGEST_BUNDLE))


def in_lists[Task](items: Iterable[Task], size: int) -> Iterator[list[Task]]:
    """`size` at a time, and then the rest."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


class Cached[Task, Result]:
    """`lru_cache` for a function that may be sent to a worker, where it starts empty."""

    def __init__(self, function: Callable[[Task], Result], size: int) -> None:
        self._arguments, self._cached = (function, size), lru_cache(size)(function)

    def __call__(self, argument: Task) -> Result:
        return self._cached(argument)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cached, self._arguments

"""The one map over batches."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

# Finding the loaded BLAS libraries takes milliseconds, and training maps dozens of times.
_native_pools = cache(ThreadpoolController)


def usable_cores() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Generator[Result, None, None]:
    """Yield `work(task)` in task order, with at most two results per job in memory.

    Threads suffice because the heavy work (FFT, BLAS, numba kernels) releases the GIL, and they
    cost neither a start-up nor a copy of the results. BLAS is held to one thread per job.
    """
    with _native_pools().limit(limits=1):
        if jobs == 1:
            yield from map(work, tasks)
            return
        pool = ThreadPoolExecutor(jobs)
        pending: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                pending.append(pool.submit(work, task))
                if len(pending) == 2 * jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

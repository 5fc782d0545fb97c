"""Forked processes as the executor of `parallel.ordered_map`.

They inherit the work, with its open files and loaded kernels, so only tasks and results are copied.
"""

import gc
import multiprocessing
import os
import pickle
import resource
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from asrkit.errors import AsrkitError

_STOPS = {signal.SIGINT, signal.SIGTERM}
_KEPT_BYTES = 32 << 20  # a file keeps its pages for the next task, but not a long recording's
_work: Callable[[Any], Any]  # set in each worker


@dataclass(frozen=True)
class _Parcel:
    """A task under way. It and its result travel in a file in memory, far faster than by pipe."""

    future: Future[None]
    file: int

    def result(self) -> Any:
        self.future.result()
        return _take(self.file)

    def cancel(self) -> bool:
        return False  # a pool that breaks must find its tasks uncancelled


@contextmanager
def forked(
    work: Callable[[Any], Any], jobs: int, window: int
) -> Iterator[Callable[[Any], _Parcel]]:
    """A function that starts `work` on a task.

    Results must be taken in order, with no more than `window` of them outstanding. An OSError on
    entry means that the system's limits leave no room for workers.
    """
    if resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
        raise OSError("a limit on the size of files holds for those in memory too")
    with ExitStack() as stack:
        files = []
        for _ in range(window):
            files.append(os.memfd_create("asrkit"))
            stack.callback(os.close, files[-1])
        # A worker must not collect what it inherits: closing an HDF5 object writes to its file.
        gc.freeze()
        stack.callback(gc.unfreeze)
        stack.callback(_kill_workers)
        context, turns = multiprocessing.get_context("fork"), cycle(files)
        pool = stack.enter_context(ProcessPoolExecutor(jobs, context, _begin, (work,)))
        # A signal that came in the midst of a fork would be lost, with a traceback.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            pool.submit(int)  # the first task makes the workers
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

        def submit(task: Any) -> _Parcel:
            _put(task, file := next(turns))
            return _Parcel(pool.submit(_call, file), file)

        try:
            yield submit
        except BrokenProcessPool as error:
            raise AsrkitError(
                "a worker process was killed, perhaps for lack of memory. Use fewer --jobs."
            ) from error


def _kill_workers() -> None:
    """Those that are left if the pool's start or its end was cut short, as by a second Ctrl-C."""
    for worker in multiprocessing.active_children():
        worker.kill()


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, lambda *_: None)  # the command stops its workers itself
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker that outlived a killed command would hold its pipes open for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _call(file: int) -> None:
    _put(_work(_take(file)), file)


def _put(value: Any, file: int) -> None:
    with open(file, "wb", closefd=False) as stream:
        stream.seek(0)
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def _take(file: int) -> Any:
    with open(file, "rb", closefd=False) as stream:
        stream.seek(0)
        value = pickle.load(stream)
        if stream.tell() > _KEPT_BYTES:
            os.ftruncate(file, 0)
    return value

"""Forked processes as the executor of `parallel.ordered_map`.

They inherit the work, with its open files and loaded kernels, so only tasks and results are copied.
"""

import gc
import mmap
import multiprocessing
import os
import pickle
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from multiprocessing.context import ForkContext
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np

from asrkit.errors import AsrkitError

_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_SHARED_BYTES = 32 << 20  # for one result; only the pages that are used take memory
_LEAST_SHARED_BYTES = 1 << 16
_ALIGNMENT = 64
_HELD_RESULTS = 2  # that a loop over the results commonly still refers to

_Pickled = tuple[bytes, list[slice]]  # a value, and where its large arrays lie in shared pages

# Set in each worker.
_work: Callable[[Any], Any]
_slots: list[_Slot]


class _Slot:
    """Shared pages for a result's large arrays, which a pipe would carry far more slowly."""

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, _SHARED_BYTES)
        self._in_use: Callable[[], object] = lambda: None

    @property
    def is_free(self) -> bool:
        """Whether no array of an earlier result still lies in the pages."""
        return self._in_use() is None

    def put(self, value: Any, *, share: bool) -> _Pickled:
        """Pickle a value, leaving those of its arrays that fit in the pages."""
        spans: list[slice] = []

        def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            data = buffer.raw()
            start = spans[-1].stop + -spans[-1].stop % _ALIGNMENT if spans else 0
            if not (share and _LEAST_SHARED_BYTES <= len(data) <= _SHARED_BYTES - start):
                return True
            spans.append(slice(start, start + len(data)))
            self._shared[spans[-1]] = data
            return False

        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_in_pickle), spans

    def take(self, pickled: bytes, spans: list[slice]) -> Any:
        """The value that `put` stored. Its arrays are used where they lie."""
        pages = np.frombuffer(self._shared, np.uint8)
        if spans:
            self._in_use = weakref.ref(pages)
        return pickle.loads(pickled, buffers=[pages[span] for span in spans])


@dataclass(frozen=True)
class _Parcel:
    """A task under way."""

    future: Future[_Pickled]
    slot: _Slot

    def result(self) -> Any:
        return self.slot.take(*self.future.result())

    def cancel(self) -> bool:
        return False  # a pool that breaks must find its tasks uncancelled


class _Forks(ForkContext):
    """Remembers the pool's own processes, as the host program may have other children."""

    def __init__(self) -> None:
        self._processes: list[BaseProcess] = []

    def Process(self, *args: Any, **named: Any) -> BaseProcess:  # type: ignore[override]
        self._processes.append(ForkContext.Process(*args, **named))
        return self._processes[-1]

    def kill(self) -> None:
        """End those that are left, whatever they are doing."""
        for process in filter(BaseProcess.is_alive, self._processes):
            process.kill()


@contextmanager
def forked(
    work: Callable[[Any], Any], jobs: int, window: int
) -> Iterator[Callable[[Any], _Parcel]]:
    """A function that starts `work` on a task.

    Results must be taken in order, with no more than `window` of them outstanding. An OSError on
    entry means that the system's limits leave no room for workers.
    """
    slots, context = [_Slot() for _ in range(window + _HELD_RESULTS)], _Forks()
    turns = cycle(enumerate(slots))

    def submit(task: Any) -> _Parcel:
        number, slot = next(turns)
        return _Parcel(pool.submit(_call, number, task, slot.is_free), slot)

    pool = ProcessPoolExecutor(jobs, context, _begin, (work, slots))
    gc.freeze()  # a worker must not collect what it inherits: closing an HDF5 object writes to it
    try:
        # A signal that came in the midst of a fork would be lost, with a traceback.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            pool.submit(int)  # the first task makes the workers
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        yield submit
        pool.shutdown()
    except BrokenProcessPool as error:
        raise AsrkitError(
            "a worker process was killed, perhaps for lack of memory. Use fewer --jobs."
        ) from error
    finally:
        context.kill()  # neither Ctrl-C nor an error waits for their tasks
        pool.shutdown(wait=False)
        gc.unfreeze()


def _begin(work: Callable[[Any], Any], slots: list[_Slot]) -> None:
    global _work, _slots
    _work, _slots = work, slots
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # the command stops its workers itself
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker that outlived a killed command would hold its pipes open for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _call(number: int, task: Any, share: bool) -> _Pickled:
    return _slots[number].put(_work(task), share=share)

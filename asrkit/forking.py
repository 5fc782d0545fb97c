"""Forked processes as the executor of `parallel.ordered_map`.

They inherit the work, with its open files and loaded kernels, so only tasks and results are copied.
"""

import gc
import mmap
import multiprocessing
import os
import pickle
import resource
import signal
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from asrkit.errors import AsrkitError

_STOPS = {signal.SIGINT, signal.SIGTERM}
_SHARED_BYTES = 32 << 20  # for one result; only the pages that are used take memory
_LEAST_SHARED_BYTES = 1 << 18
_ALIGNMENT = 64
_HELD_RESULTS = 2  # that a loop over the results commonly still refers to

# Set in each worker.
_work: Callable[[Any], Any]
_slots: list["_Slot"]


class _Slot:
    """Memory through which a task and its result travel, far faster than by pipe.

    The result's large arrays are left in shared pages, and used where they lie. All else is
    pickled into a file in memory, which holds any amount.
    """

    def __init__(self, file: int) -> None:
        self._file, self._shared = file, mmap.mmap(-1, _SHARED_BYTES)
        self._in_use: Callable[[], object] = lambda: None

    @property
    def is_free(self) -> bool:
        """Whether no array of an earlier result still lies in the shared pages."""
        return self._in_use() is None

    def put(self, value: Any, *, share: bool = False) -> list[slice]:
        """Store a value, and say where any arrays were shared."""
        spans: list[slice] = []

        def stays_in_file(buffer: pickle.PickleBuffer) -> bool:
            data = buffer.raw()
            start = spans[-1].stop + -spans[-1].stop % _ALIGNMENT if spans else 0
            if not (share and _LEAST_SHARED_BYTES <= len(data) <= _SHARED_BYTES - start):
                return True
            spans.append(slice(start, start + len(data)))
            self._shared[spans[-1]] = data
            return False

        with open(self._file, "wb", closefd=False) as stream:
            stream.seek(0)
            pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_in_file)
        return spans

    def take(self, spans: Sequence[slice] = ()) -> Any:
        """The value that `put` stored."""
        pages = np.frombuffer(self._shared, np.uint8)
        if spans:
            self._in_use = weakref.ref(pages)
        with open(self._file, "rb", closefd=False) as stream:
            stream.seek(0)
            value = pickle.load(stream, buffers=[pages[span] for span in spans])
            if stream.tell() > _SHARED_BYTES:  # a long recording's pages are not kept
                os.ftruncate(self._file, 0)
        return value


@dataclass(frozen=True)
class _Parcel:
    """A task under way."""

    future: Future[list[slice]]
    slot: _Slot

    def result(self) -> Any:
        return self.slot.take(self.future.result())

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
        slots = []
        for _ in range(window + _HELD_RESULTS):
            stack.callback(os.close, file := os.memfd_create("asrkit"))
            slots.append(_Slot(file))
        # A worker must not collect what it inherits: closing an HDF5 object writes to its file.
        gc.freeze()
        stack.callback(gc.unfreeze)
        stack.callback(_kill_workers)
        context, turns = multiprocessing.get_context("fork"), cycle(enumerate(slots))
        pool = stack.enter_context(ProcessPoolExecutor(jobs, context, _begin, (work, slots)))
        # A signal that came in the midst of a fork would be lost, with a traceback.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            pool.submit(int)  # the first task makes the workers
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

        def submit(task: Any) -> _Parcel:
            number, slot = next(turns)
            slot.put(task)
            return _Parcel(pool.submit(_call, number, slot.is_free), slot)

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


def _begin(work: Callable[[Any], Any], slots: list[_Slot]) -> None:
    global _work, _slots
    _work, _slots = work, slots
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


def _call(number: int, share: bool) -> list[slice]:
    slot = _slots[number]
    return slot.put(_work(slot.take()), share=share)

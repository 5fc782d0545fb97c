"""Dask distributed as the executor of `parallel.ordered_map`."""

import pickle
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_limits

from asrkit import __version__
from asrkit.errors import AsrkitError
from asrkit.parallel import Submit

_CONNECT_SECONDS = 5
_KEPT_WORKS = 4
_works: dict[str, Callable[[Any], Any]] = {}  # on a worker: unpacked, by key


class Cluster:
    """A connection to a scheduler."""

    def __init__(self, client: Any) -> None:
        self._client = client

    @property
    def threads(self) -> int:
        """How many tasks its workers can run at once, just now."""
        return int(sum(self._client.nthreads().values()))

    @contextmanager
    def submitter(self, work: Callable[[Any], Any]) -> Iterator[Submit]:
        """Sends `work` once, and gives a function that starts it on a task."""
        import cloudpickle
        from distributed import KilledWorker

        # As a task, and not scattered, so that it outlives the worker that holds it. Both it and
        # the tasks stay bytes until our own code unpacks them, where a fault gets a clear message.
        key = f"asrkit-{secrets.token_hex(8)}"
        packed = self._client.submit(bytes, cloudpickle.dumps(work), key=key)
        call = partial(_call, key, __version__)
        try:
            yield lambda task: self._client.submit(call, packed, pickle.dumps(task), pure=False)
        except KilledWorker as error:
            raise AsrkitError(
                "one batch has crashed several workers in turn. Give them more memory."
            ) from error
        except ModuleNotFoundError as error:
            raise AsrkitError(f"the workers lack {error.name}. Install it there.") from error


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """A connection to the scheduler at an address."""
    try:
        from distributed import Client
    except ImportError as error:
        raise AsrkitError(
            "--scheduler needs Dask. Install asrkit with the extra `cluster`."
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AsrkitError(
            f"cannot reach a Dask scheduler at {address}. Start one, or correct --scheduler or "
            "ASRKIT_SCHEDULER."
        ) from error
    with client:
        yield Cluster(client)


def _call(key: str, version: str, work: bytes, task: bytes) -> Any:
    if version != __version__:
        raise AsrkitError(f"a worker has asrkit {__version__}. Install {version} there too.")
    if (function := _works.get(key)) is None:
        import_module("scipy.linalg")  # loads the BLAS that numba calls
        threadpool_limits(1)  # for good, since a worker's threads start and end in any order
        for old in list(_works)[:-_KEPT_WORKS]:
            _works.pop(old, None)
        function = _works[key] = pickle.loads(work)
    return function(pickle.loads(task))

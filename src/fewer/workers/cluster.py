"""The workers of a Dask cluster, behind the same `map` as threads."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from fewer.errors import InputError
from fewer.workers.blas import single_threaded_blas
from fewer.workers.stopping import Stopped

try:
    import dask
    import distributed
except ImportError:
    raise InputError(
        "A scheduler needs Dask, which is fewer's extra 'dask'. Install it with "
        "pip install 'dask[distributed]'."
    ) from None

T = TypeVar("T")
_CONNECT_SECONDS = 4
_WORKER_SECONDS = 20  # without a worker, before a cluster that doesn't grow is given up
_QUIET_SECONDS = 2  # between two looks for workers, while tasks wait


@dataclass(frozen=True)
class _Task:
    """Opaque to Dask, which would otherwise search the arguments for tasks of its own."""

    function: Callable[..., object]
    arguments: tuple[object, ...]
    places: tuple[int, ...] = ()  # of the shared arguments, which Dask brings

    def __call__(self, *shared: object) -> object:
        given = dict(zip(self.places, shared, strict=True))
        with single_threaded_blas():
            return self.function(*(given.get(k, own) for k, own in enumerate(self.arguments)))


def _itself(value: T) -> T:
    return value


def _inspector() -> Callable[[], str]:
    """A local function travels by value, so this one runs where fewer is missing too."""

    def installed() -> str:
        import importlib
        import pathlib
        import zlib

        try:
            package = importlib.import_module("fewer")
            importlib.import_module("fewer.workers.blas")
            version = package.__version__
        except (ImportError, AttributeError) as error:
            return f"no working fewer ({error})"
        # Two checkouts may share a version and still differ.
        files = pathlib.Path(package.__path__[0]).rglob("*.py")
        source = "".join(sorted(path.read_text("utf-8") for path in files))
        return f"fewer {version} (source {zlib.crc32(source.encode()):08x})"

    return installed


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Can't reach a Dask scheduler at {address}: {error}. "
            "Start one with 'dask scheduler', and pass the address that it prints."
        ) from None


class Cluster:
    def __init__(self, scheduler: str | distributed.Client) -> None:
        self._client = (
            scheduler if isinstance(scheduler, distributed.Client) else _connect(scheduler)
        )
        self._shared: dict[int, tuple[object, distributed.Future]] = {}
        self._own, self._closed = self._client is not scheduler, False
        self._installed = _inspector()()
        self._told = threading.Lock()  # is taken by the one thread that says that workers lack
        try:
            # An adaptive cluster starts workers only once a task waits.
            self._wait_for([self._client.submit(int, pure=False)])
            self._check_installations()
        except InputError:
            self.close()
            raise
        self.count = max(sum(self._client.nthreads().values()), 1)

    def _wait_for(self, futures: list[distributed.Future]) -> None:
        """Dask itself would wait for a worker in silence, and for ever."""
        last_seen = time.monotonic()
        for future in futures:
            while not (future.done() or self._closed):
                with suppress(TimeoutError):
                    future.exception(_QUIET_SECONDS)
                if future.done() or self._client.nthreads():
                    last_seen = time.monotonic()
                else:
                    self._without_workers(time.monotonic() - last_seen)

    def _without_workers(self, seconds: float) -> None:
        lack = f"The Dask scheduler at {self._client.scheduler.address} has no workers."
        # A batch queue may take long to start one.
        if seconds > _WORKER_SECONDS and not getattr(self._client.cluster, "_adaptive", None):
            raise InputError(f"{lack} Start some with 'dask worker'.")
        if self._told.acquire(blocking=False):
            logging.getLogger("fewer").warning(f"{lack} Waiting for one.")

    def _check_installations(self) -> None:
        """The scheduler needs fewer too, since it unpickles the tasks."""
        answers = self._client.run(_inspector(), on_error="ignore")  # a worker may be leaving
        found = {f"worker at {address}": answer for address, answer in answers.items()}
        found["scheduler"] = self._client.run_on_scheduler(_inspector())
        for machine, installed in found.items():
            if installed != self._installed:
                raise InputError(
                    f"The Dask {machine} has {installed}, but this machine has {self._installed}. "
                    "Install the same version of fewer on every machine, and restart Dask there."
                ) from None

    def share(self, value: object) -> distributed.Future:
        # As a task, not scattered: the scheduler holds a copy, so a dead worker loses nothing.
        if id(value) not in self._shared:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                future = self._client.submit(_Task(_itself, (value,)), pure=False)
            self._shared[id(value)] = value, future  # while it is held, its id can't be reused
        return self._shared[id(value)][1]

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[object, ...]]) -> list[T]:
        if self._closed:
            raise Stopped
        try:
            self._wait_for(futures := [self._submit(function, task) for task in tasks])
            if self._closed:
                raise Stopped
            return self._client.gather(futures)
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            if self._closed:
                raise Stopped from None
            raise ConnectionError(f"The Dask cluster failed: {error}") from error
        except Exception:
            if not self._closed:
                self._check_installations()  # a worker that joined late may be the cause
            raise

    def _submit(
        self, function: Callable[..., object], task: tuple[object, ...]
    ) -> distributed.Future:
        shared = {k: own for k, own in enumerate(task) if isinstance(own, distributed.Future)}
        rest = tuple(None if k in shared else own for k, own in enumerate(task))
        return self._client.submit(_Task(function, rest, (*shared,)), *shared.values(), pure=False)

    def close(self) -> None:
        self._closed = True
        if self._own:
            self._client.close()

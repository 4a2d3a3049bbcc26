"""The workers of a Dask cluster, behind the same `map` as threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, TypeVar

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
_WORKER_SECONDS = 20


@dataclass(frozen=True)
class _Task:
    """Opaque to Dask, which would otherwise search the arguments for tasks of its own."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    places: tuple[int, ...] = ()  # of the shared arguments, which Dask brings

    def __call__(self, *shared: Any) -> Any:
        single_threaded_blas()
        given = dict(zip(self.places, shared, strict=True))
        return self.function(*(given.get(k, own) for k, own in enumerate(self.arguments)))


def _itself(value: T) -> T:
    return value


class Cluster:
    def __init__(self, scheduler: Any) -> None:
        self._own, self._closed = not isinstance(scheduler, distributed.Client), False
        self._client: Any = scheduler
        try:
            if self._own:
                self._client = distributed.Client(
                    scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Can't reach a Dask scheduler at {scheduler}: {error}. "
                "Start one with 'dask scheduler', and pass the address that it prints."
            ) from None
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            self.close()
            raise InputError(
                f"The Dask scheduler at {scheduler} has no workers. Start some with 'dask worker'."
            ) from None
        self.count = max(sum(self._client.nthreads().values()), 1)

    def share(self, value: Any) -> Any:
        # As a task, not scattered: the scheduler holds a copy, so a dead worker loses nothing.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._client.submit(_Task(_itself, (value,)), pure=False)

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> list[T]:
        if self._closed:
            raise Stopped
        try:
            return self._client.gather([self._submit(function, task) for task in tasks])
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            if self._closed:
                raise Stopped from None
            raise ConnectionError(f"The Dask cluster failed: {error}") from error

    def _submit(self, function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
        shared = {k: own for k, own in enumerate(task) if isinstance(own, distributed.Future)}
        rest = tuple(None if k in shared else own for k, own in enumerate(task))
        return self._client.submit(_Task(function, rest, (*shared,)), *shared.values(), pure=False)

    def close(self) -> None:
        self._closed = True
        if self._own:
            self._client.close()

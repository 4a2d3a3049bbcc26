"""All parallel work goes through one `map`, which threads or a Dask cluster provide."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar

import numpy as np

from fewer.errors import InputError
from fewer.workers.blas import limit_worker_thread, single_threaded_blas
from fewer.workers.stopping import Stopped, check, is_watching, new_flag, watch

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
Scheduler: TypeAlias = "str | Client | None"  # a Dask scheduler's address, or a client of one


class Workers(Protocol):
    count: int

    def share(self, value: object) -> object:
        """A stand-in for `value` in tasks, so that it is sent only once."""

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[object, ...]]) -> list[T]:
        """`function(*task)` for each task, in order. Several threads may call this at once."""

    def close(self) -> None:
        """End the work: from now on, `map` raises `Stopped`."""


def thread_pool(count: int, name: str, stopped: np.ndarray) -> ThreadPoolExecutor:
    """Threads that heed the flag `stopped`, and start no threads of their own for BLAS."""

    def prepare() -> None:
        watch(stopped)
        limit_worker_thread()

    return ThreadPoolExecutor(count, name, prepare)


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._closed = new_flag()
        self._pool = thread_pool(count, "fewer", self._closed)

    def share(self, value: T) -> T:
        return value

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[object, ...]]) -> list[T]:
        if self.count == 1 and is_watching():  # a search's own thread need not wait for another
            check()
            return [function(*task) for task in tasks]
        try:
            futures = [self._pool.submit(function, *task) for task in tasks]
            return [future.result() for future in futures]
        except Exception:
            if self._closed[0]:
                raise Stopped from None
            raise

    def close(self) -> None:
        self._closed[0] = True
        self._pool.shutdown(wait=False, cancel_futures=True)


def _cores() -> int:
    from joblib import cpu_count  # it heeds a container's quota, but is slow to import

    return int(cpu_count())


@contextmanager
def start_workers(jobs: int | None = None, scheduler: Scheduler = None) -> Iterator[Workers]:
    """`jobs` threads, counted as in scikit-learn but all cores by default; or a cluster."""
    if jobs == 0:
        raise InputError("The number of jobs can't be 0. Leave it out to use all cores.")
    workers: Workers
    if scheduler is None:
        jobs = jobs or -1
        workers = Threads(jobs if jobs > 0 else max(_cores() + 1 + jobs, 1))
    else:
        from fewer.workers.cluster import Cluster

        workers = Cluster(scheduler)
    with closing(workers), single_threaded_blas():
        yield workers


def address_of(scheduler: Scheduler) -> str | None:
    """What can stand for a scheduler in another process, since a client can't be pickled."""
    if scheduler is None or isinstance(scheduler, str):
        return scheduler
    return scheduler.scheduler.address if scheduler.scheduler else None  # None once it is closed

"""BLAS and OpenMP threads inside ours would oversubscribe, and make results depend on their number.

Most OpenBLAS builds have one limit for the process. OpenMP builds and MKL have one for each thread.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import numpy  # noqa: F401 (it loads the BLAS that the controller must see)
from threadpoolctl import ThreadpoolController


@lru_cache(1)
def _libraries(imported_modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can bring another."""
    return ThreadpoolController()


def _in_new_thread(action: Callable[[], object]) -> None:
    """So that `action` reaches the limits of the process, and of no thread that lives on."""
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


def _unlimited(libraries: ThreadpoolController) -> ThreadpoolController:
    """Leave the rest alone: once a live thread sets OpenBLAS, threadpoolctl ignores all others."""
    paths = [found.filepath for found in libraries.lib_controllers if found.num_threads != 1]
    return libraries.select(filepath=paths)


class _ProcessLimits:
    """Held while any fit runs, since the first to end must not lift them under the others."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limits = threading.Lock(), 0, ExitStack()
        self._limited: ThreadpoolController | None = None

    @contextmanager
    def held(self) -> Iterator[ThreadpoolController]:
        with self._lock:
            libraries = _libraries(len(sys.modules))
            if libraries is not self._limited:
                _in_new_thread(lambda: self._limits.enter_context(libraries.limit(limits=1)))
            self._limited, self._holders = libraries, self._holders + 1
        try:
            yield libraries
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limited = None
                    _in_new_thread(self._limits.close)

    def extend_to_this_thread(self) -> None:
        """For the rest of its life. Does nothing once all fits have ended."""
        with self._lock:
            if self._limited is not None:
                _unlimited(self._limited).limit(limits=1)


_process = _ProcessLimits()
limit_worker_thread = _process.extend_to_this_thread


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit the process and this thread, and restore both. Several threads may do so at once."""
    with _process.held() as libraries, _unlimited(libraries).limit(limits=1):
        yield

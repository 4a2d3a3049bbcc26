"""How every kernel is compiled: serial, without the GIL, and cached on disk where possible."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "forceinline": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable folder for its cache
        return numba.njit(**options)(function)


def as_argument(array: np.ndarray, kind: type) -> np.ndarray:
    """Numba compiles anew for each layout and for read-only arrays, so kernels get just one."""
    array = np.ascontiguousarray(array, kind)
    return array if array.flags.writeable else array.copy()


def frozen(array: np.ndarray) -> np.ndarray:
    """The same for users' arrays, which may be read-only and are too large to copy."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class _Notice(event.Listener):
    """Explains the pause, the first time that a kernel is missing from the cache."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and str(started.data["dispatcher"].__module__).startswith("fewer."):
            self.given = True
            logging.getLogger("fewer").warning(
                "Compiling for this machine. It takes a few seconds, and later runs reuse it."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())

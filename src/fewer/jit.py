"""How every kernel is compiled: serial, without the GIL, and cached on disk where possible."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.core import event

from fewer.kernel_cache import KernelCache

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "forceinline": True,
    "no_cfunc_wrapper": True,  # no kernel is passed as a value, and each wrapper takes time
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    return _compiled(function, _OPTIONS)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that makes and returns no arrays, and calls only lean kernels.

    It counts no references to its arguments or their slices, which is most of the cost of a
    call on one row.
    """
    return _compiled(function, _OPTIONS | {"_nrt": False})


def brief_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that ends within microseconds, and so keeps the GIL.

    Another thread would take it at each call, and getting it back takes longer than the work.
    """
    return _compiled(function, _OPTIONS | {"nogil": False})


def _compiled(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    compiled = numba.njit(**options)(function)
    with suppress(OSError):  # the source is in a zip
        compiled._cache = KernelCache(function, repr(options))
    return compiled


def compiled_for(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel for arguments of just these types, which it then doesn't look up at each call."""
    if numba.config.DISABLE_JIT:
        return kernel
    return kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))


def bound(kernel: Any, *arguments: Any) -> Callable[[], Any]:
    """The quickest way to call a kernel again and again on the same arrays."""
    return partial(compiled_for(kernel, *arguments), *arguments)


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
        dispatcher = started.data["dispatcher"]
        if not self.given and str(dispatcher.__module__).startswith("fewer."):
            self.given, later = True, "later runs reuse it."
            if not getattr(dispatcher._cache, "writable_folder", None):
                later = (
                    "so will every run, since no cache folder can be written. "
                    "Set NUMBA_CACHE_DIR to one that can."
                )
            logging.getLogger("fewer").warning(
                f"Compiling for this machine. It takes a few seconds, and {later}"
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())

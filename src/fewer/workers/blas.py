"""BLAS threads inside ours would oversubscribe, and make results depend on their number."""

from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (Numba's kernels use SciPy's BLAS, so the controller must see it)
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded_blas() -> Any:
    """Takes effect at once. As a context manager, it restores the old limit on leaving."""
    return _libraries().limit(limits=1, user_api="blas")

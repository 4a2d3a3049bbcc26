"""Lets a long task notice that nobody waits for it any more."""

import threading

import numpy as np

_local = threading.local()


class Stopped(Exception):
    """The work was called off, by Ctrl-C or by an error elsewhere."""


def new_flag() -> np.ndarray:
    """An array rather than an event, so that a kernel can read it."""
    return np.zeros(1, bool)


def watch(stopped: np.ndarray) -> None:
    """From now on, `check` in this thread raises once this flag is set."""
    _local.stopped = stopped


def flag() -> np.ndarray:
    return getattr(_local, "stopped", _NEVER)


def is_watching() -> bool:
    return flag() is not _NEVER


def check() -> None:
    if flag()[0]:
        raise Stopped


_NEVER = new_flag()

"""Lets a long task notice that nobody waits for it any more."""

import threading

_local = threading.local()


class Stopped(Exception):
    """The work was called off, by Ctrl-C or by an error elsewhere."""


def watch(stopped: threading.Event) -> None:
    """From now on, `check` in this thread raises once `stopped` is set."""
    _local.stopped = stopped


def check() -> None:
    if (stopped := getattr(_local, "stopped", None)) and stopped.is_set():
        raise Stopped

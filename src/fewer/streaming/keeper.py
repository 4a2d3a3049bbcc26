"""Keeps a state file up to date, and lets a signal stop the run only between rows."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from fewer.errors import InputError
from fewer.streaming.forecaster import Forecaster

FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0  # seconds between saves, which double to spare the disk
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Stopped(BaseException):
    """A signal asked for the run to end. `args[0]` is its number."""


def resume(path: Path | None, wanted: Forecaster) -> Forecaster:
    """The forecaster saved at `path` if it has the settings of `wanted`, or `wanted` if none is."""
    if path is None or not path.exists():
        return wanted
    saved = Forecaster.load(path)
    for option in ("target", "horizon", "period"):
        was, now = getattr(saved, option), getattr(wanted, option)
        if str(was).casefold() != str(now).casefold():
            made = f"without --{option}" if was is None else f"with --{option} {was}"
            raise InputError(f"{path} was made {made}. Do the same, or name another --state.")
    return saved


class Keeper:
    """Within `running()`, do each row's work inside `with keeper:`, which nothing interrupts."""

    def __init__(self, forecaster: Forecaster, path: Path | None) -> None:
        self._forecaster, self._path = forecaster, path
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._saved_rows = -1
        self._busy, self._signal = False, 0

    def __enter__(self) -> None:
        self._busy = True
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        self._busy = False
        if self._signal:
            raise Stopped(self._signal)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Save now, then at intervals even while no rows come, and last on leaving."""
        self._save()  # a path that can't be written should fail before any work is at stake
        saver = threading.Thread(target=self._save_at_intervals, daemon=True)
        saver.start()
        # A signal that is ignored, as under nohup, stays so.
        heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        handlers = {number: signal.signal(number, self._on_signal) for number in heeded}
        whole = True
        try:
            yield
        except Exception as error:
            whole = isinstance(error, OSError | InputError)  # else a row may be half learned
            raise
        finally:
            self._busy = True
            self._ended.set()
            saver.join()
            try:
                if whole:
                    self._save()
            finally:
                for number, handler in handlers.items():
                    signal.signal(number, handler)

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        self._signal = number
        if not self._busy:
            self._busy = True  # a second signal must not cut the last save short
            raise Stopped(number)

    def _save(self) -> None:
        with self._lock:
            if self._path and self._saved_rows != self._forecaster.rows:
                self._forecaster.save(self._path)
                self._saved_rows = self._forecaster.rows

    def _save_at_intervals(self) -> None:
        wait = FIRST_WAIT
        while not self._ended.wait(wait):
            wait = min(2 * wait, LONGEST_WAIT)
            try:
                self._save()
            except OSError as error:  # a full disk is no reason to stop forecasting
                logging.getLogger("fewer").warning(f"Can't save {self._path}: {error.strerror}.")

"""Keeps a state file up to date, and lets a signal stop a feed only between rows."""

import logging
import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from fewer.errors import InputError

FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0  # seconds between saves, which double to spare the disk
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class _Signalled(BaseException):
    """A signal asked for the feed to end."""


class Checkpoint:
    """Calls `save(path)` now and then, if there is a `path`.

    Within `running()`, learn and print each row inside `with checkpoint:`. Nothing interrupts
    that, so the file holds exactly the rows that were answered.
    """

    def __init__(self, path: Path | None, save: Callable[[Path], None]) -> None:
        self.signal = 0  # the one that ended the feed
        self.pipe_closed = False
        self._path, self._write = path, save
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._unsaved, self._busy = True, False

    @property
    def exit_status(self) -> int:
        return 128 + self.signal if self.signal else 0

    def __enter__(self) -> None:
        # Wait for a slow reader first, while a signal can still end the wait. Windows can't.
        with suppress(OSError, ValueError):
            select.select([], [sys.stdout], [])
        self._busy = True
        self._lock.acquire()
        self._unsaved = True

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        self._busy = False
        if self.signal:
            raise _Signalled

    @contextmanager
    def running(self) -> Iterator[None]:
        """Save now, at intervals even while no rows come, and on leaving.

        A signal, or a reader that closes the output, leaves the block without an error.
        """
        self._save()  # a path that can't be written should fail before any work is at stake
        saver = threading.Thread(target=self._save_at_intervals, daemon=True)
        saver.start()
        # A signal that is ignored, as under nohup, stays so.
        heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        handlers = {number: signal.signal(number, self._on_signal) for number in heeded}
        whole = True
        try:
            with suppress(_Signalled):
                yield
        except BrokenPipeError:
            self.pipe_closed = True
            # Python flushes once more at exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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
        self.signal = number
        if not self._busy:
            self._busy = True  # a second signal must not cut the last save short
            raise _Signalled

    def _save(self) -> None:
        with self._lock:
            if self._path and self._unsaved:
                self._write(self._path)
                self._unsaved = False

    def _save_at_intervals(self) -> None:
        wait = FIRST_WAIT
        while not self._ended.wait(wait):
            wait = min(2 * wait, LONGEST_WAIT)
            try:
                self._save()
            except OSError as error:  # a full disk is no reason to stop answering
                logging.getLogger("fewer").warning(f"Can't save {self._path}: {error.strerror}.")

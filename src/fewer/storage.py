"""Files that are written whole or not at all, and JSON that says what it is."""

import errno
import glob
import json
import os
import stat
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from fewer.errors import InputError

T = TypeVar("T")
StrPath = str | PathLike[str]
Content = dict[str, Any]  # JSON data

# Turns the content of version n into that of n + 1. A format lists its migrations from version 1
# on, so its current version is one more than their number.
Migration = Callable[[Content], Content]

ABANDONED = 600  # seconds; no write takes so long, so an older scratch file's writer was killed
_MOUNTED = "It is a mount point, and so can't be replaced safely. Mount its folder instead"


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace `path`, so that a crash at any moment leaves either the old file or the new.

    A symbolic link stays a link, and a file keeps its mode.
    """
    data = content.encode() if isinstance(content, str) else content
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must stay one
        Path(path).write_bytes(data)
        return
    real = Path(os.path.realpath(path))
    scratch = real.with_name(f".{real.name}.{os.urandom(4).hex()}.tmp")
    try:
        mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else None
        # Made with that mode, so that a private file's text is never open to others.
        scratch.touch(0o666 if mode is None else mode | stat.S_IWUSR, exist_ok=False)
        with scratch.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            scratch.chmod(mode)
        scratch.replace(real)
    except OSError as error:
        reason = _MOUNTED if error.errno == errno.EBUSY else error.strerror
        raise OSError(error.errno, reason, str(path)) from None
    finally:
        with suppress(OSError):
            scratch.unlink()
    _remove_scratch_files(real, ABANDONED)


def _remove_scratch_files(path: Path, age: float) -> None:
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime >= age:
                scratch.unlink()


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Be the only user of the state file `path`, or refuse. Take this before reading the file.

    The operating system holds the lock, so a process that is killed leaves none behind.
    """
    from filelock import FileLock, Timeout  # slow to import, and few commands need it

    real = Path(os.path.realpath(path))
    mark = real.with_name(f".{real.name}.lock")
    lock = FileLock(mark, blocking=False, mode=0o666)  # the next user may be another
    try:
        real.parent.stat()  # filelock would make a mistyped folder
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path} is in use by another fewer process. Stop that one, or name another --state."
        ) from None
    except OSError as error:
        if isinstance(error, PermissionError) and mark.exists():
            raise InputError(
                f"Another user left the lock file {mark}, which you may not open. If they no "
                f"longer use {path}, remove the lock file."
            ) from None
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        _remove_scratch_files(real, age=0)
        yield
    finally:
        lock.release()


def _checksum(content: Content) -> int:
    return zlib.crc32(json.dumps(content, allow_nan=False, sort_keys=True).encode())


def save_document(
    path: StrPath, kind: str, migrations: Sequence[Migration], content: Content
) -> None:
    """Write `content` as strict JSON, under its format's name and current version."""
    version = len(migrations) + 1
    head = {"format": f"fewer {kind}", "version": version, "checksum": _checksum(content)}
    write_atomically(path, json.dumps(head | content, allow_nan=False) + "\n")


def load_document(
    path: StrPath, kind: str, migrations: Sequence[Migration], build: Callable[[Content], T]
) -> T:
    """Return what `build` makes of a saved document, or say why the file can't be used.

    `build` only sees the current version: older content goes through the `migrations` first.
    """
    data, current = Path(path).read_bytes(), len(migrations) + 1
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.pop("format", None) != f"fewer {kind}":
            raise InputError(f"{path} is not a fewer {kind} file.")
        if (version := content.pop("version")) > current:
            raise InputError(
                f"{path} was saved by a newer fewer (format version {version}; "
                f"this one reads up to {current}). Upgrade fewer."
            )
        if version < 1:
            raise ValueError(f"there is no version {version}")
        if content.pop("checksum") != _checksum(content):
            raise ValueError("its checksum doesn't match")
        for migrate in migrations[version - 1 :]:
            content = migrate(content)
        return build(content)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or not a fewer {kind} file: {error}.") from None

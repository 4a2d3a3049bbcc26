"""Files that are written whole or not at all, and JSON that says what it is."""

import json
import os
import secrets
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from fewer.errors import InputError

T = TypeVar("T")
StrPath = str | PathLike[str]


def write_atomically(path: StrPath, text: str) -> None:
    """Replace `path`, so that a crash at any moment leaves either the old file or the new."""
    path = Path(path)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with scratch.open("w", encoding="utf-8", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        scratch.unlink(missing_ok=True)


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, allow_nan=False, sort_keys=True).encode())


def save_document(path: StrPath, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write `content` as strict JSON, under its format's name and version."""
    head = {"format": f"fewer {kind}", "version": version, "checksum": _checksum(content)}
    write_atomically(path, json.dumps(head | content, allow_nan=False) + "\n")


def load_document(
    path: StrPath, kind: str, version: int, build: Callable[[dict[str, Any]], T]
) -> T:
    """Return what `build` makes of a saved document, or say why the file can't be used."""
    data = Path(path).read_bytes()
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.pop("format", None) != f"fewer {kind}":
            raise InputError(f"{path} is not a fewer {kind} file.")
        if (found := content.pop("version")) > version:
            raise InputError(
                f"{path} was saved by a newer fewer (format version {found}; "
                f"this one reads up to {version}). Upgrade fewer."
            )
        if content.pop("checksum") != _checksum(content):
            raise ValueError("its checksum doesn't match")
        return build(content)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or not a fewer {kind} file: {error}.") from None

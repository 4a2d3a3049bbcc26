"""Reads files as loggers, spreadsheets and people save them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewer.files.reader import read
    from fewer.files.table import Table

__all__ = ["Table", "read"]


def __getattr__(name: str) -> object:
    """These load on first use, so that a stream of lines starts without pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("fewer.files.reader"), name)

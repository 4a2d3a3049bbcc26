"""Reads files as loggers, spreadsheets and people save them."""

from fewer.files.reader import read, read_like
from fewer.files.table import Table

__all__ = ["Table", "read", "read_like"]

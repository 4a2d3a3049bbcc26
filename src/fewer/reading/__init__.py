"""Reads files as loggers, spreadsheets and people save them."""

from fewer.reading.reader import read, read_like
from fewer.reading.table import Table

__all__ = ["Table", "read", "read_like"]

"""Opens a file: unpacks it, and turns it into text or, for Parquet, into cells."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from fewer.errors import InputError, listed, suggestion
from fewer.files.formats.columnar import read_parquet
from fewer.files.formats.layout import find_layout
from fewer.files.formats.raw import RawTable
from fewer.files.formats.rows import split
from fewer.files.formats.text import read_text
from fewer.files.names import match, tidy
from fewer.files.request import Extent, Request

MOST_BYTES = 2_000_000_000
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}


def open_file(path: Path, request: Request) -> list[RawTable]:
    """Its tables. Most files hold one."""
    origin, extent = str(path), request.extents.get(path)
    try:
        with path.expanduser().open("rb") as file:
            if extent and file.peek(4).startswith(b"PAR1"):
                with _damage(origin):
                    return [read_parquet(origin, file, request, range(extent.start, extent.stop))]
            size = os.fstat(file.fileno()).st_size
            data = _part(file, extent) if extent else _within_limit(origin, file, size)
    except OSError as error:
        raise InputError(f"{origin}: {error.strerror}.") from None
    with _damage(origin):
        data = _unpack(origin, data)
        if data.startswith(b"PAR1") and b"\0" in data:
            return [read_parquet(origin, pa.BufferReader(data), request)]
        if data.startswith(b"PK\x03\x04"):
            return [_workbook(origin, data, request)]
    return [read_text(origin, data, request, extent.lines if extent else 0)]


def _part(file: BinaryIO, extent: Extent) -> bytes:
    header = file.read(extent.header)
    file.seek(extent.start)
    return header + file.read(extent.stop - extent.start)


@contextmanager
def _damage(origin: str) -> Iterator[None]:
    kinds = (OSError, EOFError, ValueError, LookupError, TypeError, SyntaxError, RuntimeError)
    try:
        yield
    except InputError:
        raise
    except (*kinds, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{origin} is damaged or cut short: {error}. Export it again.") from None


def _within_limit(origin: str, file: Any, expected: int = 0) -> bytes:
    blocks, size = [], 0
    while block := file.read(min(expected or 1 << 28, MOST_BYTES + 1)):
        blocks.append(block)
        if (size := size + len(block)) > MOST_BYTES:
            raise InputError(f"{origin} holds over {MOST_BYTES:,} bytes, the limit. Split it.")
    return b"".join(blocks)


def _unpack(origin: str, data: bytes) -> bytes:
    for mark, unpacker in _UNPACKERS.items():
        if data.startswith(mark):
            return _within_limit(origin, unpacker(io.BytesIO(data)))
    if not data.startswith(b"PK\x03\x04"):
        return data
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]
    if "xl/workbook.xml" in members:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{origin} holds over {MOST_BYTES:,} bytes, the limit. Split it.")
        return data
    if len(members) != 1:
        raise InputError(
            f"{origin} is an archive of {listed(members, 3)}. Unpack it and name the files to "
            "read; if it is a spreadsheet, save it as xlsx or CSV."
        )
    return _within_limit(origin, archive.open(members[0]))


def _workbook(origin: str, data: bytes, request: Request) -> RawTable:
    """The sheet that was asked for, or else the only one that holds the named columns."""
    texts = _sheet_texts(origin, data, request)
    layouts, failures = {}, []
    for title, text in texts.items():
        try:
            layouts[title] = find_layout(f"{origin}, sheet {title!r}", text, request, ",")
        except InputError as error:
            failures.append(error)
    if not layouts:
        raise failures[0] if failures else InputError(f"{origin} has no visible sheet.")
    held = {title: len(match(request.named, layout.names)) for title, layout in layouts.items()}
    title, *others = [title for title in held if held[title] == max(held.values())]
    if others and (held[title] or not request.named):
        raise InputError(
            f"{origin} has tables in the sheets {listed([title, *others])}. Pick one with --sheet."
        )
    sheet = split(f"{origin}, sheet {title!r}", texts[title], layouts[title])
    sheet.separator = None
    return sheet


def _sheet_texts(origin: str, data: bytes, request: Request) -> dict[str, bytes]:
    """Sheets as CSV, a line per row, so that one set of rules reads both."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which don't matter here
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        titles = list(match([request.options.sheet or ""], sheets).values())
        if request.given.sheet and not titles:
            raise InputError(
                f"{origin} has no sheet {request.given.sheet!r}, only {listed(sheets)}."
                + suggestion(request.given.sheet, sheets)
            )
        titles = titles or [title for title in sheets if sheets[title].sheet_state == "visible"]
        return {title: _as_csv(sheets[title]) for title in titles}


def _as_csv(sheet: Any) -> bytes:
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = [[_cell_text(cell) for cell in row] for row in sheet.rows]
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _cell_text(cell: Any) -> str:
    """A cell shown as 45% holds 0.45, but is 45 in the sheet's CSV, and so here."""
    value = cell.value
    if type(value) in (int, float) and _is_percent(cell.number_format):
        return f"{value * 100:.15g}"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return "" if value is None else tidy(value) if isinstance(value, str) else str(value)


@cache
def _is_percent(number_format: str) -> bool:
    return "%" in re.sub(
        r'"[^"]*"|[\\_*].', "", number_format
    )  # quoted or escaped, it is just text

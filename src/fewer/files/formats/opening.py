"""Opens a file: unpacks it, and hands it to the reader of the format that its content shows."""

import bz2
import gzip
import io
import lzma
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fewer.errors import InputError
from fewer.files.formats.channels import Found, as_tables
from fewer.files.formats.columnar import read_parquet
from fewer.files.formats.dataset import read_dataset
from fewer.files.formats.instruments import read_mdf, read_tdms
from fewer.files.formats.matlab import read_matlab
from fewer.files.formats.paths import HIDDEN, PARTS, files_in
from fewer.files.formats.raw import RawTable
from fewer.files.formats.text import read_text
from fewer.files.request import Request

MOST_BYTES = 2_000_000_000
# It gets a file, and a check on the bytes that it is about to unpack.
Reader: TypeAlias = Callable[[io.BytesIO, Callable[[int], None]], Found]
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}


def open_file(path: Path, request: Request) -> list[RawTable]:
    """Its tables. Most files hold one."""
    origin = str(path.parent if path.name == PARTS else path)
    return _Opener(request, origin).open(path, origin, path)


@contextmanager
def damage(origin: str) -> Iterator[None]:
    """Turns what libraries raise for a damaged file into a message."""
    kinds = (OSError, EOFError, ValueError, LookupError, TypeError, SyntaxError, RuntimeError)
    try:
        yield
    except InputError:
        raise
    except (*kinds, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{origin} is damaged or cut short: {error}. Export it again.") from None


def _reader_of_channels(data: bytes) -> Reader | None:
    if data.startswith(b"MATLAB") and data[124:128] in (b"\0\1IM", b"\1\0MI", b"\0\2IM"):
        return read_matlab
    if data.startswith(b"TDSm") and b"\0" in data[:28]:
        return read_tdms
    return read_mdf if data.startswith((b"MDF     ", b"UnFinMF ")) and b"\0" in data[:99] else None


@dataclass
class _Opener:
    """Opens one file, and any files within it."""

    request: Request
    outermost: str
    unpacked: int = 0  # bytes, so far

    def open(self, file: Path, origin: str, path: Path) -> list[RawTable]:
        """`path` is where the user sees the file, which for an archive's member is not on disk."""
        request, extent = self.request, self.request.extents.get(file)
        if file.name == PARTS:
            with damage(origin):
                table = read_dataset(origin, file, request)
            # A dataset's folder names it as a file's name would, unless classes are named so.
            by_folder = request.options.target_from == "folder" and not path.parent.suffix
            table.path = path if by_folder else path.parent
            return [table]
        try:
            with file.expanduser().open("rb") as stream:
                if extent and stream.peek(4).startswith(b"PAR1"):
                    with damage(origin):
                        rows = range(extent.start, extent.stop)
                        return [read_parquet(origin, stream, request, rows)]
                if extent:
                    data = stream.read(extent.header)
                    stream.seek(extent.start)
                    data += stream.read(extent.stop - extent.start)
                else:
                    data = self._read(stream, os.fstat(stream.fileno()).st_size)
        except OSError as error:
            raise InputError(f"{origin}: {error.strerror}.") from None
        return self._tables(data, origin, path, extent.lines if extent else 0)

    def _tables(self, data: bytes, origin: str, path: Path, left_out: int = 0) -> list[RawTable]:
        with damage(origin):
            for mark, unpacker in _UNPACKERS.items():
                if data.startswith(mark):
                    self.unpacked -= len(data)
                    data = self._read(unpacker(io.BytesIO(data)))
            if data.startswith(b"PK\x03\x04"):
                return self._unzip(data, origin, path)
            if data.startswith(b"PAR1") and b"\0" in data:
                return [read_parquet(origin, pa.BufferReader(data), self.request)]
            if reader := _reader_of_channels(data):
                return as_tables(origin, self._channels(reader, data, origin), self.request)
        return [read_text(origin, data, self.request, left_out)]

    def _channels(self, reader: Reader, data: bytes, origin: str) -> Found:
        try:
            self.unpacked -= len(data)
            return reader(io.BytesIO(data), self._count)
        except ModuleNotFoundError as error:
            raise InputError(
                f"{origin} needs {error.name}, which is in fewer's extra 'instruments'. Install it "
                "with pip install asammdf h5py nptdms."
            ) from None
        except InputError:
            raise
        except Exception as error:  # these libraries raise any kind, plain Exception too
            raise ValueError(error) from None

    def _count(self, size: int) -> None:
        self.unpacked += size
        if self.unpacked > MOST_BYTES:
            raise InputError(
                f"{self.outermost} holds over {MOST_BYTES:,} bytes, the limit. Split it."
            )

    def _read(self, stream: Any, expected: int = 0) -> bytes:
        self._count(expected)  # before a byte of it is read
        self.unpacked -= expected
        blocks = []
        while block := stream.read(min(expected or 1 << 28, MOST_BYTES + 1)):
            self._count(len(block))
            blocks.append(block)
        return b"".join(blocks)

    def _unzip(self, data: bytes, origin: str, path: Path) -> list[RawTable]:
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [own for own in archive.infolist() if not own.is_dir()]
        self.unpacked -= len(data)
        self._count(size := sum(own.file_size for own in members))  # zipfile unpacks no more
        if "xl/workbook.xml" in archive.namelist():
            from fewer.files.formats.workbook import read_workbook

            return [read_workbook(origin, data, self.request)]
        if {"mimetype", "[Content_Types].xml"} & {*archive.namelist()}:
            raise InputError(f"{origin} is an office file, but not xlsx. Save it as xlsx or CSV.")
        if any(member.flag_bits & 1 for member in members):
            raise InputError(f"{origin} needs a password. Unpack it, and name its folder.")
        self.unpacked -= size  # the members count as they are read
        members = [own for own in members if not any(map(HIDDEN.match, own.filename.split("/")))]
        if len(members) == 1:
            return self._tables(self._read(archive.open(members[0])), origin, path)
        with tempfile.TemporaryDirectory() as folder:
            archive.extractall(folder, members)
            files, notes = files_in(Path(folder), origin)
            tables = [
                table
                for file in files
                for table in self._member(file, file.relative_to(folder), origin, path)
            ]
        max(tables, key=len).notes.extend(notes)
        return tables

    def _member(self, file: Path, name: Path, archive: str, path: Path) -> list[RawTable]:
        origin, path = str(archive / name).removesuffix(PARTS), path.with_suffix("") / name
        if file.is_file() and not file.stat().st_size:
            return [RawTable(origin, [], [], np.arange(0), path=path)]
        tables = self.open(file, origin, path)
        for table in tables:
            table.path = table.path or path
        return tables

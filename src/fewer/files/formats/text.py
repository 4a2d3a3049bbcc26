"""From the bytes of a text to its cells."""

import codecs
import re

import numpy as np

from fewer.errors import InputError
from fewer.files.formats.layout import find_layout
from fewer.files.formats.monitors import add_stamps, holds_messages, read_messages, take_stamps
from fewer.files.formats.raw import RawTable
from fewer.files.formats.rows import split
from fewer.files.request import Request

_START = 200_000


def read_text(origin: str, data: bytes, request: Request, left_out: int = 0) -> RawTable:
    """`left_out` counts the lines of the file between the header and these rows."""
    text, wiped = _without_zeros(_decode(origin, data, request))
    if re.match(rb"\s*\[\s*\{", text):
        raise InputError(f"{origin} is one JSON array. Save it as JSON Lines, an object a line.")
    text, stamps = take_stamps(text)
    if holds_messages(text):
        raw = read_messages(origin, text)
    else:
        raw = split(origin, text, find_layout(origin, text, request), left_out)
    if stamps:
        add_stamps(raw, stamps)
    raw.damaged = sorted({*raw.damaged, *wiped})
    return raw


def _without_zeros(text: bytes) -> tuple[bytes, list[int]]:
    """A power cut leaves zero bytes for what wasn't written. Also the lines that held some."""
    if b"\0" not in text:
        return text.rstrip(b"\x1a"), []
    whole = text.rstrip(b"\0\x1a")
    lines = whole.split(b"\n") if b"\0" in whole else []
    wiped = [i for i, line in enumerate(lines, 1) if b"\0" in line]
    if len(wiped) > 2 + len(lines) / 100:  # so many are the padding of cells
        return whole, []
    wiped += [whole.count(b"\n") + 1] if len(whole) < len(text) and whole.endswith(b"\n") else []
    # What precedes them on a line was cut off, and what follows them was written afresh.
    return b"\n".join(line.rpartition(b"\0")[2] for line in lines) or whole, wiped


def _decode(origin: str, data: bytes, request: Request) -> bytes:
    """The text in UTF-8, with first lines that end in LF or CRLF. It stays bytes, for Arrow."""
    import chardet

    fallback = request.remembered.encoding or "cp1252"
    usual = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", fallback]
    # Most logs are ASCII below their header, and more ASCII tells chardet nothing.
    telling = len(data) if np.frombuffer(data, np.uint8)[_START:].max(initial=0) > 127 else _START
    written = re.sub(rb"\0{8,}", b"", data) if b"\0" in data else data  # power cuts
    try:
        encoding = request.given.encoding or chardet.detect(
            written, max_bytes=telling, include_encodings=usual, no_match_encoding=fallback
        )["encoding"]  # fmt: skip
        if encoding is None:
            raise InputError(f"{origin} is in no format that fewer reads. Save it as CSV or xlsx.")
        if request.given.encoding or encoding not in ("ascii", "utf-8"):
            data = data.decode(encoding).encode()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{origin} can't be decoded: {error}. Pass its --encoding.") from None
    if b"\xef" in data:  # joined files keep their byte-order marks
        data = data.replace(codecs.BOM_UTF8, b"")
    if re.search(rb"\r[^\n]", data[:_START]):
        data = re.sub(rb"\r\r?\n|\r", b"\n", data)
    return data

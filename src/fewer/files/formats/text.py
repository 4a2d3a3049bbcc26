"""From the bytes of a text to its cells."""

import codecs
import re

import numpy as np

from fewer.errors import InputError
from fewer.files.cells import is_time_name
from fewer.files.formats.decoding import END, SUSPECT, decoder, is_cut, is_junk, mended, split_lines
from fewer.files.formats.layout import TextLayout, find_layout
from fewer.files.formats.monitors import add_stamps, holds_messages, read_messages, take_stamps
from fewer.files.formats.raw import RawTable
from fewer.files.formats.rows import split
from fewer.files.names import match
from fewer.files.request import Request

_BLOCK = 2**17  # bytes that stay in the processor's cache
_LARGE = 2**22  # bytes, from which the time to read them matters
_START = 200_000  # bytes that show how lines end


def read_text(origin: str, data: bytes, request: Request, left_out: int = 0) -> RawTable:
    """`left_out` counts the lines of the file between the header and these rows."""
    text, suspects = _as_utf8(data.lstrip(b"\0"), request)
    if re.search(rb"[\1-\x08\x0e-\x19]", text[:_START]) and 2 * len(suspects) > text.count(b"\n"):
        raise InputError(f"{origin} is in no format that fewer reads. Save it as CSV or xlsx.")
    if re.match(rb"\s*\[\s*\{", text):
        raise InputError(f"{origin} is one JSON array. Save it as JSON Lines, an object a line.")
    text, stamps = take_stamps(text)
    if holds_messages(text):
        raw = read_messages(origin, text)
    else:
        layout = find_layout(origin, text, request)
        text, noise = _without_noise(text, suspects, layout)
        raw = split(
            origin, text, layout, left_out, _floats(layout, request) if len(text) > _LARGE else ()
        )
        raw.damaged = sorted({*raw.damaged, *(line + left_out for line in noise)})
    if stamps:
        add_stamps(raw, stamps)
    return raw


def _floats(layout: TextLayout, request: Request) -> list[int]:
    """The columns that begin with plain fractions, and whose text isn't needed as a time's is."""
    options, names = request.options, layout.names
    if layout.separator != "," or options.decimal == "," or options.classes or not layout.sample:
        return []
    texts = [*request.categories, *options.long, options.recording or "", request.time or ""]
    texts = [*match(texts, names).values(), names[0], *filter(is_time_name, names)]
    firsts = enumerate(layout.sample[0].cells[: len(names)])
    floats = [
        i for i, cell in firsts if re.fullmatch(r"-?\d+\.\d+", cell) and names[i] not in texts
    ]
    request.found.decimal = request.found.decimal or ("." if floats else None)
    return floats


def _as_utf8(data: bytes, request: Request) -> tuple[bytes, dict[int, str]]:
    """It stays bytes, for Arrow. Also the lines that may be noise, by their numbers."""
    blocks = (data[at : at + _BLOCK] for at in range(0, len(data), _BLOCK))
    unusual = b"".join(own for own in blocks if _is_unusual(own)).decode(errors="surrogateescape")
    if not (request.given.encoding or SUSPECT.search(unusual)):
        data = data.replace(codecs.BOM_UTF8, b"") if "\ufeff" in unusual else data
        if not re.search(rb"\r[^\n]", data[:_START]):
            return data, {}
    lines = split_lines(decoder(data, request).decode(data, True).replace("\ufeff", ""))
    suspects = {i: line for i, line in enumerate(lines, 1) if SUSPECT.search(line)}
    for i, line in suspects.items():
        line = mended(line, request)  # a stray quote above the header would swallow it
        lines[i - 1] = "" if line.count('"') % 2 and is_junk(line) else line
    return "\n".join(lines).encode(), suspects


def _is_unusual(block: bytes) -> bool:
    """Whether it holds more than ASCII's printable characters, tabs and line ends."""
    codes = np.frombuffer(block, np.int8)
    return bool(codes.min() < ord("\t") or (codes.view(np.uint8) - 14).min() < ord(" ") - 14)


def _without_noise(
    text: bytes, suspects: dict[int, str], layout: TextLayout
) -> tuple[bytes, list[int]]:
    """Also the lines that were lost, in whole or in part."""
    top = layout.above[-1].line if layout.above else 0
    if max(suspects, default=0) <= top:
        return text, []
    lines = text.split(b"\n")
    head = {*lines[:top]} - {b""}  # joined logs repeat it
    suspects = {i: line for i, line in suspects.items() if i > top and lines[i - 1] not in head}
    noise = [i for i in suspects if layout.is_noise(lines[i - 1].decode()) and suspects[i] != END]
    if 2 * len(noise) > len(lines):  # it is how this file is written, as with a unit in each cell
        return text, []
    for i in noise:
        lines[i - 1] = b""
    return b"\n".join(lines), noise + [i for i, line in suspects.items() if is_cut(line)]

"""From bytes to lines of text, for files and feeds alike."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fewer.files.request import Request

# Control characters, and bytes that aren't UTF-8: noise, unless the line is sound all the same.
SUSPECT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")
END = "\x1a"  # marks a last line that never ended, as DOS marked the end of a file
_NEWLINE = re.compile(r"\r\r?\n|\r|\n")
_PADDING = re.compile(r"(?<![\0\x1a])[\0\x1a]++(?=[,;|\t]|$)")


def decoder(start: bytes, request: Request) -> codecs.IncrementalDecoder:
    """For a text with these first bytes."""
    encoding = request.given.encoding or json.detect_encoding(start[:4])
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return codecs.getincrementaldecoder(encoding)(errors)


def split_lines(text: str) -> list[str]:
    return _NEWLINE.split(text)


def _after_zeros(line: str) -> str:
    """A power cut leaves zero bytes, and the logger then starts a line right after them."""
    return _PADDING.sub("", line).rpartition("\0")[2]


def is_junk(line: str) -> bool:
    """Whether a decoded line has control characters, or more foreign ones than any table has."""
    foreign = len(line) - len(line.encode("ascii", "ignore"))
    return bool(SUSPECT.search(line)) or foreign > max(2, len(line) / 4)


def is_cut(line: str) -> bool:
    return "\0" in _PADDING.sub("", line).lstrip("\0")


def mended(line: str, request: Request) -> str:
    """A line that isn't UTF-8 is Windows-1252, or as in training. So noise spoils no other line."""
    line = _after_zeros(line)
    if re.search("[\udc80-\udcff]", line):
        written = line.encode(errors="surrogateescape")
        return written.decode(request.remembered.encoding or "cp1252", "replace")
    return line


@contextmanager
def open_lines(path: Path, request: Request) -> Iterator[Iterator[str]]:
    """The lines of a file, or of stdin for "-", each as soon as it has ended."""
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as source:
        yield _lines(iter(partial(source.read1, 1 << 16), b""), request)  # type: ignore[union-attr]


def _lines(chunks: Iterator[bytes], request: Request) -> Iterator[str]:
    decode, rest, after_return = None, "", False
    for chunk in chunks:
        if decode is None and (chunk := chunk.lstrip(b"\0")):
            decode = decoder(chunk, request).decode
        if decode is None or not (text := decode(chunk)):
            continue
        *lines, last = split_lines(text.removeprefix("\n") if after_return else text)
        after_return = text.endswith("\r")
        for line in lines:
            yield rest + line
            rest = ""
        rest += last
    if rest:
        yield rest + END

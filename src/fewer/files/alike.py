"""Reads many small files with one header as one table, so that their schema is inferred once."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from fewer.errors import InputError
from fewer.files.formats.layout import TextLayout, find_layout
from fewer.files.formats.text import read_text
from fewer.files.request import Request
from fewer.files.schema.header import named_after_file
from fewer.files.schema.log import Log, finish_wide, open_log, read_wide
from fewer.files.schema.pairs import split_pairs

SMALL = 2**18  # bytes; in a larger file, the rows take longer than the schema
_TOGETHER = 200  # files; if one of them needs care, all are read one by one


def read_alike(files: Mapping[int, Path], request: Request) -> dict[int, Log]:
    """Those files that have the first one's header and nothing but rows below it."""
    logs: dict[int, Log] = {}
    with suppress(InputError, OSError, StopIteration):
        first = next(iter(files.values())).expanduser().read_bytes()
        layout = find_layout("", first, request)
        bodies = _bodies(files, first, layout)
        while batch := dict(islice(bodies, _TOGETHER)):
            with suppress(InputError):  # each file's own reading names the fault
                logs |= _read_together(files, batch, first, layout, request)
    return logs


def _bodies(
    files: Mapping[int, Path], first: bytes, layout: TextLayout
) -> Iterator[tuple[int, bytes]]:
    """Titles may differ, but not the header and the units."""
    top = layout.sample[0].line - 1 if layout.sample else 0
    titles = layout.header.line - 1 if layout.header else 0
    head = first.split(b"\n", top)[titles:top]
    for i, file in files.items() if layout.sample else ():
        *above, body = file.expanduser().read_bytes().split(b"\n", top)
        last = layout.split((body := body.rstrip(b"\r\n")).rpartition(b"\n")[2].decode("latin-1"))
        if body and above[titles:] == head and not layout.is_footer(last, bool):
            yield i, body + b"\n"


def _read_together(
    files: Mapping[int, Path],
    bodies: dict[int, bytes],
    first: bytes,
    layout: TextLayout,
    request: Request,
) -> dict[int, Log]:
    top, path = layout.sample[0].line - 1, files[next(iter(bodies))]
    head = first.removesuffix(first.split(b"\n", top)[-1])
    raw = read_text(str(path), head + b"".join(bodies.values()), request)
    ends = np.cumsum([0, *(body.count(b"\n") for body in bodies.values())]).tolist()
    renamed = any(named_after_file(raw, files[i], request).qualified for i in bodies)
    if len(raw) != ends[-1] or raw.damaged or renamed or split_pairs(raw, request)[1:]:
        return {}
    whole, roles = open_log(raw, path, request, alone=False)
    read_wide(whole, roles, request)
    logs = {}
    for i, start, end in (
        zip(bodies, ends, ends[1:], strict=False) if len(whole) == len(raw) else ()
    ):
        columns, lines = [own[start:end] for own in raw.columns], raw.lines[: end - start]
        own = replace(raw, origin=str(files[i]), columns=columns, lines=lines)
        logs[i] = whole.part(slice(start, end), own, files[i])
        finish_wide(logs[i], roles, request)
    return logs

"""Finds a table's header in lines as they arrive, by the rules that whole files are read with."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fewer.errors import InputError, listed, shown, suggestion
from fewer.files.cells import TIME_NAME
from fewer.files.formats.layout import SPACES, TextLayout, find_layout, is_value, least_width, parse
from fewer.files.names import fold, match
from fewer.files.request import Request

ORIGIN = "The input"


@dataclass(frozen=True)
class Header:
    """Where the wanted columns are. Each goes by the request's spelling of its name."""

    line: str  # empty if the lines have no header of their own
    separator: str
    names: list[str]
    least: int  # cells that a row needs
    readings: dict[str, int]  # the inputs and targets
    recording: int | None
    time: int | None
    long: list[int]  # the sensor's name and its value, if each line is one reading

    def split(self, line: str) -> list[str]:
        """A line's cells. Each line stands alone, so an open quote can't swallow the next."""
        if len(self.names) == 1:
            return [line.strip(' \t"')]
        if '"' not in line and self.separator not in SPACES:
            return line.split(self.separator)
        try:
            return next(parse([line], self.separator)).cells
        except csv.Error:
            return [line]


def find_header(lines: Sequence[str], request: Request, known: Sequence[str]) -> Header | None:
    """The header that `lines` begin with, or the names that `--columns` gives to their cells."""
    bare = is_value(lines[0].strip()) and not re.search(r"\d[,\s]\d", lines[0])
    if bare and request.training and not request.options.columns:  # it can only be the target
        request = replace(request, given=replace(request.given, columns=request.targets))
    try:
        layout = _layout(lines, request)
    except InputError:
        return None
    names = _spelled(layout.names, [*request.named, *known])
    if not _holds(names, request):
        return None
    return _make_header(lines[0] if layout.header else "", layout.separator, names, request, known)


def message_header(names: Sequence[str], request: Request, known: Sequence[str]) -> Header:
    """For a line that names its own cells. Needed names that it lacks come last."""
    spelled = _spelled(list(names), [*request.named, *known])
    if not _is_long(spelled, request):
        spelled += [name for name in request.needed if name not in spelled]
    return _make_header("", "\t", spelled, request, known)


def _make_header(
    line: str, separator: str, names: list[str], request: Request, known: Sequence[str]
) -> Header:
    """Give each of `names` its role. The `known` ones are inputs, whatever they are called."""
    options, place = request.options, {name: i for i, name in enumerate(names)}
    long = [place[name] for name in options.long] if _is_long(names, request) else []
    times = [name for name in names if TIME_NAME.fullmatch(name) and name not in known]
    time = request.time or next((name for name in times if name not in request.needed), None)
    wanted = [name for name in request.needed if name in place]
    if request.training and not long:
        others = {"", *times, *options.ignore, options.recording, time}
        wanted += [name for name in names if name not in others]
    return Header(
        line,
        separator if len(names) > 1 else "\t",  # so that a comma may mark decimals
        names,
        least_width(names),
        {name: place[name] for name in wanted},
        place.get(options.recording or "\n"),
        place.get(time or "\n"),
        long,
    )


def check_header(header: Header, request: Request) -> None:
    """Refuse a first header that doesn't go with the options."""
    given, seen = request.given, set()
    for name in filter(None, [*given.ignore, given.recording, given.time]):
        if name not in header.names and not header.long:
            raise InputError(f"There is no column {shown(name)}.{suggestion(name, header.names)}")
    for name in match(given.ignore, request.targets):
        raise InputError(f"{shown(name)} is the target, so it can't be ignored.")
    for name in header.names:
        if name in seen and name in header.readings:
            raise InputError(f"Two columns are named {shown(name)}. Rename one, or --ignore both.")
        seen.add(name)


def no_header(lines: Sequence[str], request: Request) -> InputError:
    """Why none of `lines` served as a header."""
    if not lines:
        return InputError("There are no lines to read.")
    if "\0" in lines[0] or "\x08" in lines[0] or "\x04" in lines[0]:
        return InputError(
            "This isn't plain text. Pass its --encoding or, if it is packed or a workbook, "
            "pipe it in as text."
        )
    try:
        names = _layout(lines, request).names
    except InputError as error:
        if request.options.columns:
            return error
        names = []
    held = match(request.needed, names)
    name = next((name for name in request.needed if name not in held), request.needed[0])
    hint = suggestion(name, names) or (f" Its columns are {listed(names, 12)}." if names else "")
    return InputError(
        f"No header holds the column {shown(name)}.{hint} "
        "If there is no header, name the columns with --columns a,b,c."
    )


def may_be_header(line: str, request: Request) -> bool:
    """A quick test, which spares most damaged lines the search for a header."""
    folded = fold(line)
    return "\ufffd" in line or any(fold(name) in folded for name in request.named)


def _layout(lines: Sequence[str], request: Request) -> TextLayout:
    return find_layout(ORIGIN, "\n".join(lines).encode(), request)


def _spelled(names: list[str], wanted: Sequence[str]) -> list[str]:
    """`names` as they are spelled in `wanted`. A byte that can't be decoded matches any letter."""
    spelling = {own: name for name, own in reversed(match(wanted, names).items())}
    for own in names:
        if "\ufffd" in own and own not in spelling:
            pattern = re.escape(fold(own)).replace("\ufffd", ".")
            with suppress(StopIteration):
                spelling[own] = next(name for name in wanted if re.fullmatch(pattern, fold(name)))
    return [spelling.get(own, own) for own in names]


def _is_long(names: list[str], request: Request) -> bool:
    return bool(request.options.long) and {*request.options.long} <= {*names}


def _holds(names: list[str], request: Request) -> bool:
    return _is_long(names, request) or {*request.needed} <= {*names}

"""A fitted model as C99: a header, and a source file of tables and the loops that run them."""

import re
import textwrap
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, zip_longest
from pathlib import Path

import jinja2
import numpy as np

from fewer.errors import InputError
from fewer.export.fallbacks import renamed
from fewer.export.footprint import NO_LIMIT, Footprint, Room
from fewer.export.rounding import Rounding
from fewer.export.section import FLOAT, Constants, Section, c_type
from fewer.predictor.decoding import CLIPPED
from fewer.predictor.engine import WARMING_UP
from fewer.predictor.excerpt import Excerpt
from fewer.predictor.model_file import ModelFile
from fewer.predictor.predictor import Predictor
from fewer.predictor.watch import FROZEN, OUT_OF_RANGE, SILENT
from fewer.storage import StrPath, write_atomically

_FLAGS = {"SILENT": SILENT, "FROZEN": FROZEN, "OUT_OF_RANGE": OUT_OF_RANGE, "CLIPPED": CLIPPED}
_FLAGS |= {"WARMING_UP": WARMING_UP}
_INCLUDED = (
    "math",
    "stddef",
    "stdint",
    "inttypes",
    "features",
)  # the GNU C library includes the last


@dataclass(frozen=True)
class Export(Footprint):
    rounding: Rounding | None  # None for floats


def export_saved(
    saved: ModelFile, folder: StrPath, name: str, integer: bool, rows: Excerpt | None = None
) -> Export:
    """Export within the selection's limits, and only if rounding to integers does no harm."""
    room, rounding = Room.of(saved.settings), None
    if integer:
        whole, errors = saved.predictor, saved.selection["target_errors"]
        each = [whole.parts, *(fallback.parts for fallback in whole.fallbacks)]
        models = [replace(whole, parts=parts, fallbacks=()) for parts in each]
        roundings = [Rounding.measure(m, room.layout(m, integer), errors, rows) for m in models]
        rounding = max(roundings, key=lambda own: own.growth)
        rounding.check()
    return Export(**vars(export(saved.predictor, folder, name, integer, room)), rounding=rounding)


def export(
    predictor: Predictor,
    folder: StrPath,
    name: str = "fewer_model",
    integer: bool = False,
    room: Room = NO_LIMIT,
) -> Footprint:
    """Write `name`.h and `name`.c in `folder`, and return what they need of a microcontroller."""
    _check(name)
    layout = room.layout(predictor, integer)
    needs = Footprint.of(layout)
    context = {"model": predictor, "layout": layout, "needs": needs, "name": name}
    context |= {"NAME": name.upper(), "max_age": layout.max_age, "flags": _FLAGS}
    context |= {"integer": integer, "calls": [s for s in layout.sections if s.call]}
    bodies = []
    for fallback, alike in groupby(layout.sections, lambda section: section.fallback):
        sections = [section for section in alike if section.text]
        text = "\n\n".join(_body(section, context) for section in sections)
        shares_names = predictor.fallbacks and fallback is not None
        bodies.append(renamed(sections, text, fallback or 0) if shares_names else text)

    def render(suffix: str, stamp: int) -> str:
        template = _templates().get_template(f"model.{suffix}.jinja")
        return template.render(context, bodies=bodies, stamp=stamp)

    # The stamp stops a compiler that is given one model's header and another's source.
    stamp = zlib.crc32((render("h", 0) + render("c", 0)).encode())
    Path(folder).mkdir(parents=True, exist_ok=True)
    for suffix in "hc":
        write_atomically(Path(folder, f"{name}.{suffix}"), render(suffix, stamp))
    return needs


def _body(section: Section, context: dict[str, object]) -> str:
    tables = {table.name: table for table in section.tables if table.size}
    text = _compiled(section.text).render(context | dict(section.facts), tables=tables)
    return "\n\n".join([*map(_declaration, tables.values()), text.strip()])


def _declaration(table: Constants) -> str:
    lines, names = [f"/* {table.about} */"] if table.about else [], table.dtype.names
    if names:
        lines += [f"static const struct {table.name}_row {{"]
        lines += [f"    {c_type(table.dtype[name])} {name};" for name in names]
        lines += [f"}} {table.name}[] ROM = {{", *(f"    {{{literals(r)}}}," for r in table.rows)]
    else:
        wrapper = textwrap.TextWrapper(100, initial_indent=" " * 4, subsequent_indent=" " * 8)
        number = float if table.dtype == FLOAT else int
        lines += [f"static const {c_type(table.dtype)} {table.name}[] ROM = {{"]
        for row, note in zip_longest(table.rows, table.notes):
            if len(row):
                remark = "" if note is None else f" /* {comment(note)} */"
                lines += [wrapper.fill(f"{literals(map(number, row))},") + remark]
    return "\n".join([*lines, "};"])


def _check(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"The name {name!r} can't be used in C. "
            "Start with a letter, and go on with letters, digits and underscores."
        )
    if name.lower() in _INCLUDED:
        raise InputError(f"{name}.h would hide the C library's own. Choose another name.")


def comment(text: object) -> str:
    r"""One line that can't open or close a comment, and holds no trigraph or control character.

    >>> print(comment("°C */ ??/\n"))
    °C *\/ ?\?/\n
    """
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", line)


def literals(values: Iterable[float]) -> str:
    """
    >>> literals([3, 0.1, -2e-9])
    '3, 0.1f, -2e-09f'
    """
    return ", ".join(str(v) if isinstance(v, int) else _float(v) for v in values)


def _float(value: float) -> str:
    if not abs(value) <= float(np.finfo(np.float32).max):
        raise InputError(f"The model holds the number {value:g}, which a C float can't.")
    return str(np.float32(value)) + "f"


@cache
def _compiled(text: str) -> jinja2.Template:
    return _templates().from_string(text)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fewer.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"comment": comment, "f": _float, "c_type": c_type}
    return templates

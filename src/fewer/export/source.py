"""A fitted model as C99: a header, and a source file of tables and the loops that run them."""

import re
import textwrap
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import ClassVar

import jinja2
import numpy as np

from fewer.errors import InputError
from fewer.export.cadence import Cadence
from fewer.export.fallbacks import renamed
from fewer.export.footprint import Footprint, Room
from fewer.export.section import FLOAT, Constants, Section, c_type
from fewer.predictor.decoding import CLIPPED
from fewer.predictor.engine import WARMING_UP
from fewer.predictor.predictor import Predictor
from fewer.predictor.watching import FROZEN, OUT_OF_RANGE, SILENT
from fewer.storage import write_atomically

_FLAGS = {"SILENT": SILENT, "FROZEN": FROZEN, "OUT_OF_RANGE": OUT_OF_RANGE, "CLIPPED": CLIPPED}
_FLAGS |= {"WARMING_UP": WARMING_UP}
# The C library's headers that an export includes. The GNU one includes the last by itself.
_INCLUDED = "math", "stddef", "stdint", "stdlib", "string", "inttypes", "features"


# Of an AVR's first 64 KB, its vectors and the tables of the C library and of Arduino take the rest.
_AVR_CONSTANTS = 62 * 1024


@dataclass(frozen=True)
class CSource:
    predictor: Predictor
    name: str
    cadence: Cadence
    needs: Footprint
    files: dict[str, str]  # each one's text, by its name
    flags: ClassVar[dict[str, int]] = _FLAGS

    @staticmethod
    def of(
        predictor: Predictor, name: str, integer: bool, room: Room, cadence: Cadence
    ) -> "CSource":
        _check(name)
        layout = room.layout(predictor, integer)
        source = CSource(predictor, name, cadence, Footprint.of(layout), {})
        context = source._context | {"layout": layout, "max_age": layout.max_age}
        context |= {"integer": integer, "calls": [s for s in layout.sections if s.call]}
        context |= {"too_large_for_avr": layout.constants > _AVR_CONSTANTS}
        bodies = []
        for fallback, alike in groupby(layout.sections, lambda section: section.fallback):
            sections = [section for section in alike if section.text]
            text = "\n\n".join(_body(section, context) for section in sections)
            shares_names = predictor.fallbacks and fallback is not None
            bodies.append(renamed(sections, text, fallback or 0) if shares_names else text)

        def render(suffix: str, stamp: int) -> str:
            return source.render(f"model.{suffix}", **context, bodies=bodies, stamp=stamp)

        # The stamp stops a compiler that is given one model's header and another's source.
        stamp = zlib.crc32((render("h", 0) + render("c", 0)).encode())
        return replace(source, files={f"{name}.{own}": render(own, stamp) for own in "hc"})

    @property
    def _context(self) -> dict[str, object]:
        names = {"name": self.name, "NAME": self.name.upper(), "flags": self.flags}
        return {"model": self.predictor, "cadence": self.cadence, "needs": self.needs, **names}

    def render(self, template: str, /, **more: object) -> str:
        return _templates().get_template(f"{template}.jinja").render(self._context | more)


def write_files(source: CSource, folder: Path) -> None:
    for name, text in source.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, text)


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
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", printable(str(text)))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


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

"""How a column writes its numbers and its categories: inferred once, then applied to each cell."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from fewer.errors import InputError, listed, shown
from fewer.files.cells import NO_VALUE, NULL, NUMBER
from fewer.files.names import fold, tidy
from fewer.files.request import Ambiguous, Request

STATES = {"on": 1.0, "off": 0.0, "open": 1.0, "closed": 0.0}  # numbers on a grid, for their means
_TRUTHS = {"true": 1.0, "false": 0.0}
_CODES = 10  # this many different numbers may be labels among a category's others
_NO_VALUE, _NULL = re.compile(NO_VALUE), re.compile(NULL)
_NUMBER = {mark: re.compile(pattern, re.ASCII) for mark, pattern in NUMBER.items()}
_TYPOGRAPHY = str.maketrans("−–\xa0\u202f\u2009\u2019", "--    ")
_TYPOGRAPHY |= {0xFEE0 + code: code for code in b"0123456789.,+-"}  # in full width
_CURRENCY = re.compile(r"^([-(]?)[$€£¥] ?")
_ACCOUNTS = re.compile(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$")
_UNIT = re.compile(r"([-+]?[\d.,' ]*\d)( ?[%°€$£].{0,3}| [^\W\d][^\s,.]{0,7}|[^\W\d]{1,4})")
_PREFIXES = {"": 0, "n": -9, "µ": -6, "μ": -6, "u": -6, "m": -3, "c": -2, "h": 2, "k": 3, "M": 6}
_BASE_UNITS = set(re.findall(r"\w+", "W Wh V A Ah VA var J N Nm Pa bar g m s Hz l L Ω F H T S B"))


class Spelling(NamedTuple):
    numbers: dict[str, float]  # under each decimal mark that explains the cell; none for a word
    unit: str = ""


def spelling_of(cell: str, states: bool = False) -> Spelling:
    """
    >>> spelling_of("1,135"), spelling_of("(4.5)"), spelling_of("2,5 kW")
    (Spelling(numbers={'.': 1135.0, ',': 1.135}, unit=''),
     Spelling(numbers={'.': -4.5}, unit=''), Spelling(numbers={',': 2.5}, unit='kW'))
    """
    if numbers := _numbers_in(cell):
        return Spelling(numbers)
    if (word := cell.lower()) in _TRUTHS or (states and word in STATES):
        return Spelling(dict.fromkeys(".,", (_TRUTHS | STATES)[word]))
    cell = _ACCOUNTS.sub(r"-\1\2", _CURRENCY.sub(r"\1", cell.translate(_TYPOGRAPHY)))
    if (numbers := _numbers_in(cell)) or not (parts := _UNIT.fullmatch(cell)):
        return Spelling(numbers)
    return Spelling(_numbers_in(parts[1]), parts[2].strip())


def _numbers_in(cell: str) -> dict[str, float]:
    digits = cell.replace(" ", "").replace("'", "")
    return {
        mark: float(digits.replace(other, "").replace(",", "."))
        for mark, other in (".,", ",.")
        if _NUMBER[mark].match(cell)
    }


@cache
def _exponent(unit: str, target: str) -> int | None:
    """The power of ten from one unit to another that differs by its prefix, as kW and W do."""
    for own, other in ((own, other) for own in _PREFIXES for other in _PREFIXES):
        base = unit.removeprefix(own)
        if unit == own + base and target == other + base and base.partition("/")[0] in _BASE_UNITS:
            return _PREFIXES[own] - _PREFIXES[other]
    return 0 if unit == target else None


@dataclass(frozen=True)
class Notation:
    mark: str
    is_shown: bool  # whether the option or a cell left no doubt about the mark
    unit: str  # cells may state it, with any prefix
    missing: tuple[str, ...]
    states: bool

    def number(self, cell: str) -> float:
        """NaN for no reading. Any other cell raises `ValueError`, with a clause on why."""
        try:  # the quick way, for numbers as programs write them
            if "_" in cell or not cell.isascii() or (self.mark == "," and "." in cell):
                raise ValueError
            value = float(cell.replace(",", ".") if self.mark == "," else cell)
        except ValueError:
            value = self._spelled(cell.strip())
        if self.missing and value in placeholders(self.missing):
            return math.nan
        if math.isinf(value):
            raise ValueError(
                f"an infinity. Mend it, or pass --missing {value} if it stands for no reading"
            )
        return value

    def _spelled(self, cell: str) -> float:
        if is_absent(cell, self.missing):
            return math.nan
        numbers, unit = spelling_of(cell, self.states)
        exponent = _exponent(unit, self.unit) if unit else 0
        if self.mark in numbers and exponent is not None:
            value = numbers[self.mark]
            return float(f"{value * 10.0**exponent:.15g}") if exponent else value
        if numbers and exponent is not None:
            raise ValueError(f"but its decimal mark is {self.mark!r}. Mend it")
        if numbers and self.unit:
            raise ValueError(f"but its unit is {shown(self.unit)}. Give the column one unit")
        raise ValueError(
            f"which is not a number. Mend the cell, pass --missing {shown(cell)} if it stands for "
            "no reading, or leave the column out with --ignore"
        )


def is_absent(cell: str, missing: tuple[str, ...]) -> bool:
    """Whether a cell among numbers says that there is no reading."""
    return bool(_NO_VALUE.match(cell)) or cell.lower() in missing


@cache
def placeholders(missing: tuple[str, ...]) -> frozenset[float]:
    """The numbers that `--missing` names."""
    numbers = set()
    for word in missing:
        with suppress(ValueError):
            numbers.add(float(word.translate(_TYPOGRAPHY).replace(",", ".")))
    return frozenset(numbers)


def category(cell: str, request: Request) -> str | None:
    """None for no reading. "-" and "NA" are categories, unless the model knows none such."""
    missing, words = request.options.missing, request.words
    if cell.lower() in missing and missing != ("none",):
        return None
    if words is None:
        return None if _NULL.match(cell) else tidy(cell)
    if cell in words or (cell := _spellings(words).get(gist(cell), cell)) in words:
        return cell
    return None if _NO_VALUE.match(cell) else cell


def gist(word: str) -> str:
    """What is left of a category, however it was typed."""
    return fold(word).removesuffix(".")


@cache
def _spellings(words: frozenset[str]) -> dict[str, str]:
    counts = Counter(map(gist, words))
    return {gist(word): word for word in words if counts[gist(word)] == 1}


def marks_in(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells leave no doubt about."""
    each = (spelling_of(cell.strip()).numbers for cell in cells if "." in cell or "," in cell)
    return {mark for numbers in each if len(numbers) == 1 for mark in numbers}


def infer_notation(
    cells: Mapping[str, int],
    name: str,
    request: Request,
    separator: str | None,
    other_marks: Callable[[], set[str]],
    must: bool,
) -> Notation | None:
    """From how often each cell occurs. None for text, unless the column `must` hold numbers."""
    missing, states = request.options.missing, bool(request.options.step)
    spellings = {c: spelling_of(c, states) for c in cells if not is_absent(c, missing)}
    units = [*dict.fromkeys(own.unit for own in spellings.values() if own.numbers)]
    unit = request.found.units.get(name) or ("" if "" in units else "".join(units[:1]))
    numeric = {
        cell: own.numbers
        for cell, own in spellings.items()
        if own.numbers and (not own.unit or _exponent(own.unit, unit) is not None)
    }
    if not must and _is_text(cells, [*spellings], numeric):
        measured = all(own.numbers and own.unit for own in spellings.values())
        if measured and len(spellings) > _CODES * len(units):
            raise InputError(
                f"The column {shown(name)} holds numbers in {listed(units)}. Give it one unit, or "
                "leave it out with --ignore."
            )
        return None
    votes = Counter[str]()
    for cell, numbers in numeric.items():
        votes.update(dict.fromkeys(numbers, cells[cell]) if len(numbers) == 1 else {})
    if (mark := request.given.decimal) and separator:  # a workbook's true numbers come with points
        return Notation(mark, True, unit, missing, states)
    if votes:
        mark = votes.most_common()[0][0]
        request.found.decimal = request.found.decimal or mark
        return Notation(mark, True, unit, missing, states)
    unsure = next((cell for cell, own in numeric.items() if own["."] != own[","]), "")
    mark = _likely_mark(unsure, request, separator, other_marks) if unsure else "."
    return Notation(mark, False, unit, missing, states)


def _is_text(cells: Mapping[str, int], present: list[str], numeric: Mapping[str, object]) -> bool:
    """Whether cells that aren't numbers are the rule, as in "2, 3, 4+", and not strays."""
    words = [cell for cell in present if cell not in numeric]
    if not words or len(numeric) > max(_CODES, len(words)):
        return False
    word_cells, number_cells = (sum(cells[cell] for cell in own) for own in (words, numeric))
    return word_cells > min(max(2, number_cells / 10), number_cells - 1)


class UnsureMark(Ambiguous):
    def __init__(self, cell: str) -> None:
        super().__init__(
            f"where {',' if ',' in cell else '.'!r} may mark decimals or thousands. "
            "Pass the decimal mark: --decimal . or --decimal ,"
        )
        self.cell = cell


def _likely_mark(
    cell: str, request: Request, separator: str | None, other_marks: Callable[[], set[str]]
) -> str:
    """For a cell such as 1,135: by the other columns, earlier files, or else the separator."""
    written, earlier = "," if "," in cell else ".", request.found.decimal
    if written == "." and separator in (",", None):
        return "."
    if request.given.decimal:
        return request.given.decimal
    if len(marks := other_marks()) == 1:
        return next(iter(marks))
    if earlier and (earlier == written or request.found.separator == separator):
        return earlier
    if written == "." and separator != ";":
        return "."
    raise UnsureMark(cell)

"""A term is a small immutable expression that prints itself in the user's names and units."""

from __future__ import annotations

import cmath
import keyword
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fewer.errors import InputError

WINDOWED = ("lag", "mean", "sd", "smooth", "smooth_from")
AVERAGES = ("smooth", "smooth_from")  # the exponential ones, which need no window
LOG_FLOOR = 0.01  # keeps log(u**2) finite at zero
DIGITS = 6
_FOR_EVER = 2**40  # rows
SHORTEST_PERIOD = 4  # rows: quicker ringing is barely sampled, and its gain would overflow integers


@dataclass(frozen=True, repr=False)
class Term:
    """One named function of inputs. Start from `Term.of` or `Term.custom`, and compose.

    Before a recording's first row, every term acts as if that row had always held.

    >>> flow, heat = Term.of("flow"), Term.of("Temp °C")
    >>> flow.lag(3).tanh() * heat.mean(8).scaled(20, 5) ** 2
    tanh(flow[t-3])*((mean(`Temp °C`, 8) - 20)/5)**2
    """

    op: str
    args: tuple[Term, ...] = ()
    numbers: tuple[float, ...] = ()
    name: str = ""
    category: str | None = None
    function: Callable[..., Any] | None = None

    @staticmethod
    def of(column: str, category: str | None = None) -> Term:
        """A column's reading or, given a category, 1 where the column has it and 0 elsewhere."""
        return Term("reading", name=column, category=category)

    @staticmethod
    def change_of(column: str) -> Term:
        """The reading of a differenced channel: how much the column moved since the last row."""
        return Term("reading", numbers=(1,), name=column)

    @staticmethod
    def wave_of(column: str, period: float, sine: bool) -> Term:
        """The reading of one of an angle's two channels: its cosine, or its sine."""
        return Term("reading", numbers=(float(period), bool(sine)), name=column)

    @staticmethod
    def custom(name: str, function: Callable[..., Any], *columns: str) -> Term:
        """Your own function. It gets one array per column, and must treat each row alone."""
        return Term("custom", tuple(map(Term.of, columns)), name=name, function=function)

    def lag(self, rows: int) -> Term:
        """The value `rows` rows ago."""
        return self._windowed("lag", rows) if rows else self

    def mean(self, rows: int) -> Term:
        """The moving average of the last `rows` rows, this one included."""
        return self._windowed("mean", rows)

    def sd(self, rows: int) -> Term:
        """The moving standard deviation of the last `rows` rows, with divisor `rows`."""
        return self._windowed("sd", rows)

    def smooth(self, rows: float) -> Term:
        """The exponential average that moves 1/`rows` of the way to each new value."""
        if not 1 <= rows < math.inf:
            raise InputError(f"smooth needs 1 or more rows, not {rows}.")
        return Term("smooth", (self,), (int(rows) if rows == int(rows) else float(rows),))

    def smooth_from(self, rows: float, start: float) -> Term:
        """The same, but beginning at `start` rather than at a recording's first value."""
        return Term("smooth_from", (self,), (*self.smooth(rows).numbers, float(start)))

    def ring(self, period: float, decay: float) -> Term:
        """Follows the value, with swings of this period that fade to 1/e in `decay` rows."""
        if not (SHORTEST_PERIOD <= period < math.inf and 0 < decay < math.inf):
            raise InputError(
                f"ring needs a period of {SHORTEST_PERIOD} or more rows and a positive decay, "
                f"not {period} and {decay}."
            )
        return Term("ring", (self,), (float(period), float(decay)))

    def total(self, low: float, high: float) -> Term:
        """The sum since the recording's first row. Like a tank, it stops at its limits."""
        if not -math.inf < low <= 0 <= high < math.inf:
            raise InputError(f"total needs finite limits around 0, not {low} and {high}.")
        return Term("total", (self,), (float(low), float(high)))

    def relay(self, low: float, high: float) -> Term:
        """1 from when the value rises above `high` until it falls to `low`, and else 0."""
        if not -math.inf < low <= high < math.inf:
            raise InputError(f"relay needs finite thresholds in order, not {low} and {high}.")
        return Term("relay", (self,), (float(low), float(high)))

    def mean_so_far(self) -> Term:
        """The mean since the recording's first row."""
        return Term("mean_so_far", (self,))

    def clip(self, low: float, high: float) -> Term:
        """The value held within limits. Formulas leave the limits out."""
        return Term("clip", (self,), (float(low), float(high)))

    def scaled(self, centre: float, scale: float = 1.0) -> Term:
        """(value - centre) / scale."""
        if (centre, scale) == (0, 1):
            return self
        return Term("scaled", (self,), (float(centre), float(scale)))

    def tanh(self) -> Term:
        return Term("tanh", (self,))

    def exp(self) -> Term:
        return Term("exp", (self,))

    def log(self) -> Term:
        return Term("log", (self,))

    def sqrt(self) -> Term:
        return Term("sqrt", (self,))

    def log_square(self) -> Term:
        """The logarithm for signed values: log(value**2 + 0.01)."""
        return Term("log_square", (self,))

    def __abs__(self) -> Term:
        return Term("abs", (self,))

    def __pow__(self, exponent: float) -> Term:
        return Term("power", (self,), (float(exponent),))

    def __mul__(self, other: Term) -> Term:
        return Term("product", (self, other))

    def __sub__(self, other: Term) -> Term:
        return Term("difference", (self, other))

    def _windowed(self, op: str, rows: int) -> Term:
        if rows != int(rows) or rows < 1:
            raise InputError(f"{op} needs a whole, positive number of rows, not {rows}.")
        return Term(op, (self,), (int(rows),))

    @cached_property
    def readings(self) -> tuple[Term, ...]:
        """The `Term.of` terms that this one is built from."""
        if self.op == "reading":
            return (self,)
        return tuple(dict.fromkeys(leaf for arg in self.args for leaf in arg.readings))

    @cached_property
    def nodes(self) -> tuple[Term, ...]:
        """Everything that this term is built from, each after its arguments, and then itself."""
        return (*dict.fromkeys(node for arg in self.args for node in arg.nodes), self)

    @cached_property
    def memory(self) -> int:
        """How many rows back a reading can still be told in the value, at double precision."""
        if self.op in ("mean_so_far", "total", "relay"):
            return _FOR_EVER
        own = self.numbers[0] if self.op in WINDOWED else 0
        if self.op in (*AVERAGES, "ring"):
            own = 36 * self.numbers[self.op == "ring"]
        return math.ceil(own) + max((arg.memory for arg in self.args), default=0)

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.numbers, self.name, self.category))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaves out the cached hash, which differs from one process to the next.
        return Term, (self.op, self.args, self.numbers, self.name, self.category, self.function)

    def __repr__(self) -> str:
        return _text(self, 0)[0]

    def to_data(self) -> list[Any]:
        """The term as JSON data: its operation, then its arguments, then its numbers."""
        if self.op == "custom":
            raise InputError(
                f"The term {self} runs your own code, so it can't be stored as data. "
                "Add its values as a column, or compose it from Term's methods."
            )
        if self.op == "reading" and len(self.numbers) == 2:
            return ["wave", self.name, *self.numbers]
        if self.op == "reading":
            return ["change", self.name] if self.numbers else [self.op, self.name, self.category]
        return [self.op, *(arg.to_data() for arg in self.args), *self.numbers]

    @staticmethod
    def from_data(data: list[Any]) -> Term:
        op, *rest = data
        if op == "reading":
            return Term.of(*rest)
        if op == "change":
            return Term.change_of(*rest)
        if op == "wave":
            return Term.wave_of(*rest)
        if op in ("product", "difference"):
            first, second = rest
            return Term(op, (Term.from_data(first), Term.from_data(second)))
        if op not in _BUILDERS:
            raise ValueError(f"unknown term {op!r}")
        return _BUILDERS[op](Term.from_data(rest[0]), *rest[1:])


_BUILDERS: dict[str, Callable[..., Term]] = {
    op: getattr(Term, {"abs": "__abs__", "power": "__pow__"}.get(op, op))
    for op in (
        *WINDOWED,
        "ring",
        "total",
        "relay",
        "mean_so_far",
        "clip",
        "scaled",
        "tanh",
        "exp",
        "log",
        "sqrt",
        "log_square",
        "abs",
        "power",
    )
}
_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly a piece of text binds


def ringing(period: float, decay: float) -> tuple[float, float]:
    """The gain on its distance, and the momentum of its last move, by which `ring` moves."""
    pole = cmath.exp(-1 / decay + 2j * math.pi / period)
    return abs(1 - pole) ** 2, abs(pole) ** 2


def _number(value: float) -> str:
    return f"{value:.{DIGITS}g}"


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def _bound(term: Term, lag: int, least: int) -> str:
    text, binding = _text(term, lag)
    return text if binding >= least else f"({text})"


def _text(term: Term, lag: int) -> tuple[str, int]:
    """The term as Python would write it, with lags moved onto the readings."""
    match term.op, term.args, term.numbers:
        case "reading", _, [period, sine]:
            angle = _text(Term.of(term.name).scaled(0, period / math.tau), lag)[0]
            return f"{'sin' if sine else 'cos'}({angle})", _ATOM
        case "reading", _, differenced:
            text = _quoted(term.name) + (f"[t{-lag:+}]" if lag else "")
            text = f"diff({text})" if differenced else text
            return text if term.category is None else f"({text} == {term.category!r})", _ATOM
        case "lag", [arg], [rows]:
            return _text(arg, lag + int(rows))
        case "clip", [arg], _:
            return _text(arg, lag)
        case "scaled", [arg], [centre, scale]:
            text = _bound(arg, lag, _PRODUCT)
            if centre:
                # A centre far from zero needs more digits, to stay exact next to the scale.
                far = int(math.log10(1 + abs(centre / scale))) if scale != 1 else 1
                text = f"{text} {'-' if centre > 0 else '+'} {abs(centre):.{DIGITS + far}g}"
                if scale == 1:
                    return text, _SUM
                text = f"({text})"
            sign = "-" if scale < 0 else ""
            return f"{sign}{text}/{_number(abs(scale))}", _SUM if sign else _PRODUCT
        case "power", [arg], [exponent]:
            return f"{_bound(arg, lag, _ATOM)}**{_number(exponent)}", _POWER
        case "product", args, _:
            return "*".join(_bound(arg, lag, _PRODUCT) for arg in args), _PRODUCT
        case "difference", [first, second], _ if second.op == "scaled" and second.numbers[1] < 0:
            added = second.args[0].scaled(second.numbers[0], -second.numbers[1])
            return f"{_bound(first, lag, _SUM)} + {_bound(added, lag, _PRODUCT)}", _SUM
        case "difference", [first, second], _:
            return f"{_bound(first, lag, _SUM)} - {_bound(second, lag, _PRODUCT)}", _SUM
        case "log_square", [arg], _:
            return f"log({_bound(arg, lag, _ATOM)}**2 + {LOG_FLOOR})", _ATOM
    inside = [_text(arg, lag)[0] for arg in term.args] + [_number(n) for n in term.numbers]
    return f"{term.name or term.op}({', '.join(inside)})", _ATOM


def format_sum(
    target: Term | str,
    terms: Iterable[Term],
    weights: Iterable[float],
    intercept: float,
    ahead: int = 0,
) -> str:
    """A linear model over terms, as an equation.

    >>> format_sum("y", [Term.of("a").lag(3), Term.of("c").log()], [0.8, -3.0], 1.2)
    'y = 0.8*a[t-3] - 3*log(c) + 1.2'
    """
    pairs = [(w, f"*{_bound(t, 0, _PRODUCT)}") for t, w in zip(terms, weights, strict=True) if w]
    text = "".join(
        f" {'-' if weight < 0 else '+'} {_number(abs(weight))}{factor}"
        for weight, factor in [*pairs, (intercept, "")]
    )
    left = _text(Term.of(target) if isinstance(target, str) else target, -ahead)[0]
    return f"{left} = {'-' if text[1] == '-' else ''}{text[3:]}"

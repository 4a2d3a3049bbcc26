"""A section is one stage of the C step: its text, its constants, its state and what it costs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fewer.terms import Term

Values = Mapping[Term, np.ndarray]  # each term on each row, as a chip has it
Twin = Callable[[Values, np.ndarray], np.ndarray]  # from values and starts to scores
FLOAT = np.dtype(np.float32)
_C_TYPES = {"float32": "float"}


def c_type(dtype: np.dtype) -> str:
    return _C_TYPES.get(dtype.name, f"{dtype.name}_t")


def unsigned(greatest: float) -> np.dtype:
    """The narrowest type that counts so far."""
    return np.min_scalar_type(int(greatest))


def whole(values: np.ndarray | Sequence[float], dtype: type) -> np.ndarray:
    """The nearest numbers that an integer type can hold."""
    most = np.iinfo(dtype).max
    return np.rint(np.clip(values, -most, most)).astype(dtype)


@dataclass(frozen=True)
class Constants:
    """An array of constants in flash. With a structured `dtype`, each row is one struct."""

    name: str
    about: str
    dtype: np.dtype
    rows: Sequence[Sequence[float] | np.ndarray]
    notes: Sequence[object] = ()  # a comment for each row

    @staticmethod
    def of_indices(
        name: str, about: str, rows: Sequence[Sequence[int]], notes: Sequence[object] = ()
    ) -> "Constants":
        greatest = max((max(row, default=0) for row in rows), default=0)
        return Constants(name, about, unsigned(greatest), rows, notes)

    @staticmethod
    def of_structs(name: str, about: str, structs: Sequence[Mapping[str, float]]) -> "Constants":
        """Python's floats become floats, and its ints the narrowest unsigned type."""
        types = {
            key: unsigned(max(s[key] for s in structs)) if isinstance(v, int) else FLOAT
            for key, v in structs[0].items()
        }
        keys = sorted(types, key=lambda key: -types[key].itemsize)
        dtype = np.dtype([(key, types[key]) for key in keys], align=True)
        return Constants(name, about, dtype, [[s[key] for key in keys] for s in structs])

    @property
    def size(self) -> int:
        """In bytes, with the padding that may follow it."""
        count = len(self.rows) if self.dtype.names else sum(map(len, self.rows))
        return _padded(count * self.dtype.itemsize)


class Field(NamedTuple):
    """An array in the model's state or, without a length, one number."""

    name: str
    dtype: np.dtype
    length: int | None = None
    extent: str = ""  # the length in C, if a macro can change it; {NAME} is the macros' prefix

    @property
    def size(self) -> int:
        return _padded((1 if self.length is None else self.length) * self.dtype.itemsize)


def _padded(size: int) -> int:
    return int(size + -size % 4)


@dataclass(frozen=True, eq=False)
class Code:
    """The most bytes that a piece of C compiles to at -Os. A model pays for each piece once.

    The figures follow the templates, and tests hold them against the compilers.
    """

    m4: int  # on a Cortex-M4, without what it calls in the C library
    m0: int  # on a Cortex-M0, with that
    avr: int
    avr_integer: int


# The C library's functions.
SQRTF = Code(0, 650, 120, 120)
FLOORF = Code(0, 250, 120, 120)
LOGF = Code(0, 940, 390, 390)
EXPF = Code(0, 1050, 510, 510)
COSF = Code(0, 4600, 420, 420)
ATAN2F = Code(0, 1750, 480, 480)
TANHF = Code(0, 1190, 600, 600)
POWF = Code(0, 2960, 1020, 1020)


@dataclass(frozen=True)
class Section:
    text: str  # a Jinja template of C, which sees `facts` and its own `tables`
    code: Sequence[Code] = ()
    stack: int = 0  # bytes, with all that it calls
    operations: int = 0  # of arithmetic, in a step
    call: str = ""  # the function that each step runs, with the state and the tally of the scores
    facts: Mapping[str, object] = field(default_factory=dict)
    tables: Sequence[Constants] = ()
    state: Sequence[Field] = ()
    twin: Twin | None = None  # what it adds to the scores in integer arithmetic
    fallback: int | None = None  # for a part's: its fallback's number, or 0 for the model's own

    @property
    def always_runs(self) -> bool:
        """A part that isn't in charge must still keep its memory up to date."""
        return self.fallback is None or any(field.size for field in self.state)

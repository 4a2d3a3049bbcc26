"""Evaluates many terms at once, on a whole table or on one row at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fewer.errors import InputError
from fewer.jit import as_argument, compiled_for, lean_kernel
from fewer.terms.term import AVERAGES, LOG_FLOOR, WINDOWED, Term, ringing

_OPS = (
    *("reading", "lag", "mean", "sd", "smooth", "smooth_from"),
    *("clip", "scaled", "product", "difference", "power"),
    *("tanh", "exp", "log", "sqrt", "abs", "log_square", "count", "mean_so_far"),
    *("ring", "total", "relay"),
)
READ, LAG, MEAN, SD, SMOOTH, SMOOTH_FROM = range(6)
CLIP, SCALED, PRODUCT, DIFFERENCE, POWER, TANH, EXP, LOG, SQRT, ABS = range(6, 16)
COUNT, MEAN_SO_FAR, RING, TOTAL, RELAY = range(17, 22)
_COUNT = Term("count")  # of the recording's rows so far
_CODES = {op: code for code, op in enumerate(_OPS)} | {"custom": READ}
_STRETCH = 256  # rows that each node computes in one go


@dataclass
class Tape:
    """Each node's recent values, which is all the state that terms have.

    A node's past is `values[node, cursor - depth : cursor]`, where `depth` is in `Program.depths`.
    """

    values: np.ndarray
    cursor: int


class Program:
    """Terms flattened to `nodes`, each after its arguments, with shared parts computed once.

    `readings` names the columns of the tables that `run` gets; by default, those the terms use.

    >>> a = Term.of("a")
    >>> Program([a.lag(1), a.mean(2)]).run(np.array([[1.0], [3.0], [7.0]]))
    array([[1., 1.],
           [1., 2.],
           [3., 5.]])
    """

    def __init__(self, terms: Sequence[Term], readings: Sequence[Term] | None = None) -> None:
        self.terms = tuple(terms)
        if readings is None:
            readings = list(dict.fromkeys(leaf for term in terms for leaf in term.readings))
        self.readings = tuple(readings)
        self.width = len(self.terms)
        self.plain = self.terms == self.readings  # whether its values are the table itself

    @cached_property
    def nodes(self) -> dict[Term, int]:
        nodes: dict[Term, int] = {}

        def add(node: Term) -> None:
            if node not in nodes:
                for arg in (*node.args, _COUNT) if node.op == "mean_so_far" else node.args:
                    add(arg)
                nodes[node] = len(nodes)

        for term in self.terms:
            add(term)
        return nodes

    @cached_property
    def depths(self) -> dict[Term, int]:
        """How many of each node's earlier values are read, where any are."""
        depths: dict[Term, int] = {}
        for node in self.nodes:
            if node.op in WINDOWED:
                read, rows = (node, 1) if node.op in AVERAGES else (node.args[0], node.numbers[0])
                depths[read] = max(depths.get(read, 0), int(rows))
            elif _CODES[node.op] >= COUNT:
                depths[node] = max(depths.get(node, 0), 2 if node.op == "ring" else 1)
        return depths

    @cached_property
    def reach(self) -> int:
        return max(self.depths.values(), default=0)

    @cached_property
    def columns(self) -> dict[Term, int]:
        return {reading: i for i, reading in enumerate(self.readings)}

    @cached_property
    def _custom(self) -> list[Term]:
        return [node for node in self.nodes if node.op == "custom"]

    @cached_property
    def _code(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's operation, arguments and depth, its numbers, and each term's node."""
        nodes = self.nodes
        columns = {term: i for i, term in enumerate([*self.readings, *self._custom])}

        def instruction(node: Term) -> tuple[int, int, int]:
            if (op := _CODES[node.op]) == READ:
                return READ, columns[node], 0
            args = (*node.args, _COUNT) if op in (COUNT, MEAN_SO_FAR) else node.args
            return op, nodes[args[0]], nodes[args[-1]]

        def numbers(node: Term) -> tuple[float, ...]:
            return ringing(*node.numbers) if node.op == "ring" else (*node.numbers, 0, 0)[:2]

        code = [*map(instruction, nodes)]
        depths = [self.depths.get(node, 0) for node in nodes]
        return (
            np.column_stack([np.reshape(code, (-1, 3)), depths]).astype(np.int64),
            np.array([*map(numbers, nodes)], np.float64).reshape(-1, 2),
            np.array([nodes[term] for term in self.terms], np.int64),
        )

    @cached_property
    def users(self) -> list[list[int]]:
        """For each reading, the positions of the terms that are built from it."""
        users: list[list[int]] = [[] for _ in self.readings]
        for i, term in enumerate(self.terms):
            for reading in term.readings:
                users[self.columns[reading]].append(i)
        return users

    def tape(self) -> Tape:
        return Tape(np.zeros((len(self.nodes), self.reach + max(_STRETCH, self.reach))), self.reach)

    def pasts(self, tape: Tape) -> dict[Term, np.ndarray]:
        """Views of all that later rows will read of the tape, oldest first."""
        nodes, now = self.nodes, tape.cursor
        return {n: tape.values[nodes[n], now - depth : now] for n, depth in self.depths.items()}

    def run(
        self, table: np.ndarray, starts: np.ndarray | None = None, tape: Tape | None = None
    ) -> np.ndarray:
        """The terms' values, a row for each row of `table`.

        `starts` is true on each recording's first row. To go on from an earlier call, pass
        the same `tape` again.
        """
        if starts is None:
            starts = np.arange(len(table)) == 0
        if self._custom:
            table = np.column_stack([table, *(self._call(node, table) for node in self._custom)])
        tape = tape or self.tape()
        values = np.empty((len(self.terms), len(table)))
        tape.cursor = _run(
            *self._code, self.reach,
            as_argument(table, np.float64), as_argument(starts, bool),
            tape.values, tape.cursor, values,
        )  # fmt: skip
        return values.T

    def stepper(
        self, row: np.ndarray, starts: np.ndarray, tape: Tape, values: np.ndarray
    ) -> Callable[[], None]:
        """A call that runs the one row that `row` then holds, and leaves its terms in `values`."""
        fixed, column = (*self._code, self.reach, row, starts, tape.values), values[:, None]
        run = partial(compiled_for(_step, *fixed, tape.cursor, column), *fixed)

        def step() -> None:
            tape.cursor = run(tape.cursor, column)

        def step_with_own_terms() -> None:
            values[:] = self.run(row, starts, tape)[0]

        return step_with_own_terms if self._custom else step

    def _call(self, node: Term, table: np.ndarray) -> np.ndarray:
        assert node.function is not None
        values = np.asarray(node.function(*(table[:, self.columns[a]].copy() for a in node.args)))
        if values.shape != (len(table),):
            raise InputError(f"The term {node} must give one number for each row.")
        return values


@lean_kernel
def _run(
    code: np.ndarray,
    numbers: np.ndarray,
    outputs: np.ndarray,
    reach: int,
    table: np.ndarray,
    starts: np.ndarray,
    tape: np.ndarray,
    cursor: int,
    values: np.ndarray,
) -> int:
    row = 0
    while row < len(table):
        cursor = _make_room(code, reach, starts[row], tape, cursor)
        n, room = 1, min(len(table) - row, tape.shape[1] - cursor)
        while n < room and not (reach and starts[row + n]):
            n += 1
        _stretch(code, numbers, outputs, reach, table, starts[row], tape, cursor, values, row, n)
        row += n
        cursor += n
    return cursor


@lean_kernel
def _step(
    code: np.ndarray,
    numbers: np.ndarray,
    outputs: np.ndarray,
    reach: int,
    table: np.ndarray,
    starts: np.ndarray,
    tape: np.ndarray,
    cursor: int,
    values: np.ndarray,
) -> int:
    """`_run` for one row. The compiler knows the count, and so leaves the inner loops out."""
    cursor = _make_room(code, reach, starts[0], tape, cursor)
    _stretch(code, numbers, outputs, reach, table, starts[0], tape, cursor, values, 0, 1)
    return cursor + 1


@lean_kernel
def _make_room(code: np.ndarray, reach: int, fresh: bool, tape: np.ndarray, cursor: int) -> int:
    """Where the next row goes. At the end of the tape, each node's past moves to its start."""
    if not fresh and cursor < tape.shape[1]:
        return cursor
    for node in range(0 if fresh else len(tape)):
        for t in range(reach - code[node, 3], reach):
            tape[node, t] = tape[node, cursor - reach + t]
    return reach


@lean_kernel
def _stretch(
    code: np.ndarray,
    numbers: np.ndarray,
    outputs: np.ndarray,
    reach: int,
    table: np.ndarray,
    fresh: bool,
    tape: np.ndarray,
    cursor: int,
    values: np.ndarray,
    row: int,
    n: int,
) -> None:
    """Every node on `n` rows of one recording."""
    for node in range(len(code)):
        op, first, second = code[node, 0], code[node, 1], code[node, 2]
        out = tape[node, cursor:]
        if op == READ:
            for t in range(n):
                out[t] = table[row + t, first]
        elif op <= SMOOTH_FROM:
            before = tape[node, cursor - 1]
            if fresh:
                before = numbers[node, 1] if op == SMOOTH_FROM else tape[first, cursor]
            _over_time(op, numbers[node, 0], tape[first], cursor, before, out, n)
        elif op == RING:
            x, gain, momentum = tape[first, cursor:], numbers[node, 0], numbers[node, 1]
            before = x[0] if fresh else tape[node, cursor - 1]
            earlier = x[0] if fresh else tape[node, cursor - 2]
            for t in range(n):
                out[t] = before + (momentum * (before - earlier) + gain * (x[t] - before))
                before, earlier = out[t], before
        elif op == TOTAL:
            x, before = tape[first, cursor:], 0.0 if fresh else tape[node, cursor - 1]
            for t in range(n):
                out[t] = before = min(max(before + x[t], numbers[node, 0]), numbers[node, 1])
        elif op == RELAY:
            x, before = tape[first, cursor:], 0.0 if fresh else tape[node, cursor - 1]
            for t in range(n):
                out[t] = before = 1.0 * (x[t] > numbers[node, 0 if before else 1])
        elif op >= COUNT:
            before = 0.0 if fresh else tape[node, cursor - 1]
            x, counts = tape[first, cursor:], tape[second, cursor:]
            for t in range(n):
                out[t] = before = before + (1 if op == COUNT else (x[t] - before) / counts[t])
        else:
            x, y = tape[first, cursor:], tape[second, cursor:]
            _each_row(op, numbers[node, 0], numbers[node, 1], x, y, out, n)
        if fresh:
            for t in range(reach - code[node, 3], reach):
                tape[node, t] = out[0]
    for i in range(len(outputs)):
        source, copy = tape[outputs[i], cursor:], values[i, row:]
        for t in range(n):
            copy[t] = source[t]


@lean_kernel
def _over_time(
    op: int, span: float, source: np.ndarray, cursor: int, before: float, out: np.ndarray, n: int
) -> None:
    now, rows = source[cursor:], int(span)
    if op == LAG:
        past = source[cursor - rows :]
        for t in range(n):
            out[t] = past[t]
    elif op >= SMOOTH:
        rate = 1 / span
        for t in range(n):
            out[t] = before = before + rate * (now[t] - before)
    else:
        # Each window is summed afresh, since a running sum never recovers from a spike, and
        # as offsets from its newest value, so that a large level costs no precision.
        for t in range(n):
            out[t] = 0.0
        for k in range(1, rows):
            past = source[cursor - k :]
            for t in range(n):
                out[t] += past[t] - now[t]
        for t in range(n):
            out[t] = now[t] + out[t] / rows if op == MEAN else -out[t] * out[t] / rows
        if op == SD:
            for k in range(1, rows):
                past = source[cursor - k :]
                for t in range(n):
                    out[t] += (past[t] - now[t]) ** 2
            for t in range(n):
                out[t] = np.sqrt(max(out[t] / rows, 0))


@lean_kernel
def _each_row(
    op: int, p: float, q: float, x: np.ndarray, y: np.ndarray, out: np.ndarray, n: int
) -> None:
    if op == CLIP:
        for t in range(n):
            out[t] = min(max(x[t], p), q)
    elif op == SCALED:
        for t in range(n):
            out[t] = (x[t] - p) / q
    elif op == PRODUCT or (op == POWER and p == 2):
        for t in range(n):
            out[t] = x[t] * y[t]
    elif op == DIFFERENCE:
        for t in range(n):
            out[t] = x[t] - y[t]
    elif op == POWER:
        for t in range(n):
            out[t] = x[t] * x[t] * x[t] if p == 3 else x[t] ** p
    elif op == TANH:
        for t in range(n):
            out[t] = 1 - 2 / (np.exp(2 * x[t]) + 1)  # thrice as fast as the library's tanh
    elif op == EXP:
        for t in range(n):
            out[t] = np.exp(x[t])
    elif op == SQRT:
        for t in range(n):
            out[t] = np.sqrt(x[t])
    elif op == ABS:
        for t in range(n):
            out[t] = abs(x[t])
    else:
        for t in range(n):
            out[t] = np.log(x[t] if op == LOG else x[t] * x[t] + LOG_FLOOR)

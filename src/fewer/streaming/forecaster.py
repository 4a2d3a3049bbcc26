"""The forecaster: takes rows, keeps bad readings out, and says what it has learned."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from fewer.errors import InputError
from fewer.storage import StrPath
from fewer.streaming import dictionary, state
from fewer.streaming.changes import KEPT, Change
from fewer.streaming.gauge import Gauge, reading
from fewer.streaming.panel import Panel
from fewer.streaming.past import Past
from fewer.streaming.profile import Profile
from fewer.terms import Term, format_sum

LONGEST = 100_000  # period or horizon, in rows
RANGE_ROWS = 1000
STALL = 8  # times the usual wait for a change


class Forecaster:
    """Forecasts a series `horizon` rows ahead, choosing its terms and weights as rows arrive.

    `period` is the length of a known cycle, and `target` is the series' name in formulas.

    >>> import numpy as np
    >>> forecaster, level = Forecaster(target="level"), 0.0
    >>> for flow in np.random.default_rng(0).normal(size=500):
    ...     forecaster.learn_one(level, {"flow": flow})
    ...     level = 0.5 * level + 2 * flow + 1
    >>> forecaster.formula()
    'level[t+1] = 0.5*level + 2*flow + 1'
    >>> bool(np.isclose(forecaster.forecast(), level))
    True
    """

    def __init__(self, period: int | None = None, horizon: int = 1, target: str = "y") -> None:
        period = None if period is None or _rows("period", period) == 1 else int(period)
        self.period, self.horizon, self.target = period, _rows("horizon", horizon), str(target)
        self.rows = 0
        self.spikes = 0  # readings that were too far out to learn from
        self.changes: deque[Change] = deque(maxlen=KEPT)

        y = Term.of(self.target)
        terms = dictionary.target_terms(self.target, period, self.horizon)
        naive = [y, y.lag(dictionary.lag_in_period(period, self.horizon))] if period else [y]
        self._panel = Panel.start(
            period, [1 + terms.index(term) for term in naive], [*map(dictionary.is_linear, terms)]
        )
        self._past = Past(terms, [y, dictionary.usual(self.target)], np.empty((0, 2)))
        self._gauge = self._new_gauge()
        self._inputs: dict[str, Gauge] = {}
        self._profile = Profile.start(period or 1)
        self._still, self._wait = 0, 8.0  # rows since any reading changed, and between changes
        self._in_use: list[list[int]] = [[] for _ in self._panel.scales]
        # What waits for the row that it is about, at that row's number modulo the horizon:
        # the terms, the panel's entries, and the forecast beside the two naive ones.
        self._waiting = np.full((self.horizon, 1 + len(terms)), np.nan)
        self._entries = np.full((self.horizon, 1 + len(self._panel.recipes)), np.nan)
        self._given = np.full((self.horizon, 3), np.nan)
        self._squares = [0.0, 0.0, 0.0]
        self._scored = 0

    def learn_one(self, y: Any, x: Mapping[Any, Any] | Iterable[Any] | None = None) -> None:
        """Take in the next row: the target `y` and the other readings `x`, by name or in order.

        None, NaN and infinity are missing readings. An input joins when it first gives a number.
        """
        value = reading(y)
        if isinstance(y, str) and math.isnan(value):
            raise InputError(f"fewer predicts numbers, but the target is the text {y!r}.")
        inputs = self._named(x, value) if x is not None else {}
        moved = self._read_inputs(inputs) if inputs else False
        if not math.isnan(value):
            self._still += 1
            if moved or value != self._gauge.last:
                self._still, self._wait = 0, self._wait + (self._still - self._wait) / 32
            value = self._learn(value)
        if self._gauge.changes:
            self._look_ahead(value)
        self.rows += 1

    def forecast(self) -> float:
        """The target `horizon` rows after the latest row; NaN until it has had one reading."""
        return self._given.item((self.rows - 1) % self.horizon, 0)

    @property
    def terms(self) -> list[Term]:
        """The terms behind the current forecast."""
        return self._law(self.rows - 1 + self.horizon)[0]

    def formula(self) -> str:
        """The model behind the current forecast, where `t` is the latest row."""
        return self.formulas()[(self.rows - 1 + self.horizon) % len(self._in_use)]

    def formulas(self) -> list[str]:
        """The model for each position in the period, or one for all. Row 0 has position 0."""
        laws = map(self._law, range(len(self._in_use)))
        return [format_sum(self.target, *law, ahead=self.horizon) for law in laws]

    @property
    def dictionary(self) -> tuple[Term, ...]:
        """Every term that it chooses from."""
        return self._past.terms

    @property
    def inputs(self) -> list[str]:
        """The other columns that have given a number."""
        return list(self._inputs)

    @property
    def errors(self) -> dict[str, float]:
        """The RMS error so far of the forecast, and of the naive forecasts on the same rows."""
        names = ("forecast", "last value", "last period")[: 3 if self.period else 2]
        return {
            name: math.sqrt(squares / self._scored) if self._scored else math.nan
            for name, squares in zip(names, self._squares, strict=False)
        }

    def save(self, path: StrPath) -> None:
        """Write all that it has learned, so that a crash leaves the old file or the new one."""
        state.save(self, path)

    @classmethod
    def load(cls, path: StrPath) -> Forecaster:
        """The forecaster that `save` wrote, which goes on as if it had never stopped."""
        return state.load(cls.__new__(cls), path)

    def __repr__(self) -> str:
        return f"Forecaster(period={self.period}, horizon={self.horizon}, target={self.target!r})"

    def _new_gauge(self) -> Gauge:
        return Gauge(max(RANGE_ROWS, self.period or 0, 8 * self.horizon))  # leaves room for trends

    def _named(self, x: Any, target: float) -> dict[str, float]:
        if isinstance(x, str) or not isinstance(x, Iterable):
            raise InputError(f"x must be a dict or a sequence of readings, not {x!r}.")
        pairs = x.items() if hasattr(x, "items") else ((f"x{i}", v) for i, v in enumerate(x))
        inputs = {str(name): value for name, v in pairs if not math.isnan(value := reading(v))}
        for own in self._past.readings[:2]:
            if own.name in inputs and inputs.pop(own.name) != target:
                raise InputError(
                    f"The input {own.name!r} is named like the target {self.target!r}. "
                    "Rename it, or give the forecaster another target name."
                )
        return inputs

    def _read_inputs(self, inputs: dict[str, float]) -> bool:
        """Take in the inputs' readings, and say whether any has changed."""
        if not inputs.keys() <= self._inputs.keys():
            self._add_inputs({name: inputs[name] for name in sorted(inputs.keys() - self._inputs)})
        moved = False
        for name, value in inputs.items():
            gauge = self._inputs[name]
            moved |= value != gauge.last
            self.spikes += not gauge.believes(value)
        return moved

    def _add_inputs(self, first: dict[str, float]) -> None:
        terms = dictionary.input_terms(self.target, self.inputs, list(first))
        self._past = self._past.widened(terms, {Term.of(name): first[name] for name in first})
        self._panel.widen([*map(dictionary.is_linear, terms)])
        self._waiting = np.pad(self._waiting, [(0, 0), (0, len(terms))], constant_values=np.nan)
        self._inputs |= {name: self._new_gauge() for name in first}

    def _learn(self, value: float) -> float:
        """Learn from the target's reading. Returns it, or NaN if it was a spike."""
        slot, position, gauge = self.rows % self.horizon, self._position(self.rows), self._gauge
        given = self._given[slot].tolist()
        if due := not math.isnan(given[0]):
            self._squares = [
                s + (value - g) ** 2 for s, g in zip(self._squares, given, strict=True)
            ]
            self._scored += 1
        if not gauge.believes(value):
            self.spikes += 1
            return math.nan
        if self._stalled:
            return value
        if due:
            row, peak = self._waiting[slot], position == self._profile.peak
            row[0] = value
            self._panel.learn(self.rows, peak, self.horizon, row, self._entries[slot])
        if self.period:
            self._profile.learn(position, value, gauge)
            if position == 0 and len(self._in_use) > 1:
                self._profile.find_peak()
        return value

    def _look_ahead(self, value: float) -> None:
        slot, time, gauge = self.rows % self.horizon, self.rows + self.horizon, self._gauge
        if math.isnan(value):  # its forecast stands in, which keeps a cycle or a trend going
            value = gauge.last if math.isnan(given := self._given.item(slot, 0)) else given
        position, row, entries = self._position(time), self._waiting[slot], self._entries[slot]
        usual, latest = self._profile.at(position, gauge)
        self._past.advance([value, usual, *[each.last for each in self._inputs.values()]], row[1:])
        peak = position == self._profile.peak
        model, size = self._panel.forecast(time, peak, row, gauge.limits(), entries)
        self._given[slot] = gauge.last if self._stalled else entries[-1], gauge.last, latest
        self._note(time % len(self._in_use), self._panel.chosen[model, :size].tolist())

    def _note(self, position: int, columns: list[int]) -> None:
        before, self._in_use[position] = self._in_use[position], columns
        if columns != before:
            self.changes.extend(
                Change(self.rows + 1, position, self.dictionary[column - 1], column in columns)
                for column in sorted(set(before) ^ set(columns))
            )

    def _law(self, time: int) -> tuple[list[Term], np.ndarray, float]:
        peak, unused = self._position(time) == self._profile.peak, np.empty_like(self._entries[0])
        model, _ = self._panel.forecast(time, peak, self._waiting[0], (0.0, 0.0), unused)
        columns, weights, intercept = self._panel.law(0 if self._stalled else model)
        return [self.dictionary[column - 1] for column in columns], weights, intercept

    def _position(self, time: int) -> int:
        return time % (self.period or 1)

    @property
    def _stalled(self) -> bool:
        return self._still > max(STALL * self._wait, self.period or 0)


def _rows(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= LONGEST:
        raise InputError(f"The {name} must be a whole number from 1 to {LONGEST:,}, not {value!r}.")
    return int(value)

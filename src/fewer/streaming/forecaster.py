"""The forecaster: takes rows, keeps bad readings out, and says what it has learned."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import TypeVar

from fewer.errors import InputError
from fewer.storage import StrPath
from fewer.streaming import dictionary
from fewer.streaming.changes import Change
from fewer.streaming.quantiles import check_level
from fewer.streaming.ranges import reading
from fewer.streaming.state import StreamState
from fewer.streaming.state_file import load_state, save_state
from fewer.terms import Term, format_sum

LONGEST = 100_000  # period or horizon, in rows: each row of the horizon holds all terms' values
Name = TypeVar("Name", bound=Hashable)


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
        self._state = StreamState.start(str(target), period, _rows("horizon", horizon))

    def learn_one(
        self, y: object, x: Mapping[Name, object] | Iterable[object] | None = None
    ) -> None:
        """Take in the next row: the target `y` and the other readings `x`, by name or in order.

        None, NaN and infinity are missing readings. An input joins when it first gives a number.
        """
        value = reading(y)
        if isinstance(y, str) and math.isnan(value):
            raise InputError(f"fewer predicts numbers, but the target is the text {y!r}.")
        self._state.advance(value, self._named(x, value) if x is not None else {})

    def forecast(self, quantile: float | None = None) -> float:
        """The target `horizon` rows after the latest row; NaN until it has had one reading.

        With a `quantile` such as 0.99, a value that the target stays under that often.
        """
        if quantile is None:
            return self._state.forecast()
        return self._state.quantile(check_level(quantile))

    @property
    def target(self) -> str:
        return self._state.target

    @property
    def period(self) -> int | None:
        return self._state.period

    @property
    def horizon(self) -> int:
        return self._state.horizon

    @property
    def rows(self) -> int:
        return self._state.rows

    @property
    def spikes(self) -> int:
        """How many readings were too far out to learn from."""
        return self._state.spikes

    @property
    def changes(self) -> deque[Change]:
        """The latest times that a term came or went."""
        return self._state.changes

    @property
    def terms(self) -> list[Term]:
        """The terms behind the current forecast."""
        return self._state.equation(self.rows - 1 + self.horizon)[0]

    def formula(self) -> str:
        """The model behind the current forecast, where `t` is the latest row."""
        formulas = self.formulas()
        return formulas[(self.rows - 1 + self.horizon) % len(formulas)]

    def formulas(self) -> list[str]:
        """The model for each position in the period, or one for all. Row 0 has position 0."""
        equations = map(self._state.equation, range(len(self._state.in_use)))
        return [format_sum(self.target, *each, ahead=self.horizon) for each in equations]

    @property
    def dictionary(self) -> tuple[Term, ...]:
        """Every term that it chooses from."""
        return self._state.terms

    @property
    def inputs(self) -> list[str]:
        """The other columns that have given a number."""
        return list(self._state.input_ranges)

    @property
    def errors(self) -> dict[str, float]:
        """The RMS error so far of the forecast, and of the naive forecasts on the same rows."""
        names = ("forecast", "last value", "last period")[: 3 if self.period else 2]
        scored = self._state.scored
        return {
            name: math.sqrt(squares / scored) if scored else math.nan
            for name, squares in zip(names, self._state.squares, strict=False)
        }

    def save(self, path: StrPath) -> None:
        """Write all that it has learned, so that a crash leaves the old file or the new one."""
        save_state(self._state, path)

    @classmethod
    def load(cls, path: StrPath) -> Forecaster:
        """The forecaster that `save` wrote, which goes on as if it had never stopped."""
        forecaster = cls.__new__(cls)
        forecaster._state = load_state(path)
        return forecaster

    def __repr__(self) -> str:
        return f"Forecaster(period={self.period}, horizon={self.horizon}, target={self.target!r})"

    def _named(self, x: object, y: float) -> dict[str, float]:
        if isinstance(x, str) or not isinstance(x, Iterable):
            raise InputError(f"x must be a dict or a sequence of readings, not {x!r}.")
        pairs = x.items() if hasattr(x, "items") else ((f"x{i}", v) for i, v in enumerate(x))
        inputs = {str(name): value for name, v in pairs if not math.isnan(value := reading(v))}
        target = self.target
        for own in (target, dictionary.usual_name(target)):
            if own in inputs and inputs.pop(own) != y:
                raise InputError(
                    f"The input {own!r} is named like the target {target!r}. "
                    "Rename it, or give the forecaster another target name."
                )
        return inputs


def _rows(name: str, value: object) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= LONGEST:
        raise InputError(f"The {name} must be a whole number from 1 to {LONGEST:,}, not {value!r}.")
    return int(value)

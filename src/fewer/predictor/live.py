"""One recording, predicted row by row."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fewer.data.angles import Wave
from fewer.data.calendar import CALENDAR, calendar_of, local_seconds
from fewer.data.channels import warn_of_unseen
from fewer.data.classes import Classes
from fewer.data.columns import label_text
from fewer.errors import InputError, counted, listed, shown
from fewer.predictor.error_model import LEVEL
from fewer.predictor.live_state import (
    load_recordings,
    save_recordings,
    state_from_data,
    state_to_data,
)
from fewer.predictor.predictor import Predictor
from fewer.predictor.status import status_of
from fewer.storage import Content, StrPath

_MOST_WARNINGS = 5  # a feed may bring a new text on every line
MAX_AGE = 10_000  # rows: nearly three hours at one a second, for at most 400 kB a target in a file
Row: TypeAlias = Mapping[Any, Any] | pd.Series | Sequence[Any] | np.ndarray


class LiveAnswer:
    """One row's answer. `value`, `low` and `high` are each shaped as one row of `predict`."""

    __slots__ = ("_flags", "_predictor", "_table")

    def __init__(self, predictor: Predictor, table: list[list[float]], flags: bytes) -> None:
        self._predictor, self._table, self._flags = predictor, table, flags

    @property
    def value(self) -> Any:
        task, numbers = self._predictor.task, self._table[0]
        if task.continuous:
            return self._shaped(numbers)
        assert isinstance(task, Classes)
        return task.classes[numbers.index(max(numbers))]

    @property
    def probabilities(self) -> np.ndarray:
        """For classes, one row of `predict_proba`."""
        if not isinstance(self._predictor.task, Classes):
            raise InputError("Probabilities are for classes, but this model predicts numbers.")
        return np.array(self._table[0])

    @property
    def low(self) -> float | np.ndarray:
        return self._end(1)

    @property
    def high(self) -> float | np.ndarray:
        return self._end(2)

    @property
    def status(self) -> str:
        """What is wrong, such as "silent: flow; out of range: pressure"; empty when all is well."""
        return status_of(self._flags, self._predictor.channels) if self._flags else ""

    def _end(self, which: int) -> float | np.ndarray:
        self._predictor.engine.error_model()
        return self._shaped(self._table[which])

    def _shaped(self, numbers: list[float]) -> float | np.ndarray:
        return numbers[0] if self._predictor.flat else np.array(numbers)

    def __repr__(self) -> str:
        names = ["value", *["low", "high"] * bool(self._predictor.errors), "status"]
        return f"LiveAnswer({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


class Live:
    """What `model.start()` gives. Each step answers as `predict` would on all the rows so far."""

    def __init__(
        self,
        predictor: Predictor,
        data: Content | None = None,
        level: float = LEVEL,
        max_age: int = MAX_AGE,
    ) -> None:
        engine = self._engine = predictor.engine
        self._predictor, self._level, self._max_age = predictor, level, _rows(max_age, "max_age")
        kept = self._max_age + predictor.horizon + 1 if engine.errors else 1
        self._state = engine.start(kept) if data is None else state_from_data(engine, data, kept)
        self._raw, self._step, self._peek, self.answers = engine.stepper(self._state, level)
        self._table, self._flags = self.answers.table[0], self.answers.flags[0]
        self._columns = [column for column, _ in engine.keys]
        # Whether a column's name may stand for a label that is a number, as x0 does for 0.
        self._numbered = any(name.lstrip("x-").isdigit() for name in predictor.columns)
        self._categories = {
            name: own for name in predictor.kept if (own := predictor.categories(name))
        }
        self._unseen: set[tuple[str, str]] = set()  # categories that have been warned of
        self._plain = all(kind is None for _, kind in engine.keys)
        place = {name: i for i, name in enumerate(predictor.target_names)}
        self._label_of = [place.get(t.column, 0) for t in predictor.task.outputs.targets]

    @classmethod
    def load(
        cls, predictor: Predictor, path: StrPath, level: float = LEVEL, max_age: int = MAX_AGE
    ) -> "Live":
        """Of a feed's several recordings, it carries on the one that had the latest row."""

        def latest(recordings: list[Content]) -> "Live":
            return cls(predictor, recordings[-1]["state"] if recordings else None, level, max_age)

        return load_recordings(path, predictor.engine, latest)

    @property
    def rows(self) -> int:
        """How many steps the recording has had."""
        return self._state.rows

    @property
    def has_answer(self) -> bool:
        """Whether there has been a step since it was started or loaded."""
        return not math.isnan(self._table[0, 0])

    @property
    def due(self) -> list[str]:
        """The kept inputs to read before the next step. The others are asleep."""
        periods = self._predictor.watch.periods
        return [name for name in self._predictor.needed if self.rows % periods.get(name, 1) == 0]

    def step(self, row: Row, time: Any = None) -> LiveAnswer:
        """Answer the next row: a dict, a Series, or a sequence in the order of the kept inputs.

        None, NaN or a name that is left out is no reading. A row that is refused changes nothing.
        A model that uses the calendar needs the row's `time`, unless that is a Series' name.
        """
        return self._answer(row, time, self._step)

    def peek(self, row: Row, time: Any = None) -> LiveAnswer:
        """Answer a row as `step` would, but leave the recording as it is."""
        return self._answer(row, time, self._peek)

    def _answer(self, row: Row, time: Any, run: Callable[[], int]) -> LiveAnswer:
        readings = row if type(row) is dict and not self._numbered else self._by_name(row)
        if self._predictor.from_calendar:
            if time is None and isinstance(name := getattr(row, "name", None), pd.Timestamp):
                time = name
            readings = (
                readings if time is None else {**readings, **calendar_of(local_seconds(time))}
            )
        cells: list[Any] = [*map(readings.get, self._columns)]
        try:
            plain = self._plain and math.isfinite(sum(cells))  # text and None can't be summed
            self._raw[:] = cells if plain else self._numbers(cells)
        except (TypeError, ValueError):
            self._raw[:] = self._numbers(cells)
        flags = self._flags.tobytes() if run() else b""
        return LiveAnswer(self._predictor, self._table.tolist(), flags)

    def correct(self, labels: float | Row | None, age: int = 0) -> None:
        """Learn from the targets' true values on the row `age` steps ago; 0 is the last step's.

        With several targets, pass a dict or a sequence, with None for those that have no label.
        Under a horizon, a row's label judges the forecast that was made for that row.
        """
        self._engine.error_model()
        if (age := _rows(age, "age")) > self._max_age:
            raise InputError(
                f"A label may be {counted(self._max_age, 'step')} old, not {age:,}. "
                "Pass a greater max_age to start()."
            )
        self.learn(self._labels(labels), age)

    def learn(self, labels: np.ndarray, age: int) -> None:
        """`correct` without its checks. Under a horizon, age -1 is the row that comes next."""
        self._engine.learn(self._state, labels[self._label_of], age + self._predictor.horizon)

    def save(self, path: StrPath) -> None:
        """Write the state, whole or not at all, for `model.start(state=path)`."""
        save_recordings(path, self._engine, [{"state": self.to_data(), "feed": None}])

    def to_data(self) -> Content:
        return state_to_data(self._engine, self._state)

    def __reduce__(self) -> tuple[Any, ...]:
        # The stages share views of their arrays, which a plain copy would part.
        return Live, (self._predictor, self.to_data(), self._level, self._max_age)

    def _by_name(self, row: Row) -> Mapping[str, Any]:
        predictor = self._predictor
        if isinstance(row, Mapping | pd.Series):
            named = _named(row, "" if predictor.named else "x")
            if isinstance(row, Mapping) or self._goes_by_label(row.index, named):
                return named
        if np.ndim(cells := np.asarray(row, object)) == 1:
            by_clock = CALENDAR if predictor.timing.calendar else ()
            lists = predictor.kept, predictor.columns
            for names in [*lists, *([n for n in own if n not in by_clock] for own in lists)]:
                if len(cells) == len(names) or not names:
                    return dict(zip(names, cells, strict=False))
        raise InputError(
            f"A step takes one row: a dict, a Series, or {counted(len(predictor.kept), 'reading')} "
            f"in the order {listed(predictor.kept)}. This has the shape {cells.shape}."
        )

    def _goes_by_label(self, index: pd.Index, named: Mapping[str, Any]) -> bool:
        """As in `predict`, numbers count only if they all label columns. A Series that was given
        no index has 0, 1, 2, so these must also cover the kept inputs."""
        predictor = self._predictor
        if not pd.api.types.is_integer_dtype(index):
            return not named.keys().isdisjoint(predictor.columns)
        given = not index.equals(pd.RangeIndex(len(index))) or named.keys() >= {*predictor.kept}
        return given and named.keys() <= {*predictor.columns}

    def _numbers(self, cells: list[Any]) -> list[float]:
        """A category that training never saw is no reading."""
        numbers = []
        for (column, category), cell in zip(self._engine.keys, cells, strict=True):
            if category is None:
                numbers.append(_number(column, cell))
            elif isinstance(category, Wave):
                numbers.append(category.of(_number(column, cell)))
            else:
                known = (text := label_text(cell)) in self._categories[column] and cell is not None
                numbers.append(float(text == category) if known else math.nan)
                if not (known or pd.isna(cell)):
                    self._warn_of(column, text)
        return numbers

    def _warn_of(self, column: str, category: str) -> None:
        if (column, category) not in self._unseen and len(self._unseen) < _MOST_WARNINGS:
            self._unseen.add((column, category))
            warn_of_unseen(column, [category])

    def _labels(self, labels: float | Row | None) -> np.ndarray:
        names = self._predictor.target_names
        named = _named(labels, "y") if isinstance(labels, Mapping | pd.Series) else {}
        if any(name in named for name in names):
            return np.array([_number(name, named.get(name)) for name in names])
        cells = np.asarray(labels, object).ravel()
        if len(cells) != len(names) or isinstance(labels, Mapping):
            raise InputError(f"Pass a label, or None, for each of {listed(names)}.")
        return np.array([*map(_number, names, cells)])


def _named(row: Mapping[Any, Any] | pd.Series, prefix: str) -> dict[str, Any]:
    """Under the names that training gave, where a label such as 0 became x0 or y0."""
    return {key if isinstance(key, str) else f"{prefix}{key}": cell for key, cell in row.items()}


def _number(name: str, cell: Any) -> float:
    try:
        number = math.nan if cell is None or cell is pd.NA else float(cell)
    except (TypeError, ValueError):
        number = math.inf
    if math.isinf(number):
        raise InputError(
            f"{shown(name)} must be a finite number, or None if there is none, "
            f"not {shown(str(cell))}."
        )
    return number


def _rows(count: float, name: str) -> int:
    if not isinstance(count, int | float | np.number) or count < 0 or count % 1 != 0:
        raise InputError(f"{name} must be a whole number of steps, 0 or more, not {count!r}.")
    return int(count)

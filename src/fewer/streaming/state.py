"""All that a forecaster has learned, and what one more row does to it."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from fewer.streaming import dictionary
from fewer.streaming.changes import KEPT, Change
from fewer.streaming.experts import Experts
from fewer.streaming.history import History
from fewer.streaming.quantiles import Quantiles
from fewer.streaming.ranges import RecentRange
from fewer.streaming.season import Season
from fewer.terms import Term

RANGE_ROWS = 1000  # long enough to hold a series' rare peaks, and short enough to forget a fault
STALL = 8  # times the usual wait for a change; by chance, one wait in 3,000 is as long
WAIT_CHANGES = 32  # that the usual wait spans, which gives it to about a tenth


@dataclass
class StreamState:
    """A forecast waits for the row that it is about, at that row's number modulo the horizon."""

    target: str
    period: int | None
    horizon: int
    history: History
    experts: Experts
    season: Season
    quantiles: Quantiles
    target_range: RecentRange
    input_ranges: dict[str, RecentRange]
    pending_terms: np.ndarray  # room for the target, then the terms' values
    pending_experts: np.ndarray  # each expert's forecast, then the followed one
    pending_forecasts: np.ndarray  # the one that was given, then the two naive ones
    in_use: list[list[int]]  # the columns behind each position's latest forecast
    changes: deque[Change] = field(default_factory=lambda: deque(maxlen=KEPT))
    rows: int = 0
    spikes: int = 0
    still: int = 0  # rows since any reading changed
    usual_wait: float = 8.0  # rows between changes; it starts high, so no stall is seen early
    scored: int = 0
    squares: list[float] = field(default_factory=lambda: [0.0] * 3)  # of the forecasts' errors

    @staticmethod
    def start(target: str, period: int | None, horizon: int) -> StreamState:
        y, terms = Term.of(target), dictionary.target_terms(target, period, horizon)
        naive = [y, y.lag(dictionary.lag_in_period(period, horizon))] if period else [y]
        experts = Experts.start(
            period, [1 + terms.index(term) for term in naive], [*map(dictionary.is_linear, terms)]
        )
        return StreamState(
            target,
            period,
            horizon,
            History(terms, [y, dictionary.usual(target)], np.empty((0, 2))),
            experts,
            Season.start(period or 1),
            Quantiles.start(horizon),
            target_range=_new_range(period, horizon),
            input_ranges={},
            pending_terms=np.full((horizon, 1 + len(terms)), np.nan),
            pending_experts=np.full((horizon, 1 + len(experts.settings)), np.nan),
            pending_forecasts=np.full((horizon, 3), np.nan),
            in_use=[[] for _ in experts.scales],
        )

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.history.terms

    def advance(self, value: float, inputs: dict[str, float]) -> None:
        """Take in a row: the target's reading or NaN, and the inputs that have one."""
        moved = self._read_inputs(inputs) if inputs else False
        error = math.nan
        if not math.isnan(value):
            self.still += 1
            if moved or value != self.target_range.last:
                self.usual_wait += (self.still - self.usual_wait) / WAIT_CHANGES
                self.still = 0
            if not self._is_stalled():  # a spike counts, since it overflows a reservation too
                error = value - self.pending_forecasts.item(self.rows % self.horizon, 0)
            value = self._learn(value)
        if self.target_range.changes:
            self._look_ahead(value)
            self.issue_margins(self.rows + self.horizon, error)
        self.rows += 1

    def forecast(self) -> float:
        return self.pending_forecasts.item((self.rows - 1) % self.horizon, 0)

    def quantile(self, level: float) -> float:
        margin = self.quantiles.margin((self.rows - 1) % self.horizon, level)
        return self.target_range.keep_sign(self.forecast() + margin)

    def equation(self, time: int) -> tuple[list[Term], np.ndarray, float]:
        """The terms, weights and intercept that would forecast row `time`."""
        peak = self._position(time) == self.season.peak
        unused = np.empty_like(self.pending_experts[0])
        model, _ = self.experts.forecast(time, peak, self.pending_terms[0], (0.0, 0.0), unused)
        columns, weights, intercept = self.experts.equation(0 if self._is_stalled() else model)
        return [self.terms[column - 1] for column in columns], weights, intercept

    def issue_margins(self, time: int, error: float = math.nan) -> None:
        """Set the quantiles' margins for row `time`, after the latest forecast's `error`."""
        recent, usual_error = self.target_range, self.experts.usual_error(time)
        width = recent.high - recent.low
        if self.scored < len(self.in_use):  # some positions have had no error yet
            usual_error = usual_error or width
        self.quantiles.advance(time % self.horizon, error, usual_error, width)

    def _read_inputs(self, inputs: dict[str, float]) -> bool:
        """Take in the inputs' readings, and say whether any has changed."""
        ranges, moved = self.input_ranges, False
        if not inputs.keys() <= ranges.keys():
            self._add_inputs({name: inputs[name] for name in sorted(inputs.keys() - ranges)})
        for name, value in inputs.items():
            recent = ranges[name]
            moved |= value != recent.last
            self.spikes += not recent.believes(value)
        return moved

    def _add_inputs(self, first: dict[str, float]) -> None:
        dictionary.check_input_count(len(self.input_ranges) + len(first))
        terms = dictionary.input_terms(self.target, list(self.input_ranges), list(first))
        self.history = self.history.widened(terms, {Term.of(name): first[name] for name in first})
        self.experts.widen([*map(dictionary.is_linear, terms)])
        room = [(0, 0), (0, len(terms))]
        self.pending_terms = np.pad(self.pending_terms, room, constant_values=np.nan)
        self.input_ranges |= {name: _new_range(self.period, self.horizon) for name in first}

    def _learn(self, value: float) -> float:
        """Learn from the target's reading. Returns it, or NaN if it was a spike."""
        slot, position = self.rows % self.horizon, self._position(self.rows)
        given = self.pending_forecasts[slot].tolist()
        if due := not math.isnan(given[0]):
            self.squares = [s + (value - g) ** 2 for s, g in zip(self.squares, given, strict=True)]
            self.scored += 1
        if not self.target_range.believes(value):
            self.spikes += 1
            return math.nan
        if self._is_stalled():
            return value
        if due:
            row, peak = self.pending_terms[slot], position == self.season.peak
            row[0] = value
            self.experts.learn(self.rows, peak, self.horizon, row, self.pending_experts[slot])
        if self.period:
            self.season.learn(position, value, self.target_range)
            if position == 0:
                self.season.follow_level()
                if len(self.in_use) > 1:
                    self.season.find_peak()
        return value

    def _look_ahead(self, value: float) -> None:
        slot, time, recent = self.rows % self.horizon, self.rows + self.horizon, self.target_range
        if math.isnan(value):  # its forecast stands in, which keeps a cycle or a trend going
            given = self.pending_forecasts.item(slot, 0)
            value = recent.last if math.isnan(given) else given
        row, forecasts = self.pending_terms[slot], self.pending_experts[slot]
        position = self._position(time)
        usual, latest = self.season.at(position, recent)
        inputs = [each.last for each in self.input_ranges.values()]
        self.history.advance([value, usual, *inputs], row[1:])
        peak = position == self.season.peak
        model, size = self.experts.forecast(time, peak, row, recent.limits(), forecasts)
        given = recent.last if self._is_stalled() else recent.keep_sign(forecasts.item(-1))
        self.pending_forecasts[slot] = given, recent.last, latest
        self._note_changes(time % len(self.in_use), self.experts.columns(model, size))

    def _note_changes(self, position: int, columns: list[int]) -> None:
        before, self.in_use[position] = self.in_use[position], columns
        if columns != before:
            self.changes.extend(
                Change(self.rows + 1, position, self.terms[column - 1], column in columns)
                for column in sorted(set(before) ^ set(columns))
            )

    def _position(self, time: int) -> int:
        return time % (self.period or 1)

    def _is_stalled(self) -> bool:
        return self.still > 0 and self.still > max(STALL * self.usual_wait, self.period or 0)


def _new_range(period: int | None, horizon: int) -> RecentRange:
    # A quarter of the range then covers what a trend adds over two horizons.
    return RecentRange(max(RANGE_ROWS, period or 0, 8 * horizon))

"""Channels: the gap-free numbers that models see, one per numeric column or category, and two
per angle."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewer.data.angles import Circle, Wave
from fewer.data.columns import Columns, label_text
from fewer.data.spikes import find_spikes, spike_note
from fewer.errors import InputError
from fewer.jit import frozen, kernel
from fewer.storage import Content
from fewer.terms import Term

Key = tuple[str, str | Wave | None]  # a column, and which of its categories or waves is meant
MOST_CATEGORIES = 50
MARGIN = 1.0  # how many training ranges a reading may lie outside it before it is clipped
_SUSPECT = 8.0  # standard deviations out, from where a column is searched for spikes


@dataclass(frozen=True)
class Channel:
    """A column, or one category of it, with its training mean, SD and range."""

    column: str
    category: str | None
    mean: float
    sd: float
    low: float
    high: float
    differenced: bool = False  # whether it is the column's change since the last row
    wave: Wave | None = None

    @property
    def key(self) -> Key:
        return self.column, self.wave or self.category

    @cached_property
    def term(self) -> Term:
        if self.wave:
            return Term.wave_of(self.column, *self.wave)
        if self.differenced:
            return Term.change_of(self.column)
        return Term.of(self.column, self.category)

    @property
    def far(self) -> bool:
        """Whether zero lies so far from the readings that it is a poor origin for terms."""
        return abs(self.mean) > 30 * self.sd

    @property
    def level(self) -> float:
        """The mean, if it would cost a formula or a float its digits; else 0."""
        return self.mean if self.far and self.category is None else 0.0

    @cached_property
    def base(self) -> Term:
        return self.term.scaled(self.level)

    @property
    def limits(self) -> tuple[float, float]:
        """Readings are clipped to these, so a trend carries on but a spike doesn't."""
        margin = MARGIN * (self.high - self.low)
        return self.low - margin, self.high + margin

    def to_data(self) -> Content:
        return {
            "column": self.column,
            "category": self.category,
            "mean": self.mean,
            "sd": self.sd,
            "low": self.low,
            "high": self.high,
            "differenced": self.differenced,
            "wave": self.wave and {"period": self.wave.period, "sine": self.wave.sine},
        }

    @staticmethod
    def from_data(data: Content) -> "Channel":
        mean, sd, low, high = (float(data[key]) for key in ("mean", "sd", "low", "high"))
        wave = (own := data["wave"]) and Wave(float(own["period"]), bool(own["sine"]))
        column, category = data["column"], data["category"]
        return Channel(column, category, mean, sd, low, high, data["differenced"], wave)


def expand(columns: Columns, keys: Sequence[Key]) -> np.ndarray:
    """A column for each key, with NaN where there is no reading."""
    position = {name: i for i, name in enumerate(columns.names)}
    if not columns.labels and list(keys) == [(name, None) for name in columns.names]:
        return columns.numbers
    values = np.take(columns.numbers, np.array([position[name] for name, _ in keys], int), axis=1)
    for name in dict.fromkeys(name for name, _ in keys):
        own = [i for i, key in enumerate(keys) if key[0] == name]
        categories = [category for i in own if isinstance(category := keys[i][1], str)]
        if categories:
            values[:, own] = _indicators(name, values[:, own[0]], columns.labels, categories)
        elif columns.labels.get(name):
            raise InputError(
                f"The column {name!r} held numbers in training, "
                f"but here it holds text such as {columns.labels[name][0]!r}."
            )
    for i, (_, wave) in enumerate(keys):
        if isinstance(wave, Wave):  # an infinity stays, to be refused by its name
            np.copyto(values[:, i], wave.of(values[:, i]), where=np.isfinite(values[:, i]))
    return values


def _indicators(
    name: str, numbers: np.ndarray, labels: dict[str, list[str]], categories: list[str]
) -> np.ndarray:
    present = ~np.isnan(numbers)
    distinct, which = np.unique(numbers[present], return_inverse=True)
    found = [labels[name][int(v)] if name in labels else label_text(v) for v in distinct]
    if unseen := [label for label in found if label not in categories]:
        warn_of_unseen(name, unseen)
    table = np.array([[f == c for c in categories] for f in found], float)
    table = table.reshape(len(found), len(categories))
    table[~table.any(axis=1)] = np.nan
    indicators = np.full((len(numbers), len(categories)), np.nan)
    indicators[present] = table[which]
    return indicators


def warn_of_unseen(column: str, categories: list[str]) -> None:
    logging.getLogger("fewer").warning(
        f"The column {column!r} has categories that training never saw, "
        f"treated as no reading: {', '.join(map(repr, categories[:5]))}."
    )


def refuse_infinity(values: np.ndarray, names: Sequence[str]) -> None:
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"The column {names[column]!r} holds an infinity in row {row} (counting from 0). "
            "Mend it, or leave it empty (NaN) for no reading."
        )


def learn_channels(
    columns: Columns,
    starts: np.ndarray | None,
    spikes: Callable[[np.ndarray, np.ndarray], dict[int, np.ndarray]] = find_spikes,
    source: np.ndarray | None = None,
    repair: bool = True,
    angles: Mapping[str, float] | None = None,
) -> tuple[list[Channel], np.ndarray, list[str]]:
    """The training columns' channels, their values, and a note on each column with spikes.

    An empty channel has a NaN mean. `source` is each row's place in the user's table.
    """
    for name, labels in columns.labels.items():
        if len(labels) > MOST_CATEGORIES:
            raise InputError(
                f"The column {name!r} holds {len(labels)} different texts, such as {labels[0]!r}; "
                f"a category may have {MOST_CATEGORIES}. Convert it to numbers, or drop it."
            )
    keys: list[Key] = []
    for name in columns.names:
        kinds: Sequence[str | Wave | None] | None = (
            Circle(angles[name]).waves if angles and name in angles else columns.labels.get(name)
        )
        keys += [(name, kind) for kind in kinds or [None]]
    raw = expand(columns, keys)
    counts, facts = _describe(frozen(raw))
    if np.isinf(facts[:, counts > 0]).any():
        refuse_infinity(raw, [name for name, _ in keys])
    mean, sd, low, high = facts
    suspects = np.flatnonzero((np.maximum(high - mean, mean - low) > _SUSPECT * sd) & repair)
    suspects, notes = suspects[[not isinstance(keys[i][1], Wave) for i in suspects]], []
    for i, rows in spikes(raw, suspects).items():
        facts[:, i] = _describe(frozen(np.delete(raw[:, i], rows)[:, None]))[1][:, 0]
        notes.append(spike_note(keys[i][0], rows if source is None else source[rows], raw[rows, i]))
    for i in np.flatnonzero((counts > 0) & ~np.isfinite(sd))[:1]:
        raise InputError(f"The column {keys[i][0]!r} holds numbers too large to square.")
    channels = [
        Channel(name, None, mean, sd, low, high, wave=kind)
        if isinstance(kind, Wave)
        else Channel(name, kind, mean, sd, low, high)
        for (name, kind), (mean, sd, low, high) in zip(keys, facts.T.tolist(), strict=True)
    ]
    whole = not notes and (counts == len(raw)).all()
    return channels, raw if whole else fill(raw, channels, starts), notes


def seen_on(
    channels: Sequence[Channel], values: np.ndarray, rows: np.ndarray
) -> tuple[list[Channel], np.ndarray]:
    """The channels as if training had seen only `rows` of their values, and all values clipped."""
    facts = _describe(frozen(values[rows]))[1].T.tolist()
    seen = [
        replace(channel, mean=mean, sd=sd if high > low else channel.sd, low=low, high=high)
        for channel, (mean, sd, low, high) in zip(channels, facts, strict=True)
    ]
    return seen, values.clip(*np.array([channel.limits for channel in seen]).T)


def last_known(raw: np.ndarray, starts: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Each column's last reading in its recording, however far out; `before` until the first."""
    values, unlimited = np.empty(raw.shape), np.full(raw.shape[1], np.inf)
    _fill(frozen(raw), np.array([before, -unlimited, unlimited]), starts.copy(), values)
    return values


def differences(raw: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """How far each column's last reading moved on each row: 0 in a gap, and at the first.

    >>> differences(np.array([[np.nan], [5], [np.nan], [8]]), np.arange(4) == 0).ravel()
    array([0., 0., 0., 3.])
    """
    held = last_known(raw, starts, np.full(raw.shape[1], np.nan))
    moved = np.diff(held, axis=0, prepend=np.nan)
    return np.where(starts[:, None] | np.isnan(moved), 0, moved)


def fill(raw: np.ndarray, channels: Sequence[Channel], starts: np.ndarray | None) -> np.ndarray:
    """Clip readings, and hold the last through a gap. Without `starts`, a gap gets the mean."""
    if starts is not None and (moving := [i for i, c in enumerate(channels) if c.differenced]):
        raw = raw.copy()
        raw[:, moving] = differences(raw[:, moving], starts)
    facts = np.array([(c.mean, *c.limits) for c in channels]).reshape(-1, 3).T.copy()
    values = np.empty(raw.shape)
    _fill(frozen(raw), facts, np.ones(len(raw), bool) if starts is None else starts.copy(), values)
    return values


@kernel
def _describe(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's count of readings, and its mean, SD, least and greatest."""
    width = raw.shape[1]
    counts, facts = np.empty(width), np.empty((4, width))
    mean, sd, low, high = facts[0], facts[1], facts[2], facts[3]
    for i in range(width):
        counts[i], mean[i], sd[i], low[i], high[i] = 0.0, 0.0, 0.0, np.inf, -np.inf
    for t in range(len(raw)):
        for i in range(width):
            value = raw[t, i]
            counts[i] += 1.0 if value == value else 0.0
            mean[i] += value if value == value else 0.0
            low[i] = value if value < low[i] else low[i]
            high[i] = value if value > high[i] else high[i]
    for i in range(width):
        mean[i] /= counts[i]
    for t in range(len(raw)):
        for i in range(width):
            offset = raw[t, i] - mean[i]
            sd[i] += offset * offset if offset == offset else 0.0
    for i in range(width):
        sd[i] = np.sqrt(sd[i] / counts[i])
    return counts, facts


@kernel
def _fill(raw: np.ndarray, facts: np.ndarray, starts: np.ndarray, values: np.ndarray) -> None:
    mean, low, high = facts[0], facts[1], facts[2]
    for t in range(len(raw)):
        held = mean if starts[t] else values[t - 1]
        for i in range(raw.shape[1]):
            value = raw[t, i]
            values[t, i] = min(max(value, low[i]), high[i]) if value == value else held[i]

"""The training data as plain arrays, validated once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from fewer.data.arrange import Timing
from fewer.data.calendar import CALENDAR
from fewer.data.channels import Channel, fill, seen_on
from fewer.data.clock import Clock
from fewer.data.labels import aligned, same_rows
from fewer.data.periods import unread
from fewer.data.sources import Source, present_sources
from fewer.data.summaries import recent_motion, recording_so_far, summarised
from fewer.data.task import Task
from fewer.jit import as_argument, frozen, kernel
from fewer.terms import Program, Term

Subset = frozenset[int]  # positions in `Dataset.inputs`


@dataclass(frozen=True)
class Input:
    """Columns that are kept or dropped together; usually one. `channels` are those that vary."""

    name: str
    columns: tuple[str, ...]
    channels: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in time order, one recording after another."""

    values: np.ndarray  # a column per channel, in the user's units, without gaps
    channels: list[Channel]
    inputs: list[Input]
    targets: np.ndarray  # already shifted by the horizon; NaN where there is no label
    task: Task
    starts: np.ndarray  # true on each recording's first row
    clock: Clock  # each row's time, and its position in the user's table
    columns: list[str]  # the user's columns, then any targets whose past is an input
    features: int  # how many of those were in X
    named: bool  # whether X gave the names
    flat: bool  # whether y had one dimension
    unusable: dict[str, str]  # columns that carry nothing, each with the reason
    tabular: bool
    timing: Timing
    notes: list[str]  # on what was set aside, moved or left out
    missing: np.ndarray | None = None  # where `values` had no reading; None if nowhere
    present: np.ndarray | None = None  # under a horizon, each target's last known value, or NaN
    offsets: np.ndarray | None = None  # of each recording's targets, where no input explains them
    origins: np.ndarray | None = None  # if recordings are spliced, each row's place on the clock
    repair: bool = True  # whether labels and readings may be set aside or changed
    given: np.ndarray | None = None  # if labels were left out, `targets` with them
    dead_values: dict[str, float] = field(default_factory=dict)  # that a column reads while dead
    outages: dict[str, np.ndarray] = field(default_factory=dict)  # the rows on which it was dead
    periods: dict[str, int] = field(default_factory=dict)  # rows between a column's readings
    local: np.ndarray | None = None  # each row's time as a wall clock showed it, if that is known

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labelled(self) -> np.ndarray:
        """Which rows have a label for some target."""
        return np.asarray(self.known.any(axis=1))

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.targets)

    @cached_property
    def label_groups(self) -> list[list[int]]:
        return same_rows(self.known)

    @cached_property
    def recordings(self) -> np.ndarray:
        """Each row's, counted from 0."""
        return np.cumsum(self.starts) - 1

    @property
    def wholes(self) -> np.ndarray:
        """Each row's recording as it was made. In a sample, several stretches may share one."""
        if (resumes := self.clock.resumes) is None or self.origins is not None:
            return self.recordings
        return np.cumsum(self.starts & ~resumes) - 1

    @property
    def ends(self) -> np.ndarray:
        """True on each recording's last row."""
        return np.r_[self.starts[1:], True]

    @property
    def ages(self) -> np.ndarray:
        """How many rows of its recording come before each row."""
        return np.arange(len(self)) - np.flatnonzero(self.starts)[self.recordings]

    @property
    def step(self) -> float | None:
        """The seconds between rows."""
        return self.timing.step

    @property
    def everything(self) -> Subset:
        return frozenset(range(len(self.inputs)))

    @property
    def changing_inputs(self) -> Subset:
        """Those that hold a target which is forecast as a change."""
        return self.inputs_of(target.column for target in self.task.targets if target.change)

    @property
    def past_inputs(self) -> Subset:
        """Those that hold a target's own past, as they do under a horizon."""
        return self.inputs_of(self.target_names)

    @property
    def calendar_inputs(self) -> Subset:
        """Those that a clock gives. They cost nothing, and neither fail nor sleep."""
        return self.inputs_of(CALENDAR if self.timing.calendar else ())

    @property
    def is_sample(self) -> bool:
        """Whether these are stretches of longer data."""
        return self.clock.resumes is not None

    def inputs_of(self, columns: Iterable[str]) -> Subset:
        wanted = set(columns)
        return frozenset(i for i, each in enumerate(self.inputs) if wanted & {*each.columns})

    @property
    def target_names(self) -> list[str]:
        return self.task.names

    @property
    def horizon(self) -> int:
        return self.task.horizon

    @cached_property
    def aims(self) -> np.ndarray:
        """What models should predict: the targets, less any offsets that they can't know."""
        return self.targets if self.offsets is None else self.targets - self.offsets

    @cached_property
    def scores(self) -> np.ndarray:
        """The true scores, which models are fitted to."""
        return self.task.encode(self.aims, self.present)

    def present_at(self, rows: np.ndarray) -> np.ndarray | None:
        """What "no change" forecasts on these rows: before a target's first value, its mean."""
        if self.present is None:
            return None
        means = [target.mean for target in self.task.targets]
        return np.where(np.isnan(self.present[rows]), means, self.present[rows])

    def callers_rows(self, mask: np.ndarray, ahead: bool = False) -> np.ndarray:
        """Where some rows or, if `ahead`, their labels are in the user's table."""
        rows = np.flatnonzero(mask) + self.horizon * ahead
        sources = self.clock.source[rows]
        return sources[sources >= 0]

    def relabelled(self, targets: np.ndarray, *notes: str) -> "Dataset":
        targets = aligned(targets) if self.repair else targets
        task = self.task.relearned(targets, self.present)
        return replace(self, targets=targets, task=task, notes=[*self.notes, *notes])

    def for_targets(self, which: list[int]) -> "Dataset":
        present, offsets = (a if a is None else a[:, which] for a in (self.present, self.offsets))
        task, targets = self.task.of(which), self.targets[:, which]
        return replace(self, targets=targets, task=task, present=present, offsets=offsets)

    def only(self, subset: Subset, rows: np.ndarray | None = None) -> "Dataset":
        """With just these inputs, and as if their means and ranges came from `rows`."""
        own = self.channels_of(subset)
        channels, values = [self.channels[i] for i in own], np.take(self.values, own, axis=1)
        if rows is not None:
            channels, values = seen_on(channels, values, rows)
        inputs = [
            replace(each, channels=tuple(map(own.index, each.channels)))
            for each in map(self.inputs.__getitem__, sorted(subset))
        ]
        missing = self.missing if self.missing is None else self.missing[:, own]
        return replace(self, values=values, channels=channels, inputs=inputs, missing=missing)

    def asleep(self, periods: dict[str, int]) -> "Dataset":
        """As if these columns were read only on every so many rows of a recording, and held."""
        values, missing = self.values.copy(), self.gaps(range(len(self.channels))).copy()
        for i, channel in enumerate(self.channels):
            if (period := periods.get(channel.column, 1)) > 1:
                missing[:, i] = unread(missing[:, i].copy(), self.ages, period)
                raw = np.where(missing[:, i], np.nan, values[:, i])[:, None]
                values[:, [i]] = fill(raw, [channel], self.starts)
        return replace(self, values=values, missing=missing, periods=periods)

    @cached_property
    def position(self) -> dict[Term, int]:
        """Where each reading is in `values`."""
        return {channel.term: i for i, channel in enumerate(self.channels)}

    @cached_property
    def plain_values(self) -> np.ndarray:
        """What the linear model sees: the readings or, for whole recordings, their means so far."""
        if not self.task.pools:
            return self.values
        means = Program([channel.term.mean_so_far() for channel in self.channels])
        return np.ascontiguousarray(means.run(self.values, self.starts))

    def gaps(self, channels: int | Sequence[int]) -> np.ndarray:
        """Where a channel, or each of several, had no reading."""
        missing = (
            np.broadcast_to(False, self.values.shape) if self.missing is None else self.missing
        )
        return missing[:, channels]

    def channels_of(self, subset: Iterable[int]) -> list[int]:
        return sorted(channel for i in subset for channel in self.inputs[i].channels)

    def sources_of(self, subset: Iterable[int]) -> list[Source]:
        """The subset's channels as they are now and, for classes, what sums up their past."""
        channels = {i: self.channels[i] for i in self.channels_of(subset)}
        # A clock's past tells nothing more, and its slow filters would only show a cold start.
        clock = self.channels_of(self.calendar_inputs)
        plain = [
            replace(source, remembered=False) if source.position in clock else source
            for source in present_sources(channels, self.tabular)
        ]
        if self.task.continuous or self.tabular:
            return plain
        terms = recording_so_far if self.task.pools else recent_motion
        sums = [
            summarised(s, terms(s.channel), self.values[:, s.position], self.starts, self.labelled)
            for s in plain
            if s.position not in clock or self.task.pools
        ]
        return [*([] if self.task.pools else plain), *chain(*sums)]

    def columns_of(self, subset: Iterable[int]) -> list[str]:
        """The subset's column names, in the user's order."""
        names = {name for i in subset for name in self.inputs[i].columns}
        return [name for name in self.columns if name in names]

    def table(self, channels: Sequence[int], rows: np.ndarray) -> np.ndarray:
        return _gather(
            frozen(self.values), as_argument(rows, np.int64), np.array(channels, np.int64)
        )

    def standardised(self, channels: Sequence[int], rows: np.ndarray) -> np.ndarray:
        facts = np.array([(self.channels[c].mean, self.channels[c].sd) for c in channels])
        mean, sd = facts.reshape(-1, 2).T
        return (self.table(channels, rows) - mean) / sd


@kernel
def _gather(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    table = np.empty((len(rows), len(columns)))
    for t in range(len(rows)):
        for i in range(len(columns)):
            table[t, i] = values[rows[t], columns[i]]
    return table

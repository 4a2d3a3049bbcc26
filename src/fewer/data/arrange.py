"""From X, y and groups, as Python's users pass them, to rows on one clock."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewer.data.calendar import ANGLES, is_wall_clock, unpacked, with_calendar
from fewer.data.clock import Clock, make_clock
from fewer.data.columns import Columns, as_frame, is_time, to_columns
from fewer.data.counters import is_counter, on_set_aside, to_set_aside
from fewer.data.devices import find_device
from fewer.data.held import fresh_only, is_held
from fewer.data.ordering import (
    DAY,
    Kind,
    Ordered,
    in_given_order,
    in_time_order,
    is_absolute,
    mend_midnights,
    runs_one_way,
)
from fewer.data.pace import Pace
from fewer.data.pairing import by_index, is_flat, recording_keys, refuse_weights, stack_recordings
from fewer.data.repeats import without_echoes, without_overlaps
from fewer.data.times import (
    calendar_columns,
    calendar_time,
    tells_only_the_time,
    times_repeat,
    to_seconds,
    utc_offsets,
)
from fewer.errors import InputError, counted, listed, sentence, shown
from fewer.storage import Content

FROM_FILES = "fewer"  # the key in `DataFrame.attrs` under which `fewer.read` leaves its findings


@dataclass(frozen=True)
class Timing:
    """What a model keeps of how its training rows were arranged."""

    pace: Pace | None = None  # in seconds
    held: tuple[str, ...] = ()  # targets whose repeats are no labels
    device: str | None = None  # the column that told devices apart
    repair: bool = True  # whether repeated rows count once
    calendar: bool = False  # whether the time of day and the day of the week are inputs
    angles: dict[str, float] = field(default_factory=dict)  # periods that are known before training

    @property
    def step(self) -> float | None:
        """The seconds between rows."""
        return self.pace.row_step if self.pace else None

    def to_data(self) -> Content:
        return {
            "pace": self.pace.to_data() if self.pace else None,
            "held": list(self.held),
            "device": self.device,
            "repair": self.repair,
            "calendar": self.calendar,
            "angles": self.angles,
        }

    @classmethod
    def from_data(cls, data: Content) -> "Timing":
        pace = Pace.from_data(data["pace"]) if data["pace"] else None
        own = data["device"], data["repair"], data["calendar"], dict(data["angles"])
        return cls(pace, tuple(data["held"]), *own)


@dataclass(frozen=True, eq=False)
class Arranged:
    """Rows on one clock, one recording after another. `answers[clock.slot]` is the way back."""

    inputs: Columns  # every column of X, with NaN in gaps
    targets: Columns | None
    clock: Clock
    timing: Timing
    flat: bool = False  # whether y had no axis for targets
    set_aside: dict[str, str] = field(default_factory=dict)  # each a "time", "counter" or "device"
    notes: list[str] = field(default_factory=list)  # sentences
    local: np.ndarray | None = None  # each row's time as a wall clock showed it, in seconds
    groups: Any = None  # as the user gave them, but paired with the rows of X

    def with_calendar(self) -> "Arranged":
        timing = replace(self.timing, calendar=True, angles=self.timing.angles | ANGLES)
        return replace(self, inputs=with_calendar(self.inputs, self.local), timing=timing)


class _Times(NamedTuple):
    seconds: np.ndarray
    kind: Kind
    columns: list[Any]  # the labels of those that told it; none for the index
    inputs: Collection[Any] = ()  # those of them that are inputs too
    offsets: np.ndarray | float = 0.0  # from UTC to local time


@np.errstate(invalid="ignore", over="ignore")  # infinities and huge numbers are refused later
def arrange(
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    tabular: bool = False,
    classes: bool = False,
    keep: Collection[str] = (),
    repair: bool = True,
    like: Timing | None = None,
    only: list[str] | None = None,
    memory: int = 0,
) -> Arranged:
    """Arrange training data or, `like` it, new data, of which `only` some columns may matter.

    `classes` says that the targets' numbers are codes. Counters in `keep` stay inputs. In new
    data, a pause within the model's `memory` is a gap.
    """
    flat = y is not None and is_flat(y, X)
    X, y, groups = stack_recordings(X, y, groups)
    frame = as_frame(X)
    y, groups = by_index(X, y, "y"), by_index(X, groups, "groups")
    clocks = [] if frame is None else _time_columns(frame)
    inputs = to_columns(X if frame is None else _blanked(frame, clocks), "x", only)
    count = len(inputs.numbers)
    keys = recording_keys(groups, count)
    if keys is not None and like is None:
        refuse_weights(groups, keys, tabular)
    origin = origin_of(X)
    times = None
    if frame is not None and count and not tabular:
        times = _find_times(frame, clocks, calendar=not origin)
    set_aside = {inputs.names[i]: "time" for i in clocks} if only is None else {}
    targets = None if y is None else _as_targets(y)
    timing = like or (Timing.from_data(origin["timing"]) if origin else Timing(repair=repair))
    device, named = None, keys is not None
    if frame is None or times is None:
        ordered = in_given_order(keys, count)
    else:
        ordered, device = _in_order(frame, times, keys, like)
        told = {*times.columns} - {*keep, *times.inputs}
        set_aside |= {str(name): "time" for name in times.columns if name in told}
        set_aside |= {device: "device"} if device else {}
    columns = [*inputs.numbers.T]
    labels = [*targets.numbers.T] if targets and len(targets.numbers) == count else []
    absolute = times is not None and is_absolute(ordered.seconds, times.kind)
    # In new data, whose few columns may well agree, only the times can show an overlap.
    may_overlap = like is None or (absolute and not (named or device))
    if timing.repair and may_overlap and count and not origin:
        ordered = without_overlaps(ordered, columns, labels, absolute)
    if times is None:
        clock = Clock.of(ordered)
    else:
        trained = like.pace if like else None
        # Each recording may have a class of its own, so that even a short pause must end it.
        bridged = memory if like or classes else None
        if timing.repair:
            ordered = without_echoes(ordered, columns if like else columns + labels, trained)
        clock, pace = make_clock(ordered, trained, pauses=not named, bridged=bridged)
        timing = like or Timing(pace, device=device, repair=repair)
    inputs = replace(inputs, numbers=clock.readings(inputs.numbers))
    targets = targets and _on_clock(targets, y, times, clock)
    notes = list(clock.notes)
    if like is None:
        sensors = _numeric(inputs, without=set_aside)
        counters = [
            n for n, own in sensors.items() if is_counter(own, clock.starts, clock.seconds, tabular)
        ]
        set_aside |= to_set_aside(counters, len(inputs.names) - len(set_aside), keep)
        numbers = {} if targets is None or tabular or classes or not repair else _numeric(targets)
        readings = _numeric(inputs, without=set_aside).values()
        held = [
            n
            for n, own in numbers.items()
            if n in timing.held or is_held(own, readings, clock.starts)
        ]
        timing = replace(timing, held=tuple(held))
    if targets is not None and timing.held:
        targets = _without_repeats(targets, timing.held, clock.starts, notes)
    notes = [*origin.get("notes", []), *map(sentence, notes + on_set_aside(set_aside))]
    if times is None:
        clock = clock.timed(origin.get("times"))
    local = _local_times(frame, times, origin, clock)
    notes = [*dict.fromkeys(notes)]
    return Arranged(inputs, targets, clock, timing, flat, set_aside, notes, local, groups)


def _local_times(
    frame: pd.DataFrame | None, times: _Times | None, origin: dict[str, Any], clock: Clock
) -> np.ndarray | None:
    if times is not None and is_wall_clock(times.seconds, times.kind):
        return clock.readings(times.seconds + times.offsets)
    if frame is not None and origin.get("local"):
        return clock.readings(pd.Series(unpacked(origin["local"])).reindex(frame.index).to_numpy())
    return None


def origin_of(frame: object) -> dict[str, Any]:
    """What `fewer.read` found. It holds for runs of the table's rows, but not for every other."""
    if not isinstance(frame, pd.DataFrame) or not pd.api.types.is_integer_dtype(frame.index):
        return {}
    origin = frame.attrs.get(FROM_FILES, {})
    return origin if origin and np.sum(np.diff(frame.index) == 1) >= len(frame) // 2 else {}


def _time_columns(frame: pd.DataFrame) -> list[int]:
    kinds = enumerate(frame.dtypes)
    return [i for i, dtype in kinds if dtype.kind not in "fiub" and is_time(frame.iloc[:, i])]


def _blanked(frame: pd.DataFrame, columns: list[int]) -> pd.DataFrame:
    """Columns of times keep their place, so that the others keep theirs."""
    frame = frame.copy(deep=False)
    for i in columns:
        frame.isetitem(i, np.full(len(frame), np.nan))
    return frame


def _find_times(frame: pd.DataFrame, clocks: list[int], calendar: bool) -> _Times | None:
    """From the index, a column of dates, or columns such as year, month and day."""
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    for level in [level for level in levels if is_time(level)]:
        if np.isnan(seconds := to_seconds(level)).mean() < 0.5:
            return _Times(seconds, _kind(level), [], offsets=utc_offsets(level))
    columns = [frame.iloc[:, i] for i in clocks]
    every = [
        _Times(to_seconds(own), _kind(own), [own.name], offsets=utc_offsets(own)) for own in columns
    ]
    every = [own for own in every if np.isnan(own.seconds).mean() < 0.5]
    dates = [own for own in every if own.kind != "clock"]
    hours = [own for own in every if own.kind == "clock"]
    if (
        dates
        and hours
        and not (dates[0].seconds % DAY > 0).any()
        and times_repeat(dates[0].seconds)
    ):
        return _Times(
            dates[0].seconds + hours[0].seconds, "date", dates[0].columns + hours[0].columns
        )
    # One date for many rows, such as that of a calibration, is not the time; nor is any duration.
    likely = [own for own in dates if len(pd.unique(own.seconds)) > len(frame) / 50]
    likely += [own for own in hours if runs_one_way(own.seconds)]
    if not calendar or (likely and (likely[0].kind == "clock" or (likely[0].seconds % DAY).any())):
        return likely[0] if likely else None
    return _with_calendar(frame, likely[0] if likely else None)


def _kind(times: pd.Index | pd.Series) -> Kind:
    if times.dtype.kind == "m" or pd.api.types.infer_dtype(times).startswith("time"):
        return "clock"
    return "zoned" if getattr(times.dtype, "tz", None) else "date"


def _with_calendar(frame: pd.DataFrame, days: _Times | None) -> _Times | None:
    """Columns such as year, month, day and hour tell the time, or the part that `days` lack."""
    numeric = [n for n, t in frame.dtypes.items() if isinstance(n, str) and t.kind in "fiu"]
    holders = calendar_columns(numeric if frame.columns.is_unique else [])
    parts = {part: frame[name].to_numpy(float, na_value=np.nan) for part, name in holders.items()}
    if not (parts and (days or "year" in parts)):
        return days
    used, seconds = calendar_time(parts, days.seconds if days else None)
    columns = [*(days.columns if days else []), *map(holders.get, used)]
    inputs = [holders[part] for part in used if part not in tells_only_the_time(used)]
    return _Times(seconds, "date", columns, inputs) if used else days


def _in_order(
    frame: pd.DataFrame, times: _Times, keys: np.ndarray | None, like: Timing | None
) -> tuple[Ordered, str | None]:
    """Also the column that tells devices apart, if one does."""
    notes, device, named = [], None, keys is not None
    if timeless := np.count_nonzero(np.isnan(times.seconds)):
        notes.append(f"left {counted(timeless, 'row')} without a time next to the row above")
    seconds, mended = mend_midnights(pd.Series(times.seconds).ffill().bfill().to_numpy())
    if keys is None:
        device, keys = _devices(frame.drop(columns=times.columns), seconds, like)
    ordered = in_time_order(seconds, times.kind, keys)
    if keys is None and (np.diff(ordered.rows) < 0).any():
        notes.append(f"sorted the rows by {listed(map(str, times.columns)) or 'the index'}")
    if keys is not None and not named:
        notes.append(f"told {keys.max() + 1} devices apart by {shown(device or 'the index')}")
    return ordered._replace(notes=notes + mended + ordered.notes), device


def _devices(
    frame: pd.DataFrame, seconds: np.ndarray, like: Timing | None
) -> tuple[str | None, np.ndarray | None]:
    """The other levels of the index tell devices apart, or else one of the columns may."""
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    if len(levels) > 1 and (others := [level for level in levels if not is_time(level)]):
        keys = pd.factorize(pd.MultiIndex.from_arrays(others))[0]
        if keys.max() < len(keys) / 3:  # not a level that numbers the rows
            return None, keys
    name = like.device if like and like.device in frame.columns else None
    coarse = like is not None and like.pace is not None and like.pace.rows > 1
    if like is None or (name is None and not coarse and times_repeat(seconds)):
        own = {n: c for n, c in frame.items() if isinstance(n, str)}
        text = [n for n, column in own.items() if column.dtype.kind not in "fiub"]
        columns = {
            n: pd.factorize(c)[0] * 1.0 if n in text else c.to_numpy(float, na_value=np.nan)
            for n, c in own.items()
        }
        name = find_device(seconds, columns, text)
    return name, None if name is None else pd.factorize(frame[name], use_na_sentinel=False)[0]


def _as_targets(y: Any) -> Columns:
    if isinstance(y, str):
        raise InputError(f"y must be the targets' values, not a name. Pass table[{y!r}].")
    return to_columns(y, "y")


def _on_clock(targets: Columns, y: Any, times: _Times | None, clock: Clock) -> Columns:
    count = len(clock.slot)
    if len(targets.numbers) == count:
        return replace(targets, numbers=clock.labels(targets.numbers))
    index = y.index if isinstance(y, pd.DataFrame | pd.Series) else None
    if times is None or index is None or not is_time(index) or (np.diff(clock.seconds) < 0).any():
        raise InputError(f"X has {count} rows, but y has {len(targets.numbers)}.")
    # Lab values come at their own times.
    order = np.argsort(seconds := to_seconds(index), kind="stable")
    placed = [clock.labels_at(seconds[order], own[order]) for own in targets.numbers.T]
    if lost := np.count_nonzero(~np.isnan(targets.numbers)) - np.count_nonzero(~np.isnan(placed)):
        clock.notes.append(f"left out {counted(lost, 'label')} with no row of inputs to go on")
    return replace(targets, numbers=np.column_stack(placed))


def _numeric(table: Columns, without: Collection[str] = ()) -> dict[str, np.ndarray]:
    columns = zip(table.names, table.numbers.T, strict=True)
    return {name: own for name, own in columns if name not in table.labels and name not in without}


def _without_repeats(
    targets: Columns, held: Collection[str], starts: np.ndarray, notes: list[str]
) -> Columns:
    numbers = targets.numbers.copy()
    for k, name in enumerate(targets.names):
        if name in held or len(targets.names) == 1:  # a lone target may come under any name
            numbers[:, k], note = fresh_only(numbers[:, k], starts, name)
            notes.append(note)
    return replace(targets, numbers=numbers)

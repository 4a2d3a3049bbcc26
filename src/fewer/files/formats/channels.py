"""Makes tables of a file's channels, which come in groups and on clocks of their own."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from fewer.data.ordering import UNIX_TIME, runs_one_way
from fewer.errors import InputError, listed, shown
from fewer.files.cells import check_width, is_time_name
from fewer.files.formats.columnar import SECONDS, from_arrow
from fewer.files.formats.raw import RawTable
from fewer.files.names import fold, match
from fewer.files.request import Request

NO_SERIES = "not a series of real numbers or texts"
OBJECT = (
    "a table, timetable, datetime or other object that only MATLAB reads; export it with "
    "writetable or writetimetable, or save plain arrays"
)
_OWN_TIME = re.compile(r"t[_\d].*|.*_t|(?i:.*time.*)")  # as t_lab, beside the vectors of a faster t
_HINTED, _NAMED, _DATES, _GIVEN = 1, 2, 3, 4  # how surely a channel tells the time
_FINEST_STEP = np.timedelta64(10, "us")  # dates resolve 0.2 µs, which makes faster rows uneven


@dataclass(frozen=True, eq=False)
class Times:
    values: np.ndarray  # numbers, or datetime64
    name: str = SECONDS
    zone: str | None = None

    @cached_property
    def mark(self) -> tuple[np.dtype, int]:
        """Equal for equal times."""
        return self.values.dtype, hash(self.values.tobytes())


@dataclass(frozen=True, eq=False)
class Channel:
    group: str
    name: str
    values: np.ndarray
    times: Times | None = None
    invalid: np.ndarray | None = None
    zone: str | None = None  # of its values, if they are dates

    @property
    def full_name(self) -> str:
        return f"{self.group}.{self.name}" if self.group else self.name


@dataclass
class Found:
    """What a file holds."""

    channels: list[Channel] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    notes: list[str] = field(default_factory=list)

    def add(self, channel: Channel) -> None:
        if channel.values.ndim != 1 or channel.values.dtype.kind not in "biufMUO":
            self.left_out[NO_SERIES].append(channel.name)
        elif len(channel.values):
            self.channels.append(channel)


def dated(seconds: np.ndarray, start: np.datetime64, zone: str | None) -> Times:
    """A logger without a calendar starts in 1904 or 1970, and its times have no date."""
    if not (abs(seconds) < UNIX_TIME[1]).all():
        raise ValueError("some of its times are no times")
    if start < np.datetime64("1971"):
        return Times(seconds)
    if (seconds[:1] > UNIX_TIME[0]).any():  # they count from 1970 already
        start = np.datetime64(0, "s")
    return Times(start + np.round(seconds * 1e9).astype("m8[ns]"), "time", zone)


def as_tables(origin: str, found: Found, request: Request) -> list[RawTable]:
    """A table for each clock, or for each group if the groups are runs of the same channels."""
    check_width(origin, len(found.channels))
    channels = _on_their_clocks(found.channels, request)
    runs = _are_runs(channels, request)
    names = _names(channels, request, runs)
    clocks: dict[object, list[Channel]] = defaultdict(list)
    for c in channels:
        clocks[c.group if runs else "", len(c.values), c.times and c.times.mark].append(c)
    needed = {*match(request.needed, names.values()).values()}
    main = max(
        clocks.values(),
        key=lambda own: (sum(names[c] in needed for c in own), len(own) * len(own[0].values)),
        default=[],
    )
    kept = []
    for own in clocks.values():
        same_columns = {names[c] for c in own} == {names[c] for c in main}
        if same_columns or (own[0].times and main[0].times):
            kept.append(own)
        else:
            reason = f"without a time to join {shown(names[main[0]])} by"
            found.left_out[reason] += [names[channel] for channel in own]
    notes = [
        f"left out {listed(dict.fromkeys(own))} ({why})" for why, own in found.left_out.items()
    ]
    held = [names[channel] for own in kept for channel in own]
    lacking = [name for name in request.needed if not match([name], held)]
    for reason, left in found.left_out.items():
        inside = reason == OBJECT and lacking and lacking == request.needed  # as a table's columns
        for name in left[:1] if inside else match(lacking, left):
            raise InputError(f"{origin}: {shown(name)} can't be read, since it is {reason}.")
    if not kept:
        raise InputError("; ".join([f"{origin} holds no series of readings", *notes]) + ".")
    start = _start_if_fast([c.times.values for c, *_ in kept if c.times])
    tables = [_table(origin, own, names, start, len(kept) > 1) for own in kept]
    tables[0].notes += found.notes + (notes if request.training else [])
    return tables


def _start_if_fast(times: list[np.ndarray]) -> np.datetime64 | None:
    """The first date of a recording that is too fast for dates, and so counts from there."""
    dates = [own for own in times if own.dtype.kind == "M"]
    fast = any(
        len(own) > 1 and abs(own[-1] - own[0]) / (len(own) - 1) < _FINEST_STEP for own in dates
    )
    return min(own[0] for own in dates) if fast else None


def _on_their_clocks(channels: list[Channel], request: Request) -> list[Channel]:
    """A channel of times serves those of its length: in its group, and then those without any."""
    several = bool(request.found.leaders) or len({len(c.values) for c in channels}) > 1
    ranks = {c: rank for c in channels if (rank := _rank_as_time(c, request, several))}
    tellers = {(c.group, len(c.values)): c for c in sorted(ranks, key=lambda c: -ranks[c])[::-1]}
    own_times = {
        key: Times(c.values, c.name if ranks[c] in (_NAMED, _GIVEN) else "time", c.zone)
        for key, c in tellers.items()
    }
    timed = [
        (c, own_times.get((c.group, len(c.values)), c.times))
        for c in channels
        if tellers.get((c.group, len(c.values))) is not c
    ]
    by_length: dict[int, dict[object, Times]] = defaultdict(dict)
    for times in [*own_times.values(), *(times for _, times in timed if times)]:
        by_length[len(times.values)][times.mark] = times
    sole = {
        length: times
        for length, own in by_length.items()
        for times in own.values()
        if len(own) == 1
    }
    return [replace(c, times=times or sole.get(len(c.values))) for c, times in timed]


def _rank_as_time(channel: Channel, request: Request, several: bool) -> int:
    name, values = channel.name, channel.values
    if match([request.given.time or ""], [name, channel.full_name]):
        return _GIVEN
    if match([*request.targets, *request.options.ignore], [name, channel.full_name]):
        return 0
    if values.dtype.kind not in "iuf":
        return _DATES if values.dtype.kind == "M" else 0
    if name == request.time or is_time_name(name):
        return _NAMED if runs_one_way(values.astype(float)) else 0
    hinted = several and not channel.times and _OWN_TIME.fullmatch(name)
    return _HINTED if hinted and (values[1:] > values[:-1]).all() else 0


def _are_runs(channels: list[Channel], request: Request) -> bool:
    """Groups of the same channels are either runs of one machine, or several side by side."""
    groups: dict[str, list[Channel]] = defaultdict(list)
    for channel in channels:
        groups[channel.group].append(channel)
    largest = max(groups.values(), key=lambda own: len(own) * len(own[0].values), default=[])
    names = {channel.name for channel in largest}
    alike = [own for own in groups.values() if {c.name for c in own} == names]
    if len(alike) < 2 or any(c.times for c in channels if groups[c.group] not in alike):
        return False
    if match(request.needed, [channel.full_name for channel in channels if channel.group]):
        return False
    periods = sorted(tuple(c.times.values[[0, -1]]) for c, *_ in alike if c.times)
    follow = bool(periods) and all(one[1] < other[0] for one, other in pairwise(periods))
    return follow or bool(match(request.needed, names))


def _names(channels: list[Channel], request: Request, runs: bool) -> dict[Channel, str]:
    """A model's name for a channel holds in a new file too, where it may clash with none."""
    counts = Counter([] if runs else [c.name for c in channels])
    counts.update({c.times.name for c in channels if c.times})
    asked = {*map(fold, request.named)}
    return {
        c: c.full_name if counts[c.name] > 1 or fold(c.full_name) in asked else c.name
        for c in channels
    }


def _table(
    origin: str,
    own: list[Channel],
    names: dict[Channel, str],
    start: np.datetime64 | None,
    several: bool,
) -> RawTable:
    columns = [(names[c], _cells(c.values, c.invalid, c.zone)) for c in own]
    if times := own[0].times:
        if start is not None and times.values.dtype.kind == "M":
            times = Times((times.values - start) / np.timedelta64(1, "s"))
        columns.insert(0, (times.name, _cells(times.values, None, times.zone)))
    place = f"{origin}, group {shown(own[0].group)}" if several and own[0].group else origin
    return from_arrow(
        place, pa.table([cells for _, cells in columns], [name for name, _ in columns])
    )


def _cells(values: np.ndarray, invalid: np.ndarray | None, zone: str | None) -> pa.Array:
    kind = values.dtype.kind
    values = values.astype("u1" if kind == "b" else values.dtype.newbyteorder("="), copy=False)
    cells = pa.array(values, mask=invalid, from_pandas=True)
    return cells.cast(pa.timestamp("ns", zone)) if kind == "M" else cells

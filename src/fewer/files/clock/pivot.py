"""Long logs, in which each row is one reading of one sensor."""

from dataclasses import replace

import numpy as np

from fewer.data.ordering import Ordered, clock_changes, is_newest_first, rows_by_key
from fewer.errors import InputError, shown
from fewer.files.clock.grid import grid_step, local_shift, make_grid, time_stamps
from fewer.files.names import match
from fewer.files.request import Request
from fewer.files.schema.log import Log, end_at_pauses, read_keys, tell_devices_apart
from fewer.files.schema.numbers import read_column
from fewer.files.schema.roles import Roles
from fewer.files.schema.timing import Time


def read_long(log: Log, roles: Roles, request: Request) -> None:
    """Make a column for each sensor, and a row for each step."""
    raw, time = log.raw, log.time
    if time is None:
        raise InputError(f"{raw.origin}: --long needs the time of each reading. Pass --time COL.")
    sensors = read_keys(raw, roles.long[0], chosen=True, what="sensor")
    tell_devices_apart(log, roles, request, sensors.codes)
    log.set_aside |= {raw.names[i]: "not pivoted" for i in roles.free if raw.names[i]}
    keys = log.keys.codes if log.keys else None
    step, offsets = grid_step(raw.origin, time, request), log.offsets
    shifts = _shifts(time, sensors.codes, keys) + local_shift(offsets, step)
    pauses, width = end_at_pauses([log]), len(sensors.names)
    grid = make_grid(
        raw.origin, time.seconds + shifts, keys, step, request, pauses=pauses, width=width
    )
    heard = dict(zip(sensors.names, rows_by_key(sensors.codes, len(raw)), strict=True))
    wanted = _wanted(log, sensors.names, roles, request)
    sources = {name: (heard[own], roles.long[1]) for name, own in wanted.items()}
    sources |= {name: (np.arange(len(raw)), i) for name, i in roles.needed.items()}
    for name, (rows, column) in sources.items():
        log.add(name, read_column(raw.select([column]).take(rows), 0, name, request))
        if name not in log.texts:
            log.readings[name] = log.columns[name], rows
        log.columns[name] = grid.means(name, rows, log.columns[name], name in log.texts, request)
    log.pivoted = Ordered(np.arange(len(grid.starts)), grid.starts, grid.seconds, [])
    begins = grid.seconds - shifts[grid.source]
    if log.keys:
        log.keys = replace(log.keys, codes=log.keys.codes[grid.source])
        log.stamps[log.keys.column] = log.keys.stamps()
    log.stamps[log.time_names[-1]] = time_stamps(begins, time, offsets[grid.source])
    # To a join, a row is as late as its last reading.
    np.maximum.at(ends := begins.copy(), grid.slot, time.seconds)
    log.time = time._replace(seconds=ends, offsets=offsets[grid.source])


def _wanted(log: Log, sensors: list[str], roles: Roles, request: Request) -> dict[str, str]:
    """The sensors to read, under the names that they are asked for by."""
    ignore = request.options.ignore
    found = match(
        [*(name for name in request.needed if name not in roles.needed), *ignore], sensors
    )
    wanted = {name: own for name, own in found.items() if name not in ignore}
    log.ignored |= found.keys() - wanted.keys()
    log.set_aside |= {found[name]: "ignored" for name in found if name not in wanted}
    others = sorted({*sensors} - {*found.values()}) if request.training else []
    for name in [name for name in others if name in roles.needed][:1]:
        raise InputError(f"{log.origin}: {shown(name)} is both a column and a sensor. Rename one.")
    return {name: name for name in others} | wanted


def _shifts(time: Time, sensors: np.ndarray, keys: np.ndarray | None) -> np.ndarray:
    shifts = np.zeros(len(sensors))
    for rows in rows_by_key(keys, len(sensors)):
        # In a log of one sensor after another, the time goes back for another reason.
        if np.count_nonzero(np.diff(sensors[rows])) >= len(np.unique(sensors[rows])):
            rows = rows[::-1] if is_newest_first(time.seconds[rows]) else rows
            shifts[rows] = clock_changes(time.seconds[rows], time.kind)
    return shifts

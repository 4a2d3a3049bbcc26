"""Long logs, in which each row is one reading of one sensor."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fewer.data.ordering import Ordered, clock_changes, is_newest_first, rows_by_key
from fewer.errors import InputError, shown
from fewer.files.cells import SWITCH
from fewer.files.clock.grid import gather, grid_step, make_grid, time_stamps
from fewer.files.formats.raw import RawTable
from fewer.files.names import match
from fewer.files.request import Request
from fewer.files.schema.log import Log, Places, read_column, read_keys, tell_devices_apart
from fewer.files.schema.timing import Time


def read_long(log: Log, places: Places, request: Request) -> None:
    """Make a column for each sensor, and a row for each step."""
    raw, time = log.raw, log.time
    if time is None:
        raise InputError(f"{raw.origin}: --long needs the time of each reading. Pass --time COL.")
    sensors = read_keys(raw, places.long[0], chosen=True, what="sensor")
    tell_devices_apart(log, places, request, sensors.codes)
    log.set_aside |= {raw.names[i]: "not pivoted" for i in places.free if raw.names[i]}
    keys = log.keys.codes if log.keys else None
    shifts, step = _shifts(time, sensors.codes, keys), grid_step(raw.origin, time, request)
    pauses, width = not (log.keys and log.keys.chosen), len(sensors.names)
    grid = make_grid(
        raw.origin, time.seconds + shifts, keys, step, request, pauses=pauses, width=width
    )
    count, recording = len(grid.starts), np.cumsum(grid.starts)
    heard = dict(zip(sensors.names, rows_by_key(sensors.codes, len(raw)), strict=True))
    wanted = {
        name: heard[own] for name, own in _wanted(log, sensors.names, places, request).items()
    }
    sources = {name: (rows, places.long[1]) for name, rows in wanted.items()}
    sources |= {name: (np.arange(len(raw)), i) for name, i in places.needed.items()}
    for name, (rows, column) in sources.items():
        cells, switch = raw.select([column]).take(rows), False
        if name in wanted and name not in request.targets:
            cells, switch = _switched(cells)
        log.add(name, read_column(cells, 0, name, request))
        if name not in log.texts:
            log.readings[name] = log.columns[name], rows
        is_class = request.options.classes and name in request.targets
        codes = switch or is_class or name in log.texts
        late = np.argsort(time.seconds[rows], kind="stable") if codes else slice(None)
        values = gather(grid.slot[rows[late]], log.columns[name][late], count, codes)
        if codes and name not in request.targets:  # a state is logged only when it changes
            values = pd.Series(values).groupby(recording).ffill().to_numpy()
        log.columns[name] = values
    log.pivoted = Ordered(np.arange(count), grid.starts, grid.seconds, [])
    begins = grid.seconds - shifts[grid.source]
    if log.keys:
        log.keys = replace(log.keys, codes=log.keys.codes[grid.source])
        log.stamps[log.keys.column] = log.keys.stamps()
    log.stamps[log.time_names[-1]] = time_stamps(begins, time)
    # To a join, a row is as late as its last reading.
    np.maximum.at(ends := begins.copy(), grid.slot, time.seconds)
    log.time = time._replace(seconds=ends)


def _wanted(log: Log, sensors: list[str], places: Places, request: Request) -> dict[str, str]:
    """The sensors to read, under the names that they are asked for by."""
    ignore = request.options.ignore
    found = match(
        [*(name for name in request.needed if name not in places.needed), *ignore], sensors
    )
    wanted = {name: own for name, own in found.items() if name not in ignore}
    log.ignored |= found.keys() - wanted.keys()
    log.set_aside |= {found[name]: "ignored" for name in found if name not in wanted}
    others = sorted({*sensors} - {*found.values()}) if request.training else []
    for name in [name for name in others if name in places.needed][:1]:
        raise InputError(f"{log.origin}: {shown(name)} is both a column and a sensor. Rename one.")
    return {name: name for name in others} | wanted


def _switched(cells: RawTable) -> tuple[RawTable, bool]:
    """A sensor's cells with "on" and "off" as 1 and 0, and whether it has any."""
    if not any(str(cell).lower() in SWITCH for cell in cells.columns[0][:100].to_pylist()):
        return cells, False
    encoded = cells.text(0).dictionary_encode()
    states = [SWITCH.get(state.lower(), state) for state in encoded.dictionary.to_pylist()]
    return replace(cells, columns=[pc.take(states, encoded.indices)]), True


def _shifts(time: Time, sensors: np.ndarray, keys: np.ndarray | None) -> np.ndarray:
    shifts = np.zeros(len(sensors))
    for rows in rows_by_key(keys, len(sensors)):
        # In a log of one sensor after another, the time goes back for another reason.
        if np.count_nonzero(np.diff(sensors[rows])) >= len(np.unique(sensors[rows])):
            rows = rows[::-1] if is_newest_first(time.seconds[rows]) else rows
            shifts[rows] = clock_changes(time.seconds[rows], time.kind)
    return shifts

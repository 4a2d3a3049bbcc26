"""Reads several files into one table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from fewer.data.angles import on_recognised, refuse_unknown
from fewer.data.arrange import FROM_FILES, Timing
from fewer.data.calendar import packed
from fewer.data.clock import Clock
from fewer.data.counters import is_counter, on_set_aside, to_set_aside, wavers
from fewer.data.durations import Span
from fewer.data.held import fresh_only, is_held
from fewer.data.ordering import Kind, concatenated, joined
from fewer.data.pace import Pace
from fewer.errors import InputError, counted, shown
from fewer.files.clock.grid import grid_step
from fewer.files.clock.stacking import Merged, in_seconds, known_pace, stack, take_means
from fewer.files.formats.opening import open_file
from fewer.files.formats.paths import Paths, class_of, find_files
from fewer.files.gathering import check_placeholders, on_lines, read_logs, share_texts
from fewer.files.joins.joining import join
from fewer.files.joins.sessions import name_apart, run_side_by_side
from fewer.files.names import match
from fewer.files.request import Ambiguous, Reading, Request
from fewer.files.schema.log import Log, by_holders
from fewer.files.table import Table, make_frame

MOST_CATEGORIES = 50


def read(
    paths: Paths,
    targets: str | Sequence[str] = (),
    *,
    recording: str | None = None,
    time: str | None = None,
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    missing: str | float | Sequence[str | float] = (),
    columns: str | Sequence[str] | None = None,
    long: str | Sequence[str] | None = None,
    step: Span | None = None,
    tabular: bool = False,
    repair: bool = True,
    classes: bool = False,
    target_from: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    zone: str | None = None,
    angles: Mapping[str, float] | None = None,
) -> Table:
    """Read files or folders of CSV and its kin, JSON Lines, xlsx, Parquet, MATLAB, TDMS or MDF.

    The options are those of the command line. Files with the same columns follow one another,
    and files with other columns are joined by time. A damaged or ambiguous file raises
    `InputError`.
    """
    options = dict(locals())
    del options["paths"], options["targets"]
    return read_as(paths, Request.to_train(targets, **options))


def read_as(paths: Paths, asked: Request) -> Table:
    if asked.options.long and not asked.options.step:
        raise InputError("--long NAME:VALUE and --step go together. Pass both, as in --step 10min.")
    files, notes = find_files(paths)
    if _has_own_classes(files[0], asked):
        asked = replace(asked, remembered=replace(asked.remembered, target_from=None))
    request = _without_classes(asked)
    logs = read_logs(files, request)
    set_aside = {name: why for log in logs for name, why in log.set_aside.items()}
    notes += [note for log in logs for note in log.notes] + _on_devices(logs)
    if request.training:
        set_aside |= _set_devices_aside(logs, request)
        notes += name_apart(logs, request) if run_side_by_side(logs, request) else []
        set_aside |= _set_others_aside(logs, request)
    joins = run_side_by_side(logs, request)
    texts = share_texts(logs)
    codes = {*texts, *(request.targets if request.options.classes else ())}
    names = _all_names(logs) if request.training else request.needed
    check_placeholders(logs, [name for name in names if name not in codes], request)
    merged = join(logs, names, codes, request) if joins else stack(logs, names, codes, request)
    if request.training:
        _check_targets(merged, logs, request)
        request.found.classes = [name for name in request.targets if name in texts]
        request.found.held = [] if request.options.as_is else _find_held(merged, codes, request)
    held = () if request.options.as_is else request.found.held
    for name in [name for name in held if name in request.targets]:
        merged.columns[name], note = fresh_only(merged.columns[name], merged.clock.starts, name)
        merged.notes.append(note)
    if not joins and _needs_means(logs, request):
        merged = take_means(merged, logs, codes, request)
    inputs = [name for name in merged.columns if name not in request.targets]
    rows = len(merged.clock.starts)
    X = make_frame(
        merged.columns, inputs if request.inputs is None else request.inputs, texts, rows
    )
    if asked.targets != request.targets:
        _add_classes(merged, logs, texts, asked, joins)
    notes += merged.notes + (on_set_aside(set_aside) if request.training else [])
    notes += _settle_angles(names, request) if request.training else []
    timing = _timing(logs, request)
    table = Table(
        X,
        make_frame(merged.columns, asked.targets, texts, rows),
        Reading(request.options, request.found).to_data(),
        timing.step,
        merged.clock,
        merged.stamps,
        [] if joins else next((log.time_names for log in logs if log.time), []),
        list(dict.fromkeys(notes + on_lines(logs))),
        files,
        partial(_written_times, [] if joins or request.options.step else logs, merged.clock),
        merged.local,
    )
    # For new rows, a model takes the times from the table itself.
    local = merged.local if request.training and not request.in_blocks else None
    X.attrs[FROM_FILES] = {
        "timing": timing.to_data(),
        "notes": table.notes,
        "reading": table.reading,
        "times": merged.clock.outline(),
        "local": None if local is None else packed(local),
    }
    return table


def _settle_angles(names: list[str], request: Request) -> list[str]:
    """The given ones join those that the grid recognised, which get a note."""
    refuse_unknown([n for n, _ in request.options.angles if not match([n], names)], names)
    given = {name: own for name in names if (own := request.period_given(name)) is not None}
    found = {name: own for name, own in request.found.angles.items() if name not in given}
    request.found.angles |= given
    return [on_recognised(found)] if found else []


def _written_times(logs: list[Log], clock: Clock) -> tuple[np.ndarray, Kind]:
    times = [log.time for log in logs if log.time]
    if not times or len(times) < len(logs):
        return clock.seconds, "number"
    return joined([time.seconds for time in times])[clock.source], times[0].kind


def _has_own_classes(file: Path, request: Request) -> bool:
    """Whether a new file has a column for the classes that training took from names."""
    if not request.remembered.target_from or match(request.targets, request.options.ignore):
        return False
    tables = open_file(file, _without_classes(request)) if request.targets else []
    return any(match(request.targets, raw.names) for raw in tables)


def _without_classes(request: Request) -> Request:
    """The request for what the files hold, where their names give the target."""
    if not request.options.target_from:
        return request
    if len(request.targets) > 1:
        raise InputError("With --target-from, one --target may name the class, but not several.")
    return replace(request, targets=())


def _add_classes(
    merged: Merged, logs: list[Log], texts: dict[str, list[str]], request: Request, joined: bool
) -> None:
    (name,), source = request.targets, request.options.target_from or ""
    if match([name], merged.columns):
        raise InputError(
            f"The files have a column {shown(name)} already. Leave out --target-from to predict "
            "it, or name the class otherwise with --target and pass the column to --ignore."
        )
    classes = [class_of(log.path, source) for log in logs]
    if joined and (source == "file" or len({classes[i] for i in merged.log}) < len({*classes})):
        raise InputError(
            "These files are joined by time, so one row has no one file. Put each recording's "
            "files in a folder named for its class, and pass --target-from folder."
        )
    heard = np.any([~np.isnan(own) for own in merged.columns.values()] or [True], axis=0)
    merged.columns[name], texts[name] = np.where(heard, merged.log, np.nan), classes


def _all_names(logs: list[Log]) -> list[str]:
    names = list(dict.fromkeys(name for log in logs for name in log.columns))
    return sorted(names) if logs[0].pivoted else names


def _on_devices(logs: list[Log]) -> list[str]:
    found = [log.keys for log in logs if log.keys and not log.keys.chosen]
    devices = {name for keys in found for name in keys.names}
    if len(devices) < 2:
        return []
    return [f"told {counted(len(devices), 'device')} apart by {shown(found[0].column)}"]


def _set_devices_aside(logs: list[Log], request: Request) -> dict[str, str]:
    """What names the devices is no input."""
    found = match([request.found.device or ""], _all_names(logs)).values()
    names = [n for n in found if n not in request.targets and not match([n], request.given.keep)]
    for log, name in product(logs, names):
        log.drop(name)
    return dict.fromkeys(names, "device")


def _set_others_aside(logs: list[Log], request: Request) -> dict[str, str]:
    """Free text and counters are no inputs. A join would hide a counter, by holding its values."""
    set_aside, counters = {}, []
    inputs = [name for name in _all_names(logs) if name not in request.targets]
    for holders, names in by_holders(logs, inputs).items():
        for name in names:
            count = len({text for log in holders for text in log.texts.get(name, ())})
            if count > MOST_CATEGORIES or count == sum(map(len, holders)) > 1:
                set_aside[name] = f"text with {count:,} different values"
            elif not count and _is_counter(name, holders):
                counters.append(name)
    keep = match(request.given.keep, inputs).values()
    set_aside |= to_set_aside(counters, len(inputs) - len(set_aside), keep)
    for log in logs:
        for name in set_aside:
            log.drop(name)
    return set_aside


def _is_counter(name: str, logs: Sequence[Log]) -> bool:
    if wavers(logs[0].columns[name][logs[0].first_rows]):
        return False
    ordered = concatenated([log.ordered for log in logs])
    values = joined([log.columns[name] for log in logs])[ordered.rows]
    return is_counter(values, ordered.starts, ordered.seconds, logs[0].tabular)


def _check_targets(merged: Merged, logs: list[Log], request: Request) -> None:
    for name in [name for name in request.targets if np.isnan(merged.columns[name]).all()]:
        origin = next(log.origin for log in logs if name in log.columns)
        raise Ambiguous(f"{origin}: the target {shown(name)} is empty.")


def _find_held(merged: Merged, codes: set[str], request: Request) -> list[str]:
    numeric = {name: own for name, own in merged.columns.items() if name not in codes}
    inputs = [own for name, own in numeric.items() if name not in request.targets]
    targets = [] if request.options.tabular else [n for n in request.targets if n in numeric]
    return [name for name in targets if is_held(numeric[name], inputs, merged.clock.starts)]


def _needs_means(logs: list[Log], request: Request) -> bool:
    """Long logs have their means already. New files without times are taken as they come."""
    if not request.options.step or all(log.pivoted for log in logs):
        return False
    return bool(request.given.step) or all(log.time for log in logs)


def _timing(logs: list[Log], request: Request) -> Timing:
    pace, timed = known_pace(request.found), next((log for log in logs if log.time), None)
    if timed and request.options.step:
        pace = Pace(grid_step(timed.origin, timed.time, request))
    found, repair = request.found, not request.options.as_is
    pace = pace if in_seconds(logs) else None
    return Timing(pace, tuple(found.held), found.device, repair, angles=dict(found.angles))

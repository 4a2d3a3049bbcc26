"""Makes a `Dataset` of the user's data: validates it, learns its task, and fills its gaps."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from fewer.data.angles import find_angles, may_wrap
from fewer.data.arrange import Arranged, arrange
from fewer.data.calendar import CALENDAR
from fewer.data.channels import Channel, last_known, learn_channels, refuse_infinity
from fewer.data.classes import Classes, Labelling
from fewer.data.columns import Columns
from fewer.data.dataset import Dataset, Input
from fewer.data.durations import Span, to_rows
from fewer.data.labels import aligned, check_labels, shift
from fewer.data.metrics import METRICS, Metric
from fewer.data.numbers import Numbers
from fewer.data.spikes import find_spikes
from fewer.data.task import Task
from fewer.errors import InputError, suggestion


def make_dataset(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    horizon: Span = 0,
    tabular: bool = False,
    classes: Labelling | None = None,
    text_is_classes: bool = False,
    repair: bool = True,
) -> Dataset:
    """Validate the user's data, put its recordings in order, and fill its gaps."""
    arranged = arrange(X, y, groups, tabular=tabular, classes=bool(classes), repair=repair)
    return dataset_of(
        arranged,
        y,
        horizon=horizon,
        tabular=tabular,
        classes=classes,
        text_is_classes=text_is_classes,
        repair=repair,
    )


def dataset_of(
    arranged: Arranged,
    y: Any,
    *,
    metric: Metric = METRICS["relative"],
    horizon: Span | Sequence[Span] = 0,
    angles: Mapping[str, float] | None = None,
    tabular: bool = False,
    sensors: Mapping[str, Sequence[str]] | None = None,
    classes: Labelling | None = None,
    text_is_classes: bool = False,
    repair: bool = True,
) -> Dataset:
    """From rows that are in order. `y` is the target as given, for the type of its classes."""
    horizons = horizons_in_rows(horizon, arranged.timing.step)
    horizon = max(horizons)
    if horizon and tabular:
        raise InputError("A horizon needs rows in time order, so it can't go with tabular data.")
    table, targets = arranged.inputs.without(arranged.set_aside), read_targets(arranged)
    rows, offered = len(table.numbers), CALENDAR if arranged.timing.calendar else ()
    features = sum(name not in offered for name in table.names)
    if not table.names and not horizon:
        raise InputError(
            f"There are no inputs: 0 feature(s) (shape=({rows}, 0)) "
            "while a minimum of 1 is required."
        )
    targets = _named_apart(table, targets)
    if not horizon and (leaked := [name for name in targets.names if name in table.names]):
        raise InputError(f"The target {leaked[0]!r} is also among the inputs. Drop it from X.")
    starts = arranged.clock.starts
    classes = classes or (Labelling() if text_is_classes and targets.labels else None)
    angles, on_angles = angles_in(arranged, [table] + [targets] * (not classes), angles or {})
    if classes and len(horizons) > 1:
        raise InputError("Classes take one horizon. Select for each by itself.")
    if classes:
        task: Task = Classes.learn(targets, y, starts, horizon, classes)
    else:
        task = _numbers_task(targets, starts, metric, horizons, angles)
    truth = task.truth(targets)
    shifted, unknown = task.aimed(truth, starts), np.full(truth.shape[1], np.nan)
    shifted = aligned(shifted) if repair else shifted
    present = last_known(truth, starts, unknown) if horizon else None
    table = with_targets(table, task.as_input(targets)) if horizon else table
    channels, values, on_spikes = learn_channels(
        table,
        None if tabular else starts,
        partial(find_spikes, targets=shifted),
        arranged.clock.source,
        repair,
        angles,
    )
    inputs, unusable = make_inputs(table.names, channels, sensors or {})
    unusable |= dict.fromkeys(arranged.set_aside, "set aside")
    return Dataset(
        values, channels, inputs, shifted, task, starts, arranged.clock, table.names, features,
        table.named, arranged.flat and len(horizons) == 1, unusable, bool(tabular),
        arranged.timing,
        [*arranged.notes, *on_angles, *on_spikes],
        gaps_of(table, channels),
        present,
        repair=repair,
        local=arranged.local,
    )  # fmt: skip


def horizons_in_rows(given: Span | Sequence[Span], step: float | None) -> list[int]:
    """From the shortest up."""
    each: Any = given if np.ndim(np.asarray(given, object)) else [given]
    horizons = sorted({to_rows(span, step, "--horizon") for span in each}) or [0]
    if len(horizons) > 1 and not horizons[0]:
        raise InputError(
            "Each of several horizons must be 1 or more: the target's present value is an input."
        )
    return horizons


def angles_in(
    arranged: Arranged, tables: list[Columns], given: Mapping[str, float]
) -> tuple[dict[str, float], list[str]]:
    """Those that were given, that the reader found, and that plainly wrap around."""
    columns = {
        name: column
        for table in tables
        for name, column, may in zip(
            table.names, table.numbers.T, may_wrap(table.numbers), strict=True
        )
        if name not in table.labels and (may or name in given or name in arranged.timing.angles)
    }
    known = {name: period for name, period in arranged.timing.angles.items() if name in columns}
    return find_angles(columns, known | dict(given), arranged.clock.starts)


def _numbers_task(
    targets: Columns,
    starts: np.ndarray,
    metric: Metric,
    horizons: list[int],
    angles: Mapping[str, float],
) -> Numbers:
    for name, labels in targets.labels.items():
        raise InputError(
            f"The target {name!r} holds text such as {''.join(labels[:1])!r}. "
            "For classes, use fewer.ClassSelector."
        )
    check_labels(aligned(shift(targets.numbers, starts, horizons[-1])), targets.names, horizons[-1])
    task = Numbers.blank(targets, metric, horizons, angles)
    return task.relearned(aligned(task.aimed(task.truth(targets), starts)), None)


def gaps_of(table: Columns, channels: list[Channel]) -> np.ndarray | None:
    gaps, position = np.isnan(table.numbers), {name: i for i, name in enumerate(table.names)}
    return gaps[:, [position[channel.column] for channel in channels]] if gaps.any() else None


def read_targets(arranged: Arranged) -> Columns:
    if (targets := arranged.targets) is None:
        raise InputError("fewer requires y to be passed, but the target y is None.")
    if not targets.names:
        raise InputError("y has no columns, so there is nothing to predict.")
    refuse_infinity(targets.numbers, targets.names)
    return targets


def _named_apart(table: Columns, targets: Columns) -> Columns:
    """pandas hands a column's name on to what is computed from it. Such a target becomes "y"."""
    names = list(targets.names)
    for k, name in enumerate(targets.names):
        if name in table.names and name not in targets.labels:
            column = table.numbers[:, table.names.index(name)]
            if (np.abs(column - targets.numbers[:, k]) > 0).any():
                options = (f"y{n or ''}" for n in count())
                names[k] = next(n for n in options if n not in table.names + names)
    return targets.renamed(names)


def with_targets(table: Columns, targets: Columns) -> Columns:
    """Add the targets' present values as inputs, unless the table already has them."""
    new = [i for i, name in enumerate(targets.names) if name not in table.names]
    names = table.names + [targets.names[i] for i in new]
    numbers = np.column_stack([table.numbers, targets.numbers[:, new]])
    return Columns(names, numbers, targets.labels | table.labels, table.named)


def make_inputs(
    names: list[str], channels: list[Channel], sensors: Mapping[str, Sequence[str]]
) -> tuple[list[Input], dict[str, str]]:
    varying: dict[str, list[int]] = {name: [] for name in names}
    unusable = {}
    for i, channel in enumerate(channels):
        if channel.low < channel.high and channel.sd > 0:
            varying[channel.column].append(i)
        else:
            unusable[channel.column] = "empty" if np.isnan(channel.mean) else "constant"
    unusable = {name: why for name, why in unusable.items() if not varying[name]}
    owner: dict[str, str] = {}
    for sensor, columns in sensors.items():
        if sensor in varying and sensor not in columns:
            raise InputError(f"The sensor {sensor!r} has the name of another column. Rename it.")
        for name in columns:
            if name not in varying:
                raise InputError(
                    f"The sensor {sensor!r} lists {name!r}, which is not an input."
                    + suggestion(name, names)
                )
            if owner.setdefault(name, sensor) != sensor:
                raise InputError(f"The column {name!r} is in both {owner[name]!r} and {sensor!r}.")
    members: dict[str, list[str]] = {}
    for name in names:
        if name not in unusable:
            members.setdefault(owner.get(name, name), []).append(name)
    inputs = [
        Input(sensor, tuple(columns), tuple(i for name in columns for i in varying[name]))
        for sensor, columns in members.items()
    ]
    return inputs, unusable

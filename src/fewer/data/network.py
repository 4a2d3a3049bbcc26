"""A network's `Dataset`, in which every sensor is an input, and each of numbers a target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewer.data.arrange import Arranged
from fewer.data.channels import learn_channels
from fewer.data.columns import Columns
from fewer.data.dataset import Dataset
from fewer.data.labels import FEWEST_ROWS
from fewer.data.metrics import METRICS
from fewer.data.numbers import Numbers
from fewer.data.preparing import angles_in, gaps_of, make_inputs
from fewer.data.spikes import find_unshared_spikes
from fewer.errors import InputError, counted

MOST_SENSORS = 3000  # the sums of their products then take over a gigabyte
# Of a sensor's variance. A gap is filled from the patterns that explain more than this much.
_NOISE, _ROUNDS = 0.1, 12
# The rounds barely move a sensor that has more gaps than this: its own guesses outweigh it.
_MANY_GAPS, _NEIGHBOURS = 0.2, 16


def network_dataset(
    arranged: Arranged,
    sensors: Mapping[str, Sequence[str]],
    angles: Mapping[str, float],
    tabular: bool,
    repair: bool,
) -> Dataset:
    table, clock = arranged.inputs.without(arranged.set_aside), arranged.clock
    rows, count = table.numbers.shape
    if count > MOST_SENSORS:
        raise InputError(
            f"A network may have {MOST_SENSORS:,} columns, but this has {count:,}. Split it up."
        )
    starts = None if tabular else clock.starts
    angles, on_angles = angles_in(arranged, [table], angles)
    channels, values, on_spikes = learn_channels(
        table, starts, find_unshared_spikes, clock.source, repair, angles
    )
    inputs, unusable = make_inputs(table.names, channels, sensors)
    numeric = [c for c in channels if c.category is None and unusable.get(c.column) != "empty"]
    if len(inputs) < 2 or all(c.column in unusable for c in numeric):
        raise InputError(
            "A network takes two sensors or more whose readings vary, and one must read numbers. "
            f"This has {len(inputs)} (n_features={count}, n_samples={rows})."
        )
    names = list(dict.fromkeys(c.column for c in numeric))
    place = {name: i for i, name in enumerate(table.names)}
    readings = Columns(names, table.numbers[:, [place[name] for name in names]], {}, True)
    task = Numbers.blank(readings, METRICS["relative"], [0], angles)
    labels = task.truth(readings)
    low, high = np.array([(c.low, c.high) for c in numeric]).T
    labels[(labels < low) | (labels > high)] = np.nan  # the spikes
    if (read := int((~np.isnan(labels)).any(axis=1).sum())) < FEWEST_ROWS:
        raise InputError(f"Too few rows: {counted(read, 'row')}, and a fit needs {FEWEST_ROWS}.")
    return Dataset(
        values, channels, inputs, labels, task.relearned(labels, None),
        clock.starts, clock, table.names, count, table.named, False,
        unusable | dict.fromkeys(arranged.set_aside, "set aside"), tabular, arranged.timing,
        [*arranged.notes, *on_angles, *on_spikes], gaps_of(table, channels), repair=repair,
    )  # fmt: skip


def with_gaps_filled(data: Dataset) -> Dataset:
    """Labels to train on, so that sensors with gaps of their own can share their sums.

    Again and again, a gap takes what the main patterns of its row put there (soft imputation).
    """
    gaps = ~data.known[data.labelled]
    if not gaps.any():
        return data
    columns = {channel.key: i for i, channel in enumerate(data.channels)}
    held = data.table([columns[key] for key in data.task.past_keys], np.flatnonzero(data.labelled))
    scores = data.task.encode(held).astype(np.float32)
    for _ in range(_ROUNDS):
        covariance = scores.T @ scores / len(scores)
        noise = np.float32(_NOISE) * np.eye(len(covariance), dtype=np.float32)
        scores[gaps] = (scores @ np.linalg.solve(covariance + noise, covariance))[gaps]
    for k in np.flatnonzero(gaps.mean(axis=0) > _MANY_GAPS).tolist():
        _refill(scores, gaps[:, k], k, covariance[k])
    targets = data.targets.copy()
    targets[data.labelled] = np.where(gaps, data.task.decode(scores), targets[data.labelled])
    return replace(data, targets=targets)


def _refill(scores: np.ndarray, gaps: np.ndarray, k: int, covariances: np.ndarray) -> None:
    """From a regression on its closest neighbours, fitted to its real readings alone."""
    if (~gaps).sum() < FEWEST_ROWS:
        return
    closest = np.argsort(-np.abs(covariances), kind="stable")
    others = scores[:, closest[closest != k][:_NEIGHBOURS]].astype(float)
    others -= others[~gaps].mean(axis=0)
    seen, own = others[~gaps], scores[~gaps, k]
    weights = np.linalg.solve(seen.T @ seen + np.eye(seen.shape[1]), seen.T @ own)
    scores[gaps, k] = own.mean() + others[gaps] @ weights

"""Finds rows that were sent twice, and exports that overlap. Copies would leak across folds."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from fewer.data.counters import FEWEST
from fewer.data.ordering import Ordered
from fewer.data.outliers import in_runs
from fewer.data.pace import Pace
from fewer.data.times import times_repeat
from fewer.errors import counted

Columns = Sequence[np.ndarray]  # in the order of the given rows
Agreement = Callable[[np.ndarray, np.ndarray], np.ndarray]  # whether pairs of rows' labels do


def without_echoes(ordered: Ordered, columns: Columns, trained: Pace | None) -> Ordered:
    """Without each row that has the time and the readings of the row before.

    A coarse clock gives several rows one time, and these may well agree, so they stay.
    """
    echoes = np.flatnonzero(ordered.steps == 0)
    for column in columns:
        own, before = column[ordered.rows[echoes]], column[ordered.rows[echoes - 1]]
        echoes = echoes[(own == before) | (np.isnan(own) & np.isnan(before))]
    if (trained and trained.rows > 1) or not len(echoes):
        return ordered
    first = np.arange(len(ordered.rows))
    first[echoes] = 0
    left = _without(ordered, np.maximum.accumulate(first))
    return ordered if not trained and times_repeat(left.seconds, np.cumsum(left.starts)) else left


def without_overlaps(ordered: Ordered, inputs: Columns, labels: Columns, absolute: bool) -> Ordered:
    """Without the stretches that an earlier recording holds too.

    Recordings that overlap on an `absolute` clock are exports of one log, and become one. Each
    export may number its own rows, and a later one may have labels that were yet to come.
    """
    if ordered.starts.sum() < 2:
        return ordered
    inputs = [own for own in inputs if not _counts_rows(own[ordered.rows[:FEWEST]])] or labels
    times = [ordered.for_given_rows(ordered.seconds)] if absolute else []
    if not _may_overlap(ordered, [*times, *inputs]):
        return ordered
    readings, rows = _digests(inputs, ordered.rows), np.arange(len(ordered.rows))

    def agree(own: np.ndarray, others: np.ndarray) -> np.ndarray:
        own, others = ordered.rows[own], ordered.rows[others]
        clashes = [abs(column[own] - column[others]) > 0 for column in labels]
        return ~np.any([np.zeros(len(own), bool), *clashes], axis=0)

    first = (_by_time if absolute else _by_alignment)(ordered, readings, agree)
    if not (copied := first < rows).any():
        return ordered
    if absolute:
        return _as_one_log(ordered, first)
    starts = ordered.starts | np.r_[False, copied[:-1]]
    return _without(ordered._replace(starts=starts), first)


def _counts_rows(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((abs(np.diff(values)) == 1).all() and np.ptp(values) > 2)


def _may_overlap(ordered: Ordered, columns: Columns) -> bool:
    """Where two recordings overlap, one begins within the other. Few columns rule that out."""
    firsts = ordered.rows[
        ordered.starts | np.r_[False, ordered.starts[:-1]]
    ]  # one may be cut short
    rows = ordered.rows
    for column in columns[:FEWEST]:
        rows = rows[pd.Series(column[rows]).isin(column[firsts]).to_numpy()]
    digests = pd.Series(_digests(columns, rows))
    return bool(digests[digests.isin(_digests(columns, firsts))].duplicated().any())


def _by_time(ordered: Ordered, readings: np.ndarray, agree: Agreement) -> np.ndarray:
    """Each row's first copy. Two machines at rest agree too, so a copy's readings must vary."""
    rows, recording = np.arange(len(readings)), np.cumsum(ordered.starts)
    table = pd.DataFrame({"time": ordered.seconds, "readings": readings})
    # On a coarse clock, the second of two equal rows is only repeated by a second one.
    table["nth"] = table.groupby([recording, "time", "readings"]).cumcount()
    first = _first_copies(table.groupby([*table]).ngroup().to_numpy())
    repeated = (first < rows) & agree(rows, first)
    run = np.cumsum(ordered.starts | ~repeated | np.r_[True, ~repeated[:-1]])

    def in_run(mask: np.ndarray) -> np.ndarray:
        return np.bincount(run, mask)[run]

    moves = (readings != np.roll(readings, 1)) | ordered.starts
    rests = ~moves | ~np.roll(moves, -1)
    # Exports may also share just a few rows, with which one ends and the other begins.
    edges = _near_edges(ordered.starts)
    seam = (in_run(edges) > 0) & (in_run(edges[first]) > 0) & (in_run(rests | rests[first]) == 0)
    return np.where(repeated & ((in_run(moves) >= FEWEST) | seam), first, rows)


def _near_edges(starts: np.ndarray) -> np.ndarray:
    """The first two and the last two rows of each recording."""
    return np.any([np.roll(starts, shift) for shift in (-2, -1, 0, 1)], axis=0)


def _by_alignment(ordered: Ordered, readings: np.ndarray, agree: Agreement) -> np.ndarray:
    """The same without times: two recordings, once shifted, agree wherever both have a row."""
    rows, recording = np.arange(len(readings)), np.cumsum(ordered.starts) - 1
    seen, first = _first_copies(readings), rows.copy()
    edges = np.r_[np.flatnonzero(ordered.starts), len(rows)]
    matches = np.c_[recording, recording[seen], rows - seen][recording[seen] < recording]
    matches, counts = np.unique(matches, axis=0, return_counts=True)
    for later, earlier, shift in matches[counts >= FEWEST].tolist():
        start = max(edges[later], edges[earlier] + shift)
        own = rows[start : min(edges[later + 1], edges[earlier + 1] + shift)]
        if (readings[own] == readings[own - shift]).all() and agree(own, own - shift).all():
            first[own] = first[own - shift]
    return first


def _as_one_log(ordered: Ordered, first: np.ndarray) -> Ordered:
    """With the recordings that share rows merged, and sorted by time."""
    rows, recording = np.arange(len(first)), np.cumsum(ordered.starts) - 1
    logs = np.arange(recording[-1] + 1)
    for pair in np.unique(np.c_[recording[first], recording][first < rows], axis=0):
        logs[logs == logs[pair].max()] = logs[pair].min()
    # Where an export begins or ends within a step, the other one has the whole of it.
    is_edge = ordered.starts | np.roll(ordered.starts, -1)
    order = np.lexsort((ordered.seconds, logs[recording]))
    left = order[first[order] == order]
    before, after = left[:-1], left[1:]
    tied = ordered.seconds[before] == ordered.seconds[after]
    tied &= (recording[before] != recording[after]) & (np.diff(logs[recording[left]]) == 0)
    whole = rows.copy()
    for own, other in zip(before[tied], after[tied], strict=True):
        if is_edge[own] != is_edge[other]:
            whole[own] = whole[other] = other if is_edge[own] else own
    starts = np.diff(logs[recording[order]], prepend=-1) > 0
    merged = ordered._replace(
        rows=ordered.rows[order], starts=starts, seconds=ordered.seconds[order]
    )
    return _without(merged, np.argsort(order)[whole[first[order]]])


def _digests(columns: Columns, rows: np.ndarray) -> np.ndarray:
    digests = np.zeros(len(rows), np.uint64)
    for column in columns:
        bits = np.nan_to_num(column[rows] + 0.0, nan=np.pi).view(np.uint64)
        digests = pd.util.hash_array(digests ^ bits, categorize=False) + np.uint64(1)
    return digests


def _first_copies(keys: np.ndarray) -> np.ndarray:
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return first[which]


def _without(ordered: Ordered, first: np.ndarray) -> Ordered:
    """`first` has each row's first copy, both as places in `ordered`."""
    kept = first == np.arange(len(first))
    copies = np.sort(ordered.rows[~kept])
    note = f"counted {counted(len(copies), 'repeated row')} once ({in_runs(copies)})"
    originals = ordered.for_given_rows(ordered.rows[first])
    starts = np.diff(np.cumsum(ordered.starts)[kept], prepend=0) > 0
    return Ordered(
        ordered.rows[kept], starts, ordered.seconds[kept], [*ordered.notes, note], originals
    )

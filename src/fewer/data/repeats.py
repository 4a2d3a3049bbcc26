"""Finds rows that were sent twice, and exports that overlap. Copies would leak across folds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewer.data.counters import FEWEST
from fewer.data.ordering import Ordered
from fewer.data.pace import Pace
from fewer.data.times import times_repeat
from fewer.errors import counted

Columns = Sequence[np.ndarray]  # in the order of the given rows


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


def without_overlaps(ordered: Ordered, columns: Columns, absolute: bool) -> Ordered:
    """Without the stretches that an earlier recording holds too.

    Recordings that overlap on an `absolute` clock are exports of one log, and become one.
    """
    times = [ordered.for_given_rows(ordered.seconds)] if absolute else []
    if not _may_overlap(ordered, [*times, *columns]):
        return ordered
    readings, recording = _digests(columns, ordered.rows), np.cumsum(ordered.starts) - 1
    first = _by_time(ordered, readings) if absolute else _by_alignment(ordered, readings)
    if not (copied := recording[first] < recording).any():
        return ordered
    left = _without(ordered, first)
    if not absolute:
        return left._replace(starts=(ordered.starts | np.r_[False, copied[:-1]])[~copied])
    log = np.arange(recording[-1] + 1)
    for pair in np.unique(np.c_[recording[first[copied]], recording[copied]], axis=0):
        log[log == log[pair].max()] = log[pair].min()
    order = np.lexsort((left.seconds, log := log[recording[~copied]]))
    starts = np.diff(log[order], prepend=-1) > 0
    return left._replace(rows=left.rows[order], starts=starts, seconds=left.seconds[order])


def _by_time(ordered: Ordered, readings: np.ndarray) -> np.ndarray:
    """Each row's first copy. Two machines at rest agree too, so a copy's readings must vary."""
    rows, recording = np.arange(len(readings)), np.cumsum(ordered.starts)
    table = pd.DataFrame({"time": ordered.seconds, "readings": readings})
    # On a coarse clock, the second of two equal rows is only repeated by a second one.
    table["nth"] = table.groupby([recording, "time", "readings"]).cumcount()
    first = _first_copies(table.groupby([*table]).ngroup().to_numpy())
    repeated = first < rows
    run = np.cumsum(ordered.starts | ~repeated | np.r_[True, ~repeated[:-1]])
    varies = np.bincount(run, np.r_[True, readings[1:] != readings[:-1]]) >= FEWEST
    ends = np.r_[ordered.starts[1:], True]
    # Exports may also share just a few rows, with which one ends and the other begins.
    seam = (np.bincount(run, ordered.starts) > 0) & (np.bincount(run, ends[first]) > 0)
    seam |= (np.bincount(run, ends) > 0) & (np.bincount(run, ordered.starts[first]) > 0)
    return np.where((varies | seam)[run], first, rows)


def _by_alignment(ordered: Ordered, readings: np.ndarray) -> np.ndarray:
    """The same without times: two recordings, once shifted, agree wherever both have a row."""
    rows, recording = np.arange(len(readings)), np.cumsum(ordered.starts) - 1
    seen, first = _first_copies(readings), rows.copy()
    edges = np.r_[np.flatnonzero(ordered.starts), len(rows)]
    again = recording[seen] < recording
    matches = np.c_[recording, recording[seen], rows - seen][again]
    matches, counts = np.unique(matches, axis=0, return_counts=True)
    for own, other, shift in matches[counts >= FEWEST].tolist():
        start = max(edges[own], edges[other] + shift)
        end = min(edges[own + 1], edges[other + 1] + shift)
        if np.array_equal(readings[start:end], readings[start - shift : end - shift]):
            first[start:end] = first[start - shift : end - shift]
    return first


def _may_overlap(ordered: Ordered, columns: Columns) -> bool:
    """Where two recordings overlap, one begins within the other. Few columns rule that out."""
    if len(firsts := ordered.rows[ordered.starts]) < 2:
        return False
    rows = ordered.rows
    for column in columns[:FEWEST]:
        rows = rows[pd.Series(column[rows]).isin(column[firsts]).to_numpy()]
    digests = pd.Series(_digests(columns, rows))
    return bool(digests[digests.isin(_digests(columns, firsts))].duplicated().any())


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
    copies = ordered.rows[~kept]
    note = (
        f"counted {counted(len(copies), 'repeated row')} once, between the rows {copies.min():,} "
        f"and {copies.max():,} of all (counting from 0)"
    )
    originals = ordered.for_given_rows(ordered.rows[first])
    own = ordered.rows[kept], ordered.starts[kept], ordered.seconds[kept]
    return Ordered(*own, [*ordered.notes, note], originals)

"""Teaches a model to follow a change of class, where the recordings hardly show one.

With a recording for each class, a long memory only ever helps, and a model that leans on it is
slow in an unbroken stream. So the recordings are cut into pieces, and the classes take turns.
"""

from dataclasses import replace

import numpy as np

from fewer.data.class_folds import stretches_of
from fewer.training.problem import Problem

_PIECE = 64  # rows: short enough that a stale memory costs the fit a good share of its rows
_RUN_UP = 16  # rows from before a piece, without labels: the time allowed to notice a change


def spliced(problem: Problem) -> Problem:
    """Every labelled row is there once, in the cell that it had."""
    data, folds = problem.data, problem.folds
    rows = np.flatnonzero(folds.cell >= 0)
    stretches = stretches_of(data.targets[rows].argmax(axis=1), data.wholes[rows])
    keys = np.column_stack([folds.cell[rows], stretches, data.ages[rows] // _PIECE])
    pieces = np.split(rows, np.flatnonzero(np.diff(keys, axis=0).any(axis=1)) + 1)
    firsts = np.array([piece[0] for piece in pieces])
    shuffled = np.random.default_rng(problem.seed).random(len(pieces))
    spans: list[np.ndarray] = []
    starts = []
    for cell in range(folds.count):
        in_cell = np.flatnonzero(folds.cell[firsts] == cell)
        starts.append(sum(map(len, spans)))
        for piece in (pieces[i] for i in in_cell[np.argsort(shuffled[in_cell])]):
            # Before a recording's first row, that row has always held.
            span = np.arange(piece[0] - _RUN_UP, piece[-1] + 1)
            origins = np.maximum(span, piece[0] - data.ages[piece[0]])
            spans.append(np.column_stack([origins, np.isin(span, piece)]))
    origins, scored = np.concatenate(spans).T
    new = replace(
        data,
        values=data.values[origins],
        targets=np.where(scored[:, None], data.targets[origins], np.nan),
        starts=np.isin(np.arange(len(origins)), starts),
        missing=None if data.missing is None else data.missing[origins],
        outages={column: rows[origins] for column, rows in data.outages.items()},
        origins=origins,
    )
    cells = np.where(scored, folds.cell[origins], -1)
    return replace(problem, data=new, folds=replace(folds, cell=cells))

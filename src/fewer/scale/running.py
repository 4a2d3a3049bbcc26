"""Runs models over a batch of rows, for their scores or for the features behind those."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fewer.data.channels import expand, last_known, refuse_infinity
from fewer.data.columns import Columns
from fewer.data.preparing import with_targets
from fewer.predictor.parts import Part
from fewer.predictor.parts.base import CHUNK
from fewer.predictor.predictor import Predictor
from fewer.scale.rows import Rows, texts_in
from fewer.workers import stopping


class FoldModel(NamedTuple):
    """The model that predicts a fold's rows."""

    predictor: Predictor
    offset: np.ndarray | float  # what is added to its scores


def posed(model: Predictor, rows: Rows) -> tuple[Columns, np.ndarray, np.ndarray]:
    """The inputs, what each row should predict, and the targets' last known values."""
    task, targets = model.task, rows.targets.renamed(model.target_names)
    refuse_infinity(targets.numbers, targets.names)
    labels = task.truth(targets)
    truth, unknown = task.aimed(labels, rows.starts), np.full(labels.shape[1], np.nan)
    if not task.horizon:
        return rows.inputs, truth, np.broadcast_to(unknown, truth.shape)
    inputs = with_targets(rows.inputs, task.as_input(targets))
    return inputs, truth, last_known(labels, rows.starts, unknown)


def watched(
    model: Predictor, inputs: Columns, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The channels as in service, their flags, and the rows with a category that is new."""
    numbers, unknown = inputs.numbers, np.zeros(len(starts), bool)
    for name in filter(model.categories, model.kept):
        column = inputs.names.index(name)
        texts, which = texts_in(numbers[:, column], inputs.labels.get(name))
        new = ~np.isin(texts, model.categories(name))[which]
        new_rows = np.flatnonzero(~np.isnan(numbers[:, column]))[new]
        numbers = numbers.copy()
        numbers[new_rows, column], unknown[new_rows] = np.nan, True
    keys = model.engine.keys
    raw = expand(replace(inputs, numbers=numbers), keys)
    refuse_infinity(raw, [column for column, _ in keys])
    return *model.watch.read(raw, starts | model.tabular), unknown


def _run(
    model: Predictor, parts: list[Part], values: np.ndarray, starts: np.ndarray
) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """Chunk by chunk, what `parts` give in place of the model's own."""
    program, memories = model.engine.program, [part.start() for part in parts]
    ends = pairwise(accumulate((part.program.width for part in parts), initial=0))
    tape, columns = program.tape(), [slice(*end) for end in ends]
    for first in range(0, len(values), CHUNK):
        stopping.check()
        rows = slice(first, first + CHUNK)
        terms, each = (
            program.run(values[rows], starts[rows], tape),
            zip(parts, columns, memories, strict=True),
        )
        yield rows, [part.run(terms[:, own], starts[rows], memory) for part, own, memory in each]


def features_of(
    model: Predictor, values: np.ndarray, starts: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Chunk by chunk, the features of all parts side by side, and the model's scores."""
    probes, slopes = [], [np.zeros((0, len(model.task.targets)))]
    for weight, part in model.parts:
        basis, own = part.factors()
        probes.append(replace(part, weights=basis, intercept=np.zeros(basis.shape[1])))
        slopes.append(weight * own)
    weights, intercept = np.vstack(slopes), sum(w * part.intercept for w, part in model.parts)
    for rows, each in _run(model, probes, values, starts):
        features = np.hstack([values[rows, :0], *each])
        yield rows, features, features @ weights + intercept


def fold_scores(
    fold: FoldModel, inputs: Columns, starts: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The scores of some rows, for which their whole stretches are run."""
    model, stretch = fold.predictor, np.cumsum(starts)
    rows = wanted if model.tabular else np.isin(stretch, stretch[wanted])
    fresh = starts[rows] | (np.arange(rows.sum()) == 0)
    values, _, _ = watched(model, replace(inputs, numbers=inputs.numbers[rows]), fresh)
    scores = np.zeros((len(values), len(model.task.targets))) + fold.offset
    for own, each in _run(model, [part for _, part in model.parts], values, fresh):
        scores[own] += sum(weight * s for (weight, _), s in zip(model.parts, each, strict=True))
    return scores[wanted[rows]]

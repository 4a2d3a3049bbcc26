"""Errors on some rows, in a form that adds up to the errors on several such sets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewer.data.metrics import labelled_mean, weighted_mean
from fewer.data.task import Task


class Score(NamedTuple):
    """Its arrays have an entry for each target or class, with NaN for one that has no label."""

    labels: int  # rows that have any
    error: float | None
    counts: np.ndarray  # of the labels that each of `errors` is from
    errors: np.ndarray
    bias: np.ndarray  # it is only stated for numbers

    @staticmethod
    def of(task: Task, truth: np.ndarray, predictions: np.ndarray) -> "Score":
        task, truth, predictions = task.outputs, *map(task.as_outputs, (truth, predictions))
        known, none = ~np.isnan(truth), np.full(len(task.targets), np.nan)
        if not (rows := known.any(axis=1)).any():
            return Score(0, None, np.zeros(len(none)), none, none)
        truth, predictions = truth[rows], predictions[rows]
        errors = task.target_errors(truth, predictions)
        return Score(
            len(truth),
            task.error(truth, predictions),
            task.label_counts(truth),
            np.array([errors.get(target.name, np.nan) for target in task.targets]),
            labelled_mean(task.residuals(truth, predictions)),
        )

    @staticmethod
    def pooled(task: Task, scores: Sequence["Score"]) -> "Score":
        """A metric that isn't made of the targets' errors is taken to be a mean over the rows."""
        if len(scored := [score for score in scores if score.labels]) < 2:
            return (scored or scores)[0]
        labels, error, counts, errors, bias = map(np.array, zip(*scored, strict=True))
        errors = task.pooled_errors(errors, counts)
        whole = task.metric.of_targets
        return Score(
            int(labels.sum()),
            whole(errors, task.outputs.sd) if whole else float(np.average(error, weights=labels)),
            counts.sum(axis=0),
            errors,
            weighted_mean(bias, counts),
        )


def by_name(task: Task, values: np.ndarray) -> dict[str, float]:
    """For the targets or classes that have a value."""
    pairs = zip(task.outputs.targets, values.tolist(), strict=True)
    return {target.name: value for target, value in pairs if not np.isnan(value)}

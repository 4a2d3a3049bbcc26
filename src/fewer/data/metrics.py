"""How far predictions are from the truth. Both have a column per target, and NaN is no label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewer.errors import InputError, in_words, number, percent

Function = Callable[[np.ndarray, np.ndarray], float]  # a user's: (truth, predictions) to an error
# A fifth stretch of data falls outside the range of four folds two times in five. Widened by
# this factor each way, the range is missed about half as often. Fewer folds need more.
_WIDER = 1.1


@dataclass(frozen=True)
class Metric:
    name: str
    meaning: str  # completes "Error is ..."
    measure: Callable[[np.ndarray, np.ndarray, np.ndarray], float]  # (truth, predictions, SDs)
    in_units: bool = True  # whether a target with a large SD counts for more
    show: Callable[[float], str] = number  # an error as people read it
    # The same from (the targets' errors, SDs), for a metric that is no plain mean over rows.
    of_targets: Callable[[np.ndarray, np.ndarray], float] | None = None
    factor: float = 1.0  # from an error to the number that `show` gives

    def for_readers(self, targets: Sequence[str], sd: float) -> "Metric":
        """The same, but shown in the targets' own units where it can be. `sd` is the first one's.

        >>> relative = METRICS["relative"]
        >>> relative.for_readers(["butane"], 0.2).show(0.5), relative.for_readers("xy", 2).show(0.5)
        ('0.100', '0.500 SD')
        """
        units = f"in the units of {in_words(targets, 3)}"
        if self.name != "relative":
            return (
                replace(self, meaning=f"{self.meaning}, {units}") if self.name in METRICS else self
            )
        if len(targets) > 1:
            meaning = "the typical miss (RMSE), as a share of each target's standard deviation (SD)"
            return replace(self, meaning=meaning, show=lambda error: f"{number(error)} SD")
        meaning = f"the typical miss (RMSE), {units}"
        return replace(self, meaning=meaning, show=lambda error: number(error * sd), factor=sd)


def labelled_mean(values: np.ndarray) -> np.ndarray:
    """Of each column, over the rows that have a number; NaN where none has."""
    # NumPy adds along the first axis slowly where the others are short, and einsum doesn't.
    sums = np.einsum("i...->...", values)
    if len(values) and not np.isnan(sums).any():
        return sums / len(values)
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(axis=0) / known.sum(axis=0)


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column. A NaN must have no weight, and a column without any weight gives NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values * weights, axis=0) / weights.sum(axis=0)


def likely_range(fold_errors: list[float], answers: int = 0) -> list[float]:
    """Where the error on a new stretch of data is likely to fall.

    A share of so many `answers` is uncertain even where the folds agree, as when none was wrong,
    so its range holds Wilson's interval of two standard errors.

    >>> likely_range([0.0, 0.0], answers=36), likely_range([0.0, 1.0], answers=36)
    ([0.0, 0.1], [0.0, 1.0])
    """
    wider = _WIDER ** (3 / min(max(len(fold_errors) - 1, 1), 3))
    low, high = min(fold_errors) / wider, max(fold_errors) * wider
    if not answers:
        return [low, high]
    wrong = answers * float(np.mean(fold_errors))
    reach = 2 * (wrong * (1 - wrong / answers) + 1) ** 0.5
    least, most = ((wrong + 2 + way) / (answers + 4) for way in (-reach, reach))
    return [min(low, least), min(max(high, most), 1.0)]


def _relative(truth: np.ndarray, predictions: np.ndarray, sd: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(labelled_mean((predictions - truth) ** 2) / sd**2)))


def _relative_of(errors: np.ndarray, sd: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean((errors / sd) ** 2)))


def _euclidean(truth: np.ndarray, predictions: np.ndarray, sd: np.ndarray) -> float:
    """A target without a label on some row counts there with its mean squared error.

    >>> _euclidean(np.zeros((1, 2)), np.array([[3.0, 4.0]]), sd=np.ones(2))
    5.0
    """
    squares = (predictions - truth) ** 2
    usual = np.nan_to_num(labelled_mean(squares))
    return float(np.sqrt(np.where(np.isnan(squares), usual, squares).sum(axis=1)).mean())


def _mae(truth: np.ndarray, predictions: np.ndarray, sd: np.ndarray) -> float:
    return float(np.nanmean(labelled_mean(np.abs(predictions - truth))))


METRICS = {
    metric.name: metric
    for metric in (
        Metric("relative", "RMSE over the target's SD", _relative, False, of_targets=_relative_of),
        Metric("euclidean", "the mean distance", _euclidean),
        Metric("mae", "the mean absolute error", _mae),
    )
}


def _missed(truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """For classes: the truth on the rows that get a wrong answer, and 0 on the others."""
    return truth * (predictions.argmax(axis=1)[:, None] != np.arange(truth.shape[1]))


def _wrong(truth: np.ndarray, predictions: np.ndarray, sd: np.ndarray) -> float:
    return float(labelled_mean(_missed(truth, predictions)).sum())


def _balanced(truth: np.ndarray, predictions: np.ndarray, sd: np.ndarray) -> float:
    missed, shares = labelled_mean(_missed(truth, predictions)), labelled_mean(truth)
    return float(np.mean(missed[shares > 0] / shares[shares > 0]))


def _balanced_of(errors: np.ndarray, sd: np.ndarray) -> float:
    return float(np.nanmean(errors))


WRONG = Metric("wrong", "the share of wrong answers", _wrong, show=percent)
BALANCED = Metric(
    "balanced",
    "the share of wrong answers, with each class counting alike",
    _balanced,
    show=percent,
    of_targets=_balanced_of,
)
BUILT_IN = METRICS | {metric.name: metric for metric in (WRONG, BALANCED)}


@dataclass(frozen=True)
class _Own:
    """A user's function gets the rows that have every label, and one target as a flat array."""

    name: str
    function: Function | None  # None once it has been through a model file

    def __call__(self, truth: np.ndarray, predictions: np.ndarray, sd: np.ndarray) -> float:
        if self.function is None:
            raise InputError(
                f"The model was selected by your function {self.name}, and a model file holds "
                "no code. Set the selector's metric to that function again."
            )
        if not (rows := ~np.isnan(truth).any(axis=1)).any():
            raise InputError(
                f"Your function {self.name} gets the rows that have every target, but there are "
                "none. Use a built-in metric, or select for each target by itself."
            )
        columns = 0 if truth.shape[1] == 1 else slice(None)
        error = float(self.function(truth[rows, columns], predictions[rows, columns]))
        if error < 0:
            raise InputError(
                f"The metric {self.name} gave {error:g}. It must be an error: 0 when "
                "predictions are perfect, and greater when they are worse."
            )
        return error


def _own(name: str, function: Function | None) -> Metric:
    return Metric(name, f"the value of your function {name}", _Own(name, function))


def find_metric(metric: str | Function) -> Metric:
    if callable(metric):
        name = getattr(metric, "__name__", type(metric).__name__)
        return _own(f"{name}()", metric)
    if not isinstance(metric, str) or metric not in METRICS:
        raise InputError(f"The metric must be {', '.join(METRICS)} or a function, not {metric!r}.")
    return METRICS[metric]


def stored_metric(name: str) -> Metric:
    """The metric that a model file names."""
    return BUILT_IN.get(name) or _own(name, None)

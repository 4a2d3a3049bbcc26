"""What only a selection for classes has: right and wrong answers, and which get confused."""

from typing import NamedTuple

import numpy as np

from fewer.data.columns import label_text
from fewer.errors import in_words, percent, shown
from fewer.report.style import BLUE, GREY, ORANGE, Figure, as_text, plot, trace
from fewer.report.timeline import Places
from fewer.selection.result import Result

_MISSED = 3  # classes that a sentence names
_SUFFERS = 0.01  # of a class: missing less than this more is not worth a mention


class Square(NamedTuple):
    answers: int
    share: float  # of the true class
    right: bool


def names(s: Result) -> list[str]:
    return [label_text(each) for each in s.classes or []]


def commonest(s: Result) -> str:
    return shown(names(s)[np.sum(s.confusion or [], axis=1).argmax()])


def right(error: float) -> str:
    return percent(1 - error)


def misses(shares: dict[str, float]) -> str:
    """
    >>> misses({"empty": 0.0, "occupied": 0.04})
    "it misses 4% of 'occupied'"
    >>> misses({"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4})
    "it misses 40% of 'd', 30% of 'c' and up to 20% of the others"
    """
    worst = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
    clauses = [f"{percent(shares[name])} of {shown(name)}" for name in worst[:_MISSED]]
    if len(worst) > _MISSED:
        clauses[-1] = f"up to {percent(shares[worst[_MISSED - 1]])} of the others"
    return f"it misses {in_words(clauses) or 'nothing'}"


def matrix(s: Result, confusion: list[list[int]]) -> dict[str, list[Square]]:
    """For each true class that occurs, how often each class was the answer."""
    return {
        name: [Square(count, count / sum(row), j == k) for j, count in enumerate(row)]
        for k, (name, row) in enumerate(zip(names(s), confusion, strict=True))
        if any(row)
    }


def suffering(s: Result) -> dict[str, str]:
    """For each kept input or sensor, the classes that a model without it misses more often."""
    found = {}
    for without, missed in (s.missed_without or {}).items():
        costs = {name: share - s.target_errors[name] for name, share in missed.items()}
        clauses = [
            f"{name} ({percent(missed[name])} missed, up from {percent(s.target_errors[name])})"
            for name in sorted(costs, key=lambda name: -costs[name])[:_MISSED]
            if costs[name] >= _SUFFERS
        ]
        found[without] = in_words(clauses) or "none by much"
    return found


def over_time(
    classes: list[str], times: Places, axis: Figure, truth: np.ndarray, probabilities: np.ndarray
) -> Figure:
    """The true class of each labelled row as a band, with the answer on it or beside it."""
    true, answered = truth.argmax(axis=1), probabilities.argmax(axis=1)

    def marks(rows: np.ndarray, levels: np.ndarray, name: str, colour: str, size: int) -> Figure:
        marker = {"symbol": "line-ns-open", "size": size, "color": colour}
        x = [times[row] for row in np.flatnonzero(rows)]
        return trace(x, levels[rows], name, colour, 1, mode="markers", marker=marker)

    traces = [
        marks(true != answered, true, "missed", GREY, 12),
        marks(true == answered, true, "right answer", BLUE, 12),
        marks(true != answered, answered, "wrong answer", ORANGE, 7),
    ]
    ticks = {"tickvals": [*range(len(classes))], "ticktext": [*map(as_text, classes)]}
    y = ticks | {"range": [len(classes) - 0.5, -0.5]}
    return plot(traces, 130 + 28 * len(classes), axis, y)

"""What validation on all rows teaches the outer folds, so that they need none of their own.

Inner validation would take three of an outer fold's four fits, and all that it decides is a
handful of settings and weights. The weights come from the errors on the other folds' rows alone.
The held-out fold still has a faint say in them, since it trained the models that made those errors.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import Cells, Plan
from fewer.training.blending import FoldErrors
from fewer.workers import stopping

# That say lowers the expected error by 3% on 60 rows and 2% on 200, and by under 1% from here on.
_FEWEST_LABELS = 1000


@dataclass(frozen=True, eq=False)
class Lesson:
    """From one training."""

    size: int  # of its subset
    loss: float
    tuned: Sequence[tuple[int, int | None]]  # for each place in the ensemble: member and setting
    errors: FoldErrors
    folds: list[Cells]  # that those errors are from

    def grams(self, without: Cells) -> np.ndarray:
        others = [not set(fold) & set(without) for fold in self.folds]
        return self.errors.pooled(others)


class Lessons:
    """Those of a search that goes from larger sets to smaller. The outer folds run beside it."""

    def __init__(self) -> None:
        self._each: list[Lesson] = []
        self._closed, self._changed = False, threading.Condition()

    @staticmethod
    def among(plans: Sequence[Plan], data: Dataset) -> "Lessons | None":
        """None unless labels are many, and each outer plan leaves another to learn from."""
        labels = data.starts.sum() if data.task.pools else data.labelled.sum()
        return Lessons() if len(plans) > 2 and labels >= _FEWEST_LABELS else None

    def add(self, lesson: Lesson) -> None:
        with self._changed:
            if not self._closed:
                self._each.append(lesson)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def for_size(self, size: int) -> Lesson | None:
        """The first on a set that is no larger, or else the last. It waits until that is known."""
        with self._changed:
            while (
                not (found := [own for own in self._each if own.size <= size]) and not self._closed
            ):
                stopping.check()
                self._changed.wait(timeout=0.2)
            return next(iter(found or self._each[-1:]), None)

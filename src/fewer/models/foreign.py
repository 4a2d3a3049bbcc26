"""Any scikit-learn regressor or classifier as the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags

from fewer.data.classes import Classes
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.data.task import Task
from fewer.errors import InputError
from fewer.models.past import past_terms
from fewer.predictor.parts.foreign import Foreign, as_given
from fewer.terms import Program
from fewer.training.model import Abilities, Fit, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.training.sums import Features
from fewer.workers import stopping


@dataclass(eq=False)
class Wrapped(Model):
    """The estimator gets the readings, with gaps filled and a column per category. On a time
    series it also gets each input's past."""

    estimator: Any

    def __post_init__(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "predict"):
            raise InputError(f"The model must be a name or an estimator, not {self.estimator!r}.")

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def abilities(self) -> Abilities:
        return Abilities(fits_from_sums=False)

    def smaller(self) -> Iterator[Model]:
        raise InputError(
            f"{self.name} can't be exported, so a limit on its size can't apply to it."
        )

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        if is_classifier(self.estimator) and problem.data.task.continuous:
            raise InputError(f"{self.name} is a classifier. For classes, use fewer.ClassSelector.")
        settings = self.estimator.get_params()
        unseeded = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
        seeded = clone(self.estimator).set_params(**dict.fromkeys(unseeded, problem.seed))
        # Only a step inside another estimator can pick columns by name. The others get arrays,
        # since some refuse names that users give their columns.
        nested = any(isinstance(value, BaseEstimator) for value in settings.values())
        return [[_ForeignMember(seeded, sources, by_name=nested and problem.data.named)]]


@dataclass(frozen=True, eq=False)
class _ForeignMember(Member):
    estimator: Any
    sources: list[Source]
    by_name: bool

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        data, task = problem.data, problem.data.task
        named = past_terms([source for source in self.sources if source.position in channels])
        program, names = Program(list(named.values())), list(named) if self.by_name else None
        table = Features(problem, program, shift=np.zeros(1)).at(np.arange(len(data)))
        scores = np.zeros(data.scores.shape)
        to_scores = np.diag(1 / task.scale), -task.centre / task.scale
        for cells in plan.fits:
            stopping.check()
            train, test = map(problem.rows, cells)
            fitted, classes = self._fitted(as_given(table[train], names), data.scores[train], task)
            part = Foreign(program, *to_scores, fitted, names, classes)
            if len(test):
                scores[test] = part.run(table[test], data.starts[test], part.start())
        if not np.isfinite(scores).all():
            raise InputError(f"A fold's score is undefined: {part.name} predicted NaN or infinity.")
        return Fit([(1.0, part)], scores)

    def _fitted(
        self, given: Any, scores: np.ndarray, task: Task
    ) -> tuple[list[Any], np.ndarray | None]:
        """The estimators and, if they answer with a class, the classes."""
        aims = scores * task.scale + task.centre
        if isinstance(task, Classes) and is_classifier(self.estimator):
            labels = task.answers(aims)
            # Many classifiers refuse a fold that has only one class.
            own = clone(self.estimator) if (labels != labels[0]).any() else DummyClassifier()
            try:
                return [own.fit(given, labels)], task.values
            except ValueError:
                # XGBoost takes only 0, 1, 2, with none left out. Names come first, since an
                # estimator's settings, such as its class weights, may refer to them.
                present, codes = np.unique(aims.argmax(axis=1), return_inverse=True)
                by_class = np.full(len(task.values), -1)
                by_class[present] = np.arange(len(present))
                return [clone(own).fit(given, codes)], by_class
        together = len(task.targets) > 1 and get_tags(self.estimator).target_tags.multi_output
        return [clone(self.estimator).fit(given, y) for y in ([aims] if together else aims.T)], None

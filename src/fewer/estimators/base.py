"""What the selector and the models share as scikit-learn estimators."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from fewer.data.classes import Classes
from fewer.errors import InputError
from fewer.estimators.alignment import refuse_misaligned
from fewer.predictor.live import MAX_AGE, Live
from fewer.predictor.predictor import Predictor
from fewer.storage import StrPath


class Predicting(BaseEstimator):
    """Predicts with the `predictor_` that fitting leaves."""

    predictor_: Predictor

    def _adopt(self, predictor: Predictor) -> None:
        self.predictor_, self.n_features_in_ = predictor, predictor.features
        self.__dict__.pop("feature_names_in_", None)
        if predictor.named:
            self.feature_names_in_ = np.array(predictor.columns[: predictor.features], object)

    def predict_interval(
        self, X: Any, groups: Any = None, y: Any = None, *, level: float = 90
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the interval that should hold the truth on `level` percent of the rows.

        It comes from the out-of-fold errors, and widens while a kept input is lost.
        """
        check_is_fitted(self)
        low, high = self.predictor_.predict_interval(X, groups, y, level)
        return (low[:, 0], high[:, 0]) if self.predictor_.flat else (low, high)

    def start(
        self, state: StrPath | None = None, *, level: float = 90, max_age: int = MAX_AGE
    ) -> Live:
        """Predict one recording row by row, from its start or from a saved `state`.

        `level` is that of the answers' intervals, and `max_age` how late a label may come.

        >>> import fewer
        >>> X, y, _ = fewer.simulate()
        >>> fewer.Linear().fit(X, y).start().step(X.iloc[0]).status
        'silent: car_park'
        """
        check_is_fitted(self)
        if state is None:
            return Live(self.predictor_, level=level, max_age=max_age)
        return Live.load(self.predictor_, state, level=level, max_age=max_age)

    def formula(self) -> str:
        """The model as one equation per target, in your names and units."""
        check_is_fitted(self)
        if (formula := self.predictor_.formula()) is None:
            raise InputError("Only the dictionary and the linear model have a formula.")
        return formula

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class Regressor(RegressorMixin, Predicting):
    def predict(self, X: Any, groups: Any = None, y: Any = None) -> np.ndarray:
        """Predict each row from it and the earlier rows of its recording.

        A data frame needs only the kept columns. With a horizon, row t is the prediction for
        row t + horizon, and the targets' past comes from `y`, or from columns of X so named.
        With several, each target has a column for each, from the shortest up.
        """
        check_is_fitted(self)
        refuse_misaligned(self.predictor_.horizon)
        predictions = self.predictor_.predict(X, groups, y)
        return predictions[:, 0] if self.predictor_.flat else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """R², as the mean over the targets, each on the rows where it has a label."""
        check_is_fitted(self)
        truth, predictions = self.predictor_.task.outputs.unwrapped(
            *self.predictor_.compare(X, y, groups)
        )
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        each = [
            r2_score(truth[known, k], predictions[known, k], sample_weight=weights[known])
            for k, known in enumerate(~np.isnan(truth.T))
            if known.any()
        ]
        return float(np.mean(each))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, Predicting):
    def _adopt(self, predictor: Predictor) -> None:
        super()._adopt(predictor)
        self.classes_ = self._task.values

    @property
    def _task(self) -> Classes:
        task = self.predictor_.task
        assert isinstance(task, Classes)
        return task

    def predict(self, X: Any, groups: Any = None, y: Any = None) -> np.ndarray:
        """Each row's likeliest class, from it and the earlier rows of its recording.

        With one class per recording, the answer on a recording's last row is the recording's.
        """
        chances = self.predict_proba(X, groups, y)
        return self._task.answers(chances)

    def predict_proba(self, X: Any, groups: Any = None, y: Any = None) -> np.ndarray:
        """Calibrated probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        refuse_misaligned(self.predictor_.horizon)
        return self.predictor_.predict(X, groups, y)

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """The share of right answers: over the rows that have a label, or over recordings."""
        check_is_fitted(self)
        truth, chances = self.predictor_.compare(X, y, groups)
        known = ~np.isnan(truth[:, 0])
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        right = truth[known].argmax(axis=1) == chances[known].argmax(axis=1)
        return float(np.average(right, weights=weights))

"""The scikit-learn face of fewer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fewer.core.constraints import make_constraints
from fewer.core.metrics import measure
from fewer.core.parallel import start_workers
from fewer.core.problem import Problem, Recipe
from fewer.data.columns import pick_columns
from fewer.data.dataset import make_dataset
from fewer.data.folds import make_folds
from fewer.errors import InputError
from fewer.fitted.model_file import ModelFile
from fewer.models.base import Model, Regressor
from fewer.models.blend import Blend
from fewer.models.dictionary import Dictionary
from fewer.models.foreign import Wrapped
from fewer.models.linear import Linear
from fewer.models.reservoir import Reservoir
from fewer.selecting import Job, Progress, Settings
from fewer.selection import Selection
from fewer.storage import StrPath

_MODELS = {model.name: model for model in (Blend, Reservoir, Dictionary, Linear)}
_AUTO = {"esnigma": "reservoir", "exact": "linear"}


class Selector(TransformerMixin, Regressor):
    """Chooses the inputs to keep, and fits a small model on them.

    Parameters
    ----------
    model : "auto", "reservoir", "dictionary" or "linear", a model object, or any regressor.
    search : "guided", "esnigma", "hill-climb", "forward", "backward", "floating" or "exact".
    metric : "relative" (RMSE over the targets' SDs) or "euclidean" (mean distance).
    horizon : how many rows ahead to predict. From 1 on, the targets' past is an input too.
    tabular : whether rows are independent, not a time series.
    tolerance : how many percent more error a smaller subset may have.
    nested : whether to repeat the search inside outer folds, which gives the expected error.
    min_inputs, max_inputs : limits on the number of inputs. A `Pipeline` may need at least 1.
    keep : inputs that must be kept.
    costs, budget : prices by name, 1 where left out, and the most that the inputs may cost.
    sensors : by name, columns that are kept, dropped and priced together.
    shortlist : search only this many inputs, those that screen best within each fold.
    max_bytes : the most flash and RAM that the exported model may need.
    cv : a number of folds, a splitter, or (train, test) pairs. By default, 4 folds.
    n_jobs : threads; by default, all cores.
    scheduler : the address of a Dask scheduler, or a Dask client, to train on.
    random_state : the seed.

    After `fit`, `selection_` holds the result.

    >>> import fewer
    >>> X, y, run = fewer.simulate()
    >>> selector = fewer.Selector().fit(X, y, groups=run)
    >>> "broken" in " ".join(selector.selection_.kept)
    False
    >>> selector.predict(X[selector.selection_.kept], groups=run).shape == y.shape
    True
    """

    selection_: Selection
    reading_: dict[str, Any] | None  # how the command line read the training files

    def __init__(
        self,
        model: Any = "auto",
        search: str = "guided",
        *,
        metric: str = "relative",
        horizon: int = 0,
        tabular: bool = False,
        tolerance: float = 2.0,
        nested: bool = True,
        min_inputs: int = 0,
        max_inputs: int | None = None,
        keep: Sequence[str] | None = None,
        costs: Mapping[str, float] | None = None,
        budget: float | None = None,
        sensors: Mapping[str, Sequence[str]] | None = None,
        shortlist: int | None = None,
        max_bytes: int | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        scheduler: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.search = search
        self.metric = metric
        self.horizon = horizon
        self.tabular = tabular
        self.tolerance = tolerance
        self.nested = nested
        self.min_inputs = min_inputs
        self.max_inputs = max_inputs
        self.keep = keep
        self.costs = costs
        self.budget = budget
        self.sensors = sensors
        self.shortlist = shortlist
        self.max_bytes = max_bytes
        self.cv = cv
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, progress: Progress | None = None) -> Self:
        """Select and fit. Rows are in time order, and `groups` says which recording each is in.

        `progress(share, trainings)` is called now and then, from any thread. On Ctrl-C the
        selector keeps the best result so far, marked as unfinished, and the interrupt goes on.
        """
        model, seed = self._recipe(), self._seed()
        settings = Settings(
            self.search, self.metric, self.tolerance, self.nested, self.shortlist, seed
        )
        tabular = self.tabular or (isinstance(model, Model) and model.tabular)
        data = make_dataset(
            X, y, groups, horizon=self.horizon, tabular=tabular, sensors=self.sensors
        )
        limits = make_constraints(
            data, self.keep, self.costs, self.budget, self.min_inputs, self.max_inputs
        )
        job = Job(
            Problem(data, make_folds(data, self._cv(), seed, groups)), model, limits, settings
        )
        result = None
        try:
            with start_workers(self.n_jobs, self.scheduler) as workers:
                result = job.run(workers, progress or (lambda share, trainings: None))
        except KeyboardInterrupt:
            result = job.unfinished()
            raise
        finally:
            if result:
                self.selection_, self.reading_ = result[0], None
                self._adopt(result[1])
        return self

    def _recipe(self) -> Recipe:
        model = "auto" if self.model is None else self.model
        if not isinstance(model, str):
            return model if isinstance(model, Model) else Wrapped(model)
        name = _AUTO.get(self.search, "blend") if model == "auto" else model
        if name not in _MODELS:
            raise InputError(f"There is no model {name!r}. Choose from auto, {', '.join(_MODELS)}.")
        return _MODELS[name]()

    def _seed(self) -> int:
        if not isinstance(self.random_state, int | np.integer):
            return int(check_random_state(self.random_state).randint(2**31))
        if self.random_state < 0:
            raise InputError(f"The seed must be 0 or more, not {self.random_state}.")
        return int(self.random_state)

    def _cv(self) -> Any:
        if not isinstance(self.cv, Iterator):
            return self.cv
        # A generator can be read only once, but the selector may be fitted again.
        if getattr(self, "_splits", (None,))[0] is not self.cv:
            self._splits: tuple[Any, list[Any]] = self.cv, list(self.cv)
        return self._splits[1]

    def evaluate(self, X: Any, y: Any, groups: Any = None) -> float:
        """The error on data that took no part in any choice. It is noted in `selection_`."""
        check_is_fitted(self)
        truth, predictions = self.predictor_.compare(X, y, groups)
        residuals = (predictions - truth)[~np.isnan(truth).any(axis=1)]
        sd = np.array([target.sd for target in self.predictor_.targets])
        errors = np.sqrt(np.mean(residuals**2, axis=0)).tolist()
        selection = self.selection_
        selection.test_target_errors = dict(zip(self.predictor_.target_names, errors, strict=True))
        selection.test_error = measure(selection.metric, residuals / sd, sd)
        return selection.test_error

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which columns of X are kept: a mask, or their positions."""
        check_is_fitted(self)
        mask = np.isin(self.predictor_.columns[: self.n_features_in_], self.predictor_.kept)
        return np.flatnonzero(mask) if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept columns of X."""
        support = self.get_support()
        names = self.predictor_.columns[: self.n_features_in_]
        if input_features is not None:
            if len(input_features) != len(names):
                raise InputError(f"input_features should have length equal to {len(names)}.")
            if self.predictor_.named and list(input_features) != names:
                raise InputError("input_features is not equal to feature_names_in_.")
            names = input_features
        return np.array(names, object)[support]

    def transform(self, X: Any) -> Any:
        """The kept columns of X, as they are: an array, unless `set_output` asks for frames."""
        names = self.get_feature_names_out().tolist()
        kept = pick_columns(X, names if self.predictor_.named else None, self.get_support())
        asked = getattr(self, "_sklearn_output_config", {})
        output = asked.get("transform", get_config()["transform_output"])
        return kept if type(kept).__module__.startswith(output) else np.asarray(kept)

    def save(self, path: StrPath) -> None:
        """Write the fitted model as versioned JSON, for `fewer.load` and the command line."""
        check_is_fitted(self)
        ModelFile(self.predictor_, self.selection_.to_dict(), self.reading_).save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def load(path: StrPath) -> Selector:
    """The fitted selector that `Selector.save` or `fewer select` wrote."""
    saved = ModelFile.load(path)
    selection, predictor = Selection.from_dict(saved.selection), saved.predictor
    selector = Selector(
        selection.model,
        selection.search,
        metric=selection.metric,
        horizon=predictor.horizon,
        tabular=predictor.tabular,
        tolerance=selection.tolerance,
    )
    selector.selection_, selector.reading_ = selection, saved.reading
    selector._adopt(predictor)
    return selector

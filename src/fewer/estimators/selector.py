"""The scikit-learn face of fewer."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fewer.data.classes import Classes
from fewer.data.columns import as_frame, pick_columns
from fewer.data.metrics import find_metric
from fewer.errors import InputError
from fewer.estimators.alignment import refuse_misaligned
from fewer.estimators.base import Classifier, Predicting, Regressor
from fewer.estimators.models import stored_model
from fewer.estimators.past import Past
from fewer.estimators.selection import Selection
from fewer.export.saved import Export, export_saved
from fewer.files.blocks import read_in_batches
from fewer.files.formats.paths import Paths, as_paths
from fewer.files.request import Request
from fewer.files.table import reading_of
from fewer.predictor.model_file import ModelFile
from fewer.predictor.predictor import Predictor
from fewer.run import select_in_files, select_in_memory
from fewer.scale.archive import open_files
from fewer.selection.holdout import evaluate
from fewer.selection.nested import Progress
from fewer.selection.select import Interrupted, checked_model
from fewer.selection.settings import ClassSettings, NetworkSettings, Settings
from fewer.selection.stored_settings import settings_from_data, settings_to_data
from fewer.selection.summary import Outcome
from fewer.storage import Content, StrPath
from fewer.workers.parallel import address_of


class _Selecting(Settings, TransformerMixin, Predicting):
    """What selectors for numbers and for classes share."""

    _settings_type: ClassVar[type[Settings]] = Settings

    selection_: Selection
    reading_: Content | None  # how the command line read the training files

    def fit(self, X: Any, y: Any, groups: Any = None, progress: Progress | None = None) -> Self:
        """Select and fit. Rows are in time order, and `groups` says which recording each is in.

        `progress(share, trainings)` is called now and then, from any thread. On Ctrl-C the
        selector keeps the best result so far, marked as unfinished, and the interrupt goes on.
        """
        settings = self._settings()
        run = partial(select_in_memory, settings, X, y, groups, progress)
        return self._fit(settings, run, lambda model: reading_of(X, model.timing, model.tabular))

    def fit_files(
        self,
        paths: Paths,
        targets: str | Sequence[str] = (),
        progress: Progress | None = None,
        **options: Any,
    ) -> Self:
        """`fit` on files or folders, which need not fit in memory. `options` are `fewer.read`'s."""
        settings = self._settings()
        tabular = checked_model(settings).tabular or settings.tabular
        own = {"tabular": tabular, "keep": settings.required, "classes": bool(settings.labelling())}
        if targets and isinstance(settings, NetworkSettings):
            raise InputError("A network has no target. For one, use fewer.Selector.")
        request = Request.to_train(
            targets, **own | {"repair": settings.repair, "angles": settings.angles} | options
        )
        settings.tabular, settings.repair = request.options.tabular, not request.options.as_is
        files = open_files(as_paths(paths), request, self.n_jobs, self.scheduler)
        run = partial(select_in_files, settings, files, progress)
        return self._fit(settings, run, lambda _: files.reading)

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        given = self.get_params(deep=False) | {"cv": self._cv(), "random_state": seed}
        return self._settings_type(**given).normalised()

    def _fit(
        self,
        settings: Settings,
        run: Callable[[], Outcome],
        reading: Callable[[Predictor], Content | None],
    ) -> Self:
        stored = settings_to_data(settings)
        try:
            outcome = run()
        except Interrupted as interrupted:
            self._hold(interrupted.outcome, stored, reading(interrupted.outcome.predictor))
            raise
        return self._hold(outcome, stored, reading(outcome.predictor))

    def _hold(self, outcome: Outcome, stored: Content, reading: Content | None) -> Self:
        self._stored = stored
        self.selection_, self.reading_ = Selection(**vars(outcome.selection)), reading
        self._adopt(outcome.predictor)
        return self

    def _cv(self) -> Any:
        if not isinstance(self.cv, Iterator):
            return self.cv
        # A generator can be read only once, but the selector may be fitted again.
        if getattr(self, "_splits", (None,))[0] is not self.cv:
            self._splits: tuple[Any, list[Any]] = self.cv, list(self.cv)
        return self._splits[1]

    def evaluate(self, X: Any, y: Any, groups: Any = None) -> float:
        """The error on data that took no part in any choice. It is noted in `selection_`.

        If it falls outside the expected range, `selection_.notes` say what differs.
        """
        check_is_fitted(self)
        return evaluate(self._outcome(), [self.predictor_.arrange(X, groups, y)])

    def evaluate_files(self, paths: Paths, **options: Any) -> float:
        """`evaluate` on files or folders, which are read as the training files were."""
        check_is_fitted(self)
        model = self.predictor_
        tables = read_in_batches(as_paths(paths), model.request(self.reading_, True, **options))
        return evaluate(self._outcome(), map(model.arrange_table, tables))

    def _outcome(self) -> Outcome:
        """A model file only names the user's metric. Once it is set again, it is used."""
        model = self.predictor_
        if (
            callable(self.metric)
            and (own := find_metric(self.metric)).name == model.task.metric.name
        ):
            model = replace(model, task=replace(model.task, metric=own))
        return Outcome(self.selection_, model)

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which columns of X are kept: a mask, or their positions."""
        check_is_fitted(self)
        mask = np.isin(self.predictor_.columns[: self.n_features_in_], self.predictor_.kept)
        return np.flatnonzero(mask) if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` gives."""
        support = self.get_support()
        if self.with_past:
            return np.array(list(Past(self.predictor_, self.selection_.memory).terms), object)
        names = self.predictor_.columns[: self.n_features_in_]
        if input_features is not None:
            if len(input_features) != len(names):
                raise InputError(f"input_features should have length equal to {len(names)}.")
            if self.predictor_.named and list(input_features) != names:
                raise InputError("input_features is not equal to feature_names_in_.")
            names = input_features
        return np.array(names, object)[support]

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None, **options: Any) -> Any:
        refuse_misaligned(self.fit(X, y, groups, **options).predictor_.horizon)
        return self.transform(X, groups)

    def transform(self, X: Any, groups: Any = None) -> Any:
        """The kept columns of X, as they are: an array, unless `set_output` asks for frames.

        Under `with_past` their gaps are filled, and their lags and averages follow them.
        """
        support, predictor = self.get_support(), self.predictor_
        if self.with_past:
            return Past(predictor, self.selection_.memory).of(X, groups)
        kept = pick_columns(X, predictor.columns[: len(support)], predictor.named, support)
        asked = getattr(self, "_sklearn_output_config", {})
        output = asked.get("transform", get_config()["transform_output"])
        if output == "default" or not hasattr(kept, "columns"):
            return np.asarray(kept)
        # Through an array, numbers beside text would become objects.
        if output == "pandas":
            return as_frame(kept)
        return import_module(output).DataFrame(kept)

    def save(self, path: StrPath) -> None:
        """Write the fitted model as versioned JSON, for `fewer.load` and the command line."""
        check_is_fitted(self)
        self._as_file().save(path)

    def export(
        self, folder: StrPath, name: str = "fewer_model", integer: bool = False, kind: str = "c"
    ) -> Export:
        """Write the fitted model as C99, and return the flash and RAM that it needs.

        `integer` is for chips without a floating-point unit. The result's `rounding` says what
        that costs, and a model that it would spoil is refused. `kind` may also be "arduino", for
        a library folder, or "fmu", for an FMI co-simulation unit.
        """
        check_is_fitted(self)
        return export_saved(self._as_file(), folder, name, integer, kind)

    def _as_file(self) -> ModelFile:
        return ModelFile(self.predictor_, self.selection_.to_dict(), self._stored, self.reading_)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"scheduler": address_of(self.scheduler)}

    def __sklearn_clone__(self) -> Self:
        """Clones share a Dask client, which can't be copied."""
        twin = BaseEstimator.__sklearn_clone__(copy.copy(self))
        return twin.set_params(scheduler=self.scheduler)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Selector(_Selecting, Regressor):
    """Chooses the inputs to keep, and fits a small model on them.

    Parameters
    ----------
    model : "auto", "reservoir", "dictionary" or "linear", a model object, or any regressor.
    search : the name of a search. `fewer select --help` and the reference list them.
    metric : the name of a metric, which they list too, or a function (truth, predictions) where
        less is better. By default, the RMSE over the targets' SDs.
    horizon : how far ahead to predict, in rows or as "1h", or a list of such. The targets' past is
        then an input.
    angles : by name, the period of each input or target that wraps around. Plain cases are found.
    calendar : whether the time of day and the day of the week are free inputs.
    max_lag : how far back to look for dead times and slow responses; by default, a tenth of
        the rows, up to 2,000. This and `horizon` may be durations, such as "1h".
    tabular : whether rows are independent, not a time series.
    repair : whether glitches, held labels, repeated rows and dead sensors may be set aside.
    tolerance : how many percent more error a smaller subset may have.
    nested : whether to repeat the search inside outer folds, which gives the expected error.
    min_inputs, max_inputs : limits on the number of inputs. A `Pipeline` may need at least 1.
    keep : inputs that must be kept.
    only : the inputs to keep, and no others.
    costs, budget : prices by name, 1 where left out, and the most that the inputs may cost.
    sensors : by name, columns that are kept, dropped and priced together.
    spares : 1 adds the sensors that keep the set working when any one of it fails.
    sleep : whether to also choose how seldom each kept sensor may be read.
    shortlist : search only this many inputs, those that screen best within each fold.
    max_flash, max_ram : the bytes of a chip, which the exported model and a small program must fit.
    max_bytes : the most flash and RAM together that the exported model may need.
    with_past : whether `transform` adds each kept input's lags and averages, for a next step.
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


class ClassSelector(ClassSettings, _Selecting, Classifier):
    """Chooses the inputs that tell the class, and fits a small model on them.

    It takes the parameters of `Selector`, but for `metric`, and `model` may be any classifier.
    Every error is the share of wrong answers.

    Parameters
    ----------
    per_recording : whether each whole recording has one class. Otherwise each row has its own,
        and the model follows a change of class in an unbroken stream.
    class_weight : "balanced" lets rare classes count as much as common ones. A dict gives each
        class a weight.

    After `fit`, `classes_` holds the classes in sorted order, and `selection_` the result.
    """

    _settings_type = ClassSettings

    def fit(self, X: Any, y: Any, groups: Any = None, progress: Progress | None = None) -> Self:
        """Select and fit, as `Selector.fit` does. A label of None or NaN is no label."""
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        return super().fit(X, y, groups, progress)


class NetworkSelector(NetworkSettings, _Selecting, Regressor):
    """Keeps a few sensors of a network, and estimates all the others from them.

    It takes the parameters of `Selector`, but for those that need a target: `search`, `metric`,
    `horizon`, `calendar`, `spares`, `sleep` and `shortlist`.

    Parameters
    ----------
    within : each dropped sensor must be estimated within this share of its SD. With `max_inputs`
        or `budget`, the set with the least total error is kept instead.

    `predict` needs only the kept columns, and gives one for each of `sensors_`.
    """

    _settings_type = NetworkSettings

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, progress: Progress | None = None
    ) -> Self:
        """Select and fit. Rows are in time order, and `groups` says which recording each is in."""
        if y is not None:
            raise InputError(
                "A network has no target: every column of X is a sensor. For a target, use "
                "fewer.Selector. For recordings, pass groups= by name."
            )
        return super().fit(X, None, groups, progress)

    def _adopt(self, predictor: Predictor) -> None:
        super()._adopt(predictor)
        self.sensors_ = predictor.target_names

    def evaluate(self, X: Any, y: Any = None, groups: Any = None) -> float:
        """The error over all sensors, on new rows that have them all. A kept one counts as 0."""
        return super().evaluate(X, self._readings(X) if y is None else y, groups)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> float:
        """R², as the mean over all sensors."""
        return super().score(X, self._readings(X) if y is None else y, sample_weight, groups)

    def _readings(self, X: Any) -> Any:
        check_is_fitted(self)
        columns, named = self.predictor_.columns, self.predictor_.named
        return pick_columns(X, columns, named, np.isin(columns, self.sensors_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def load(path: StrPath) -> Selector | ClassSelector | NetworkSelector:
    """The fitted selector that `Selector.save` or `fewer select` wrote."""
    saved = ModelFile.load(path)
    numbers = NetworkSelector if saved.predictor.is_network else Selector
    kind = ClassSelector if isinstance(saved.predictor.task, Classes) else numbers
    selector = kind(**settings_from_data(saved.settings))
    selector.set_params(model=stored_model(saved.settings["model"]))
    outcome = Outcome(Selection.from_dict(saved.selection), saved.predictor)
    return selector._hold(outcome, saved.settings, saved.reading)

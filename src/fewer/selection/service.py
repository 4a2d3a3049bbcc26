"""What a model needs in service, from its out-of-fold errors: intervals and a correction."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.metrics import labelled_mean
from fewer.data.sampling import in_stretches, starts_among
from fewer.data.sources import BRIEF
from fewer.data.task import Task
from fewer.predictor.cold_start import HARMFUL, ColdStart
from fewer.predictor.error_model import NORMAL_HALF_WIDTH, ErrorModel, correct_rows
from fewer.predictor.predictor import Predictor
from fewer.selection.estimate import Estimate
from fewer.selection.lost_inputs import Covered, Losses
from fewer.selection.result import Entry, Result
from fewer.selection.widths import learn_widths, state_of
from fewer.terms import Program

EVERY, DELAY = 12, 6  # rows between labels, and how late they come, when the correction is tuned
_LEVELS = np.array([0, 10, 25, 40, 50, 60, 70, 80, 85, 90, 93, 95, 97, 98, 99, 99.5, 99.9, 100])
_SHARES, _LASTING = (0.1, 0.25, 0.5, 0.75, 0.9, 0.98), (4, 8, 16, 32, 64, 128, 256)
_WORTHWHILE = 0.98  # of the squared error; the best of the grid gains up to this much by chance
# Times the median fold's error. Folds differ by up to about this; one beyond it tells of its own
# model's failure, and would make every interval several times too wide.
_ASTRAY = 2.5
_EXACT = 1e-9  # of a target's scale: the least error that is assumed
_NONE = 1e-4  # of the RMS error: what rounding leaves of no error
_STRETCHES = 4  # as many as there are folds, each of which is a new stretch to its model
_TUNING_ROWS, _TUNING_LABELS = 8000, 1_000_000  # the most: of all targets together, the second
_RESTARTED_ROWS = 20_000  # ten times the slowest filter's
_ALIKE_STARTS = 3  # recordings: one or two may begin at rest by luck
_AT_REST = 0.1  # of what a restart adds to the squared error: a slow filter's start is a little off


@dataclass(frozen=True, eq=False)
class Service:
    predictor: Predictor  # with its error model
    errors_if_lost: dict[str, float]  # by kept column
    corrected_error: float | None  # with a label on every `EVERY`th row, `DELAY` rows late

    @classmethod
    def learn(
        cls,
        data: Dataset,
        estimate: Estimate,
        predictor: Predictor,
        covered: Covered | None = None,
        small: bool = False,
    ) -> Self:
        """The intervals of a `small` model follow its predictions, but not its inputs."""
        losses = Losses.of(data, estimate, predictor, covered or {})
        predictor = replace(predictor, watch=replace(predictor.watch, shrink=losses.shrink))
        if not data.task.continuous:
            return cls(_with_cold_start(data, estimate, predictor), losses.errors, None)
        state, corrected = None if small else state_of(data, estimate.rows, predictor), None
        model = error_model(data.task.outputs, *estimate.outputs, estimate.folds, state)
        model = replace(model, widening=losses.squares / model.rms**2)
        if not data.tabular:
            replay = _Replay(data, estimate, predictor.engine.bounds)
            model = replay.tuned(model)
            corrected = estimate.error * replay.gain(model)
        predictor = _with_cold_start(data, estimate, replace(predictor, errors=model))
        return cls(predictor, losses.errors, corrected)

    def describe(self, result: Result) -> None:
        for name, error in self.errors_if_lost.items():
            result.effects.setdefault(name, Entry())["error_if_lost"] = error
        lost = [e for n, e in self.errors_if_lost.items() if n not in self.predictor.from_calendar]
        result.worst_error_if_lost = max(lost, default=None)
        if self.corrected_error is not None:
            result.late_labels = Entry(every=EVERY, delay=DELAY, error=self.corrected_error)


def _with_cold_start(data: Dataset, estimate: Estimate, predictor: Predictor) -> Predictor:
    """It is harmless if the recordings of training began cold too, and erred no more there."""
    if not predictor.engine.starts_cold:
        return predictor
    squares = (data.task.encode(estimate.truth, estimate.present) - estimate.scores) ** 2
    errors, rows = predictor.errors, np.arange(min(len(data), _RESTARTED_ROWS))
    task = data.task
    usual = (errors.rms[task.output_of] / task.units) ** 2 if errors else labelled_mean(squares)
    values = data.table([data.position[channel.term] for channel in predictor.channels], rows)
    cold = ColdStart.measure(predictor.engine.scores, values, data.starts[rows], np.sqrt(usual))
    ages = data.ages[estimate.rows]
    first = BRIEF * cold.flagged
    young = (ages >= first) & (ages < cold.rows)
    bands = np.searchsorted(cold.ends, ages[young], "right")
    # A row counts by how much a cold start would show in it. Rows without a label show nothing,
    # and those that were left out for their unseen past must not pass for sound.
    weights = cold.squares[bands] * ~np.isnan(squares[young])
    allowed = (1 + HARMFUL) * usual + _AT_REST * cold.squares[bands]
    excess = np.nansum(weights * (squares[young] - allowed), axis=0)
    seen = np.unique(estimate.recordings[young & (ages < (first + cold.rows) / 2)])
    if len(seen) >= _ALIKE_STARTS and (excess <= 0).all():
        cold = replace(cold, widens=False, flagged=False)
    return replace(predictor, cold_start=cold)


def error_model(
    task: Task,
    truth: np.ndarray,
    predictions: np.ndarray,
    folds: np.ndarray,
    state: tuple[Program, np.ndarray] | None = None,
) -> ErrorModel:
    """From out-of-fold outputs in time order. It knows nothing yet of biases or lost inputs."""
    errors = _tamed(-task.residuals(truth, predictions), folds)
    rms = np.fmax(np.sqrt(labelled_mean(errors**2)), _EXACT * task.scale)
    # Rows that rest on a floor or a cap are exactly right, and must not make up for the others.
    errors = np.where(np.abs(errors) < _NONE * rms, np.nan, errors)
    circular = [bool(target.circle) for target in task.targets]
    profile, terms, sizes = learn_widths(errors, predictions, folds, circular, state)
    quantiles = np.column_stack([_quantiles(np.abs(own)) for own in (errors / rms / sizes).T])
    none = np.zeros(len(rms))
    return ErrorModel(rms, none, none, _LEVELS, quantiles, np.zeros((0, 0)), profile, terms)


def _tamed(errors: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The errors, with those of a fold whose model went astray scaled down."""
    sizes = np.sqrt(_by_fold(errors**2, folds))
    most = _ASTRAY * np.ma.median(np.ma.masked_invalid(sizes), axis=0).filled(0)
    return errors * np.fmin(most / np.fmax(sizes, 1e-300), 1)[folds]


def _by_fold(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The mean of each column in each fold; NaN where it has no number."""
    count, known = folds.max() + 1, ~np.isnan(values)
    sums = [np.bincount(folds, column, count) for column in np.where(known, values, 0).T]
    with np.errstate(invalid="ignore"):
        return np.transpose(sums) / np.transpose([np.bincount(folds, k, count) for k in known.T])


def _quantiles(sizes: np.ndarray) -> np.ndarray:
    """Of the errors' sizes, widened by as much as one stretch of the data differs from the next.

    The plain quantiles fall short on a new stretch: on the public tasks, by three points at 90%.
    """
    sizes = sizes[~np.isnan(sizes)]
    if len(sizes) < _STRETCHES or sizes.max() < 0.5:  # an exact fit has an RMS that is assumed
        return np.interp(_LEVELS, [0, 90, 100], [0, NORMAL_HALF_WIDTH, 4])
    each = [np.quantile(stretch, 0.9) for stretch in np.array_split(sizes, _STRETCHES)]
    chance = 0.8 * _STRETCHES / len(sizes)  # the variance of those logs, for independent errors
    unlike = np.sqrt(np.clip(np.log(np.fmax(each, 1e-6)).var(ddof=1) - chance, 0, 1))
    ranks = np.minimum(_LEVELS / 100 * (1 + 1 / len(sizes)), 1)  # a new error is one more
    return np.fmax(np.quantile(sizes, ranks), 1e-6) * np.exp(unlike / 2)


class _Replay:
    """The out-of-fold predictions in time, with labels that arrive late."""

    def __init__(self, data: Dataset, estimate: Estimate, bounds: np.ndarray) -> None:
        most = min(_TUNING_ROWS, _TUNING_LABELS // len(data.task.targets))
        rows = in_stretches(estimate.rows, most * len(data) // len(estimate.rows))
        _, self._scored, places = np.intersect1d(rows, estimate.rows, True, return_indices=True)
        self._task, self._bounds, self._starts = data.task.outputs, bounds, starts_among(data, rows)
        self._truth, self._frozen = (own[places] for own in estimate.outputs)
        self._folds = estimate.folds[places]
        self._rows, self._wait = len(rows), DELAY + data.horizon
        self._labels = np.full((len(rows) + self._wait, len(self._task.targets)), np.nan)
        for k, truth in enumerate(self._truth.T):
            known = np.flatnonzero(~np.isnan(truth))
            first = known[np.diff(self._scored[known] // EVERY, prepend=-1) > 0]
            self._labels[self._scored[first] + DELAY + self._task.horizons[k], k] = truth[first]

    def _corrected(self, model: ErrorModel) -> np.ndarray:
        answers, none = np.zeros((self._rows, 3, len(model.rms))), np.zeros((0, 0))
        answers[self._scored, 0] = self._frozen
        correct_rows(
            model.facts(self._task, self._bounds), none, none, model.start(),
            np.zeros((self._wait, 3, len(model.rms))), self._labels, self._wait - 1,
            0, np.zeros((0, 0), np.uint8), self._starts, none, answers, 0,
        )  # fmt: skip
        return answers[self._scored, 0]

    def tuned(self, plain: ErrorModel) -> ErrorModel:
        """With the share and the fading of each target's bias that would have served best."""
        ones, fadings = np.ones(len(plain.rms)), np.exp(-1 / np.array(_LASTING))

        def best(models: list[ErrorModel], first_favoured: float = 1) -> ErrorModel:
            losses = np.array([*map(self._loss, models)])
            losses[0] += np.log(first_favoured)
            chosen = [models[k] for k in np.nan_to_num(losses).argmin(axis=0)]
            share, fading = np.transpose([(m.share[k], m.fading[k]) for k, m in enumerate(chosen)])
            return replace(plain, share=share.copy(), fading=fading.copy())

        # The loss is smooth in both, so one setting at a time finds what the whole grid would.
        model = best([replace(plain, share=0.5 * ones, fading=own * ones) for own in fadings])
        model = best([replace(model, share=own * ones) for own in _SHARES])
        return best([plain, model], _WORTHWHILE)

    def _loss(self, model: ErrorModel) -> np.ndarray:
        """Each fold has an equal say, or the one with the largest bias would decide alone."""
        errors = self._task.residuals(self._truth, self._corrected(model))
        return labelled_mean(np.log(_by_fold(errors**2, self._folds) + 1e-300))

    def gain(self, model: ErrorModel) -> float:
        """The corrected error over the frozen one."""
        before = self._task.error(self._truth, self._frozen)
        return self._task.error(self._truth, self._corrected(model)) / before if before else 1.0

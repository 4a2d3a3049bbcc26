"""How many inputs to keep, judged on rows that the search never saw."""

from functools import cache, partial

import numpy as np

from fewer.search.run import SearchRun
from fewer.selection.answer import Answer
from fewer.selection.evidence import is_related

TIE = 1e-6  # of the baseline's loss: below this, a difference is rounding
# In tolerances. Validation is steady, so a small excess there is real; the outer folds are noisy.
_VALIDATION_VETO, _NESTED_VETO = 2, 5
_CLEARLY = 0.99  # of the validation loss: outer folds that get below this found something better
_ABOUT = 0.01  # a useless input costs more than this where there are too few rows to tell
# With fewer, folds always disagree, and a doubtful input does more harm than good.
_ROWS_PER_INPUT = 50
_SPARE = 2  # inputs that doubt may add; on the public tasks, more gain nothing
_MOST = 0.6  # of those must be related to the targets; the test of relation misses some
_BORROWED = 2  # of their subsets, for each size


def choose_size(
    nested: dict[float, float], validation: dict[float, float], tolerance: float, baseline: float
) -> float:
    """The least price within `tolerance` percent of the best, on the two curves' geometric mean.

    The nested curve is honest but noisy; validation is steady but flatters small subsets. Each
    also has a veto, so that a lucky dip in the other can't decide.

    >>> nested, validation = {1: 0.9, 2: 0.505, 3: 0.5}, {1: 0.8, 2: 0.48, 3: 0.48}
    >>> choose_size(nested, validation, tolerance=2, baseline=1)
    2
    """

    def within(errors: dict[float, float], times: float) -> list[float]:
        limit = min(errors.values()) * (1 + times * tolerance / 100) + TIE * baseline
        return [price for price, error in errors.items() if error <= limit]

    least = min(within(validation, _VALIDATION_VETO))
    sound = within({p: error for p, error in nested.items() if p >= least}, _NESTED_VETO)
    return min(within({p: (nested[p] * validation[p]) ** 0.5 for p in sound}, 1))


def maybe_better(price: float, losses: dict[float, np.ndarray], tolerance: float) -> list[float]:
    """The higher prices, dearest first, against which the folds can't vouch for this one.

    A sensor is unplugged on this advice. So a subset of up to twice the price is in doubt if it
    is about as good on average, and may well be better by more than the tolerance.

    >>> calm, wild = np.array([1.0, 1.01, 0.99, 1.0]), np.array([0.8, 1.2, 0.85, 1.15])
    >>> maybe_better(2, {2: np.ones(4), 3: calm, 4: wild}, tolerance=2)
    [4]
    """
    found = []
    for larger in (p for p in losses if price < p <= 2 * price and len(losses[p]) > 2):
        gains = np.log(losses[price] / losses[larger])
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        if gains.mean() > -_ABOUT and gains.mean() + error > np.log1p(tolerance / 100) + TIE:
            found.append(larger)
    return sorted(found, reverse=True)


def sized(answer: Answer, tolerance: float) -> Answer:
    """Each run's subset of the size that it would choose.

    A fold that helped to choose the size would flatter it, so each outer fold's size is chosen
    by the other folds. Their losses are averaged, so that no one wild fold drowns the rest.
    """
    main = answer.runs[0]
    losses = {price: answer.at(price).estimate.fold_losses for price in main.best}

    related = cache(partial(is_related, answer.problem, answer.validation(main.baseline)))

    def worth_keeping(price: float, larger: float) -> bool:
        """Doubt only keeps inputs that plainly have something to do with the targets."""
        more = main.best[larger].subset - main.best[price].subset
        count = len(main.best[larger].subset)
        few = count <= len(main.best[price].subset) + _SPARE
        enough_rows = count * _ROWS_PER_INPUT <= main.objective.mask.sum()
        return bool(few and enough_rows and sum(map(related, more)) > _MOST * len(more))

    def choose(run: SearchRun, judges: np.ndarray) -> float:
        validation = {price: run.at(price).loss for price in losses}
        if not judges.any():
            return choose_size(validation, validation, tolerance, main.baseline.loss)
        nested = {price: float(own[judges].mean()) for price, own in losses.items()}
        price = choose_size(nested, validation, tolerance, main.baseline.loss)
        floor = TIE * main.baseline.loss + 1e-300
        folds = {p: own[judges] + floor for p, own in losses.items()}
        larger = maybe_better(price, folds, tolerance)
        return next((p for p in larger if worth_keeping(price, p)), price)

    folds = np.arange(len(answer.runs) - 1)
    prices = [choose(run, folds != k) for k, run in enumerate(answer.runs, -1)]
    return answer.with_steps([run.at(p) for run, p in zip(answer.runs, prices, strict=True)])


def borrow_subsets(answer: Answer) -> None:
    """Where the outer folds did better than the search on all rows, it tries their subsets."""
    main, *outer = answer.runs
    for price, step in list(main.best.items()) if outer else []:
        theirs = answer.at(price)
        if theirs.estimate.fold_losses.mean() < _CLEARLY * step.loss:
            others = [own.subset for own in theirs.steps[1:] if own.subset != step.subset]
            commonest = sorted(dict.fromkeys(others), key=lambda own: -others.count(own))
            main.offer(commonest[:_BORROWED])

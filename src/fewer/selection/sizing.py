"""How many inputs to keep, judged on rows that the search never saw."""

import numpy as np

from fewer.search.run import SearchRun
from fewer.selection.answer import Answer

TIE = 1e-6  # of the baseline's loss: below this, a difference is rounding
# In tolerances. Validation is steady, so a small excess there is real; the outer folds are noisy.
_VALIDATION_VETO, _NESTED_VETO = 2, 5
_CLEARLY = 0.99  # of the validation loss: outer folds that get below this found something better
_ABOUT = 0.01  # a useless input costs more than this where there are too few rows to tell
_ROWS_PER_INPUT = (
    50  # with fewer, folds always disagree, and a doubtful input does more harm than good
)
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


def surely_enough(price: float, losses: dict[float, np.ndarray], tolerance: float) -> float:
    """The price itself, or a higher one where the folds disagree too much to vouch for it.

    A sensor is unplugged on this advice. So a subset of up to twice the price is taken if it is
    about as good on average, and may well be better by more than the tolerance.

    >>> calm, wild = np.array([1.0, 1.01, 0.99, 1.0]), np.array([0.8, 1.2, 0.85, 1.15])
    >>> [surely_enough(2, {2: np.ones(4), 3: own}, tolerance=2) for own in (calm, wild)]
    [2, 3]
    """
    allowed, enough = np.log1p(tolerance / 100), price
    for larger in (p for p in losses if price < p <= 2 * price and len(losses[p]) > 2):
        gains = np.log(losses[price] / losses[larger])
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        if gains.mean() > -_ABOUT and gains.mean() + error > allowed + TIE:
            enough = max(enough, larger)
    return enough


def sized(answer: Answer, tolerance: float) -> Answer:
    """Each run's subset of the size that it would choose.

    A fold that helped to choose the size would flatter it, so each outer fold's size is chosen
    by the other folds. Their losses are averaged, so that no one wild fold drowns the rest.
    """
    main = answer.runs[0]
    losses = {price: answer.at(price).estimate.fold_losses for price in main.best}

    def choose(run: SearchRun, judges: np.ndarray) -> float:
        validation = {price: run.at(price).loss for price in losses}
        if not judges.any():
            return choose_size(validation, validation, tolerance, main.baseline.loss)
        nested = {price: float(own[judges].mean()) for price, own in losses.items()}
        price = choose_size(nested, validation, tolerance, main.baseline.loss)
        floor = TIE * main.baseline.loss + 1e-300
        most = len(main.objective.mask.nonzero()[0]) / _ROWS_PER_INPUT
        affordable = {
            p: own for p, own in losses.items() if p == price or len(main.best[p].subset) <= most
        }
        return surely_enough(
            price, {p: own[judges] + floor for p, own in affordable.items()}, tolerance
        )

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

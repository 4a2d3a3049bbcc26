"""Whether a gain is more than luck, in ways that drift and offsets can't fake.

Two series that wander will often fit each other, even on rows that the fit never saw. But their
*changes* stay unrelated, and a machine's offset has no changes at all. So predictions and labels
are compared as differences between neighbouring blocks of rows, at several block lengths.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.labels import same_rows
from fewer.selection.class_evidence import MEASURABLE, RELATED, gain_score
from fewer.selection.estimate import Estimate
from fewer.terms import Program
from fewer.training.problem import Problem
from fewer.training.sums import Features

_BLOCKS = (1, 4, 16, 64, 256)  # rows; slow relations only rise above the noise in long blocks
_FEWEST = 6  # differences, for a block length to be tried
_GROUPS = 32  # of neighbouring differences, which are taken to be independent of each other
_STRETCHES = 12  # the same for the residuals themselves, which stay alike for longer
# All in standard errors. The best of five block lengths passes the first by chance about once in
# 200 times. The second is the usual 5% test, for independent rows.
_RELATED, _MEASURABLE = 3.1, 2.0
# Unrelated walks gain this share of the squared error in every fold about one time in five, and
# less often in separate recordings. With that behind them, the changes need show less.
_LARGE, _BACKED, _BACKED_APART = 0.2, 2.5, 1.7
_STEADY = 3.5  # a gain in the residuals themselves: a search finds 2.5 by luck among a few inputs
# Of the squared changes, what is left with an input that plainly helps. Less gain may only mean
# that the other inputs are fitted better, once something has soaked up the drift.
_PLAINLY = 0.5
# A model follows closely if it misses this share of the squared changes, between blocks of up to
# 16 rows. One that misses more has room for inputs that act too slowly or subtly to be proven.
_FOLLOWS = 0.07
_QUICK = 0.5  # of the squared error: where less is quick noise, the rest is drift or starts
_TARGETS = 8  # that an input is compared with; among more, one would match by luck
_SETTLING = 64  # rows after a start in which a target may still be far from rest
_NOTICEABLE = 0.05  # of the targets' variance: the least effect that a user would call a use


def beats_baseline(problem: Problem, kept: Subset, model: Estimate, baseline: Estimate) -> bool:
    data, gains = problem.data, baseline.squares - model.squares
    # One fold with a fault can outweigh the others' gains, and is no reason to keep nothing.
    if gains.sum() <= 0 and np.mean(np.bincount(model.folds, gains) > 0) <= 0.5:
        return False
    if data.stretches is not None:
        if kept & problem.proven or gain_score(problem, model, baseline) > RELATED:
            return True
        if data.tabular or data.task.pools or data.origins is not None:
            return False  # these have no changes in time to go by
    if data.tabular:
        return _score(gains, len(gains)) > _MEASURABLE
    if model.task.changes.any() and _score(gains, _STRETCHES) > _STEADY:
        return True  # a steady rise has no changes of its own, and yet beats "no change"
    pairs = _differences(model, model.true_scores, model.scores)
    needed = _RELATED
    if (
        data.task.continuous
        and (np.bincount(model.folds, gains - _LARGE * baseline.squares) > 0).all()
    ):
        apart = len(np.unique(model.recordings)) > model.folds.max() >= 2
        needed = _BACKED_APART if apart else _BACKED
    return any(_correlation_score(*pair) > needed for pair in pairs)


@dataclass(frozen=True)
class Support:
    """What one input does for a model, from retraining without it."""

    measurable: bool  # whether leaving it out hurts by more than luck
    spurious: bool  # whether it only helps with recordings' starts, or fits a drift by luck
    in_changes: float  # the best evidence that it helps with changes, in standard errors
    costs: dict[str, float] = field(default_factory=dict)  # how much more of each class is missed

    @staticmethod
    def for_classes(problem: Problem, i: int, model: Estimate, without: Estimate) -> "Support":
        """An input with no measurable gain and no sign of its own only fits by luck."""
        costs = {name: without.target_errors[name] - e for name, e in model.target_errors.items()}
        score = gain_score(problem, model, without)
        return Support(
            score > MEASURABLE, score < RELATED and i not in problem.proven, score, costs
        )

    @staticmethod
    def of(model: Estimate, without: Estimate, readings: np.ndarray | None) -> "Support":
        """`readings` are the input's on the scored rows, as they are and averaged over a few.

        They are None if rows are independent.
        """
        gains = without.squares - model.squares
        if readings is None:
            return Support(_score(gains, len(gains)) > _MEASURABLE, False, 0.0)
        settled, in_changes, plainly = model.settled(_SETTLING), 0.0, False
        for ours, theirs in _differences(model, model.residuals, without.residuals, settled):
            score = _score(theirs**2 - ours**2, _GROUPS)
            in_changes = max(in_changes, score)
            plainly |= score > _RELATED and ours @ ours < _PLAINLY * (theirs @ theirs)
        in_levels = _score(gains[settled], _STRETCHES)
        measurable = bool(gains[settled].sum() > 0 and max(in_levels, in_changes) > _MEASURABLE)
        proven = (
            plainly or not _would_show(model, settled) or _moves_with(without, readings, settled)
        )
        return Support(measurable and proven, not proven, in_changes)


def is_related(problem: Problem, baseline: Estimate, i: int) -> bool:
    """Whether an input's changes match a target's. Any may tell a class, by its spread alone."""
    if not baseline.task.continuous:
        return True
    readings = readings_of(problem, problem.plan, i, baseline.rows)
    return _moves_with(baseline, readings, np.ones(len(readings), bool))


def readings_of(problem: Problem, plan: Plan, i: int, rows: np.ndarray) -> np.ndarray:
    """An input's sources on some rows, and their averages, since an effect may build up."""
    sources = problem.data.sources_of([i])
    sources += [s for s in problem.memory(plan) if s.position in problem.data.channels_of([i])]
    terms = [term for s in sources for term in (s.base, s.base.smooth(8))]
    return Features(problem, Program(terms)).at(rows)


def _moves_with(without: Estimate, readings: np.ndarray, settled: np.ndarray) -> bool:
    """Whether the input's own changes match those of what the other inputs leave unexplained."""
    return any(
        abs(_correlation_score(*pair)) > _RELATED
        for residuals in without.residuals.T[:_TARGETS]
        for channel in readings.T
        for pair in _differences(without, residuals[:, None], channel[:, None], settled)
    )


def _would_show(model: Estimate, settled: np.ndarray) -> bool:
    """Whether an input that really helps would show in the changes of the settled rows.

    It would where the model follows quick changes closely, and the error is mostly a slow drift
    or the recordings' starts. In noisy data many inputs help a little, and none can prove it.
    """
    pairs = _differences(model, model.residuals, model.true_scores, rows=settled)
    missed = [(np.mean(ours**2), np.mean(moves**2)) for ours, moves in islice(pairs, 3)]
    follows = any(ours < _FOLLOWS * moves for ours, moves in missed)
    # A difference has the noise of two rows.
    return bool(follows and missed[0][0] / 2 < _QUICK * model.squares.mean())


def could_tell(estimate: Estimate, tabular: bool) -> bool:
    """Whether there is enough data for a noticeable effect to have shown."""
    unexplained = estimate.squares.mean() / max(np.nanvar(estimate.true_scores), 1e-300)
    rows = len(estimate.rows) / (1 if tabular else 2)  # differences have twice the noise
    return bool(_RELATED**2 * min(unexplained, 1) / rows < _NOTICEABLE)


def _differences(
    estimate: Estimate, first: np.ndarray, second: np.ndarray, rows: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each block length, how both tables' block means change, within a recording and a fold.

    Last come the changes from one recording to the next, for runs that each hold a steady state.
    Targets that are labelled alike are strung together.
    """
    known = ~np.isnan(first) if rows is None else ~np.isnan(first) & rows[:, None]
    for targets in same_rows(known):
        at = np.flatnonzero(known[:, targets[0]])
        at = at[np.argsort(estimate.folds[at], kind="stable")]
        folds, both = estimate.folds[at], np.stack([first[at][:, targets], second[at][:, targets]])
        fresh = (np.diff(folds, prepend=-1) != 0) | (
            np.diff(estimate.recordings[at], prepend=-1) != 0
        )
        stretches = np.cumsum(fresh)
        ages = np.arange(len(at)) - np.searchsorted(stretches, stretches)
        for begins, within in [*((ages % n == 0, stretches) for n in _BLOCKS), (fresh, folds)]:
            firsts = np.flatnonzero(begins)
            if (neighbours := np.diff(within[firsts]) == 0).sum() >= _FEWEST:
                sizes = np.diff(firsts, append=len(at))[:, None]
                changes = np.diff(np.add.reduceat(both, firsts, axis=1) / sizes, axis=1)
                ours, theirs = changes[:, neighbours]
                yield (ours - ours.mean(axis=0)).ravel(), (theirs - theirs.mean(axis=0)).ravel()


def _grouped(values: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(values))
    return np.add.reduceat(values, np.arange(count) * len(values) // count)


def _score(gains: np.ndarray, groups: int) -> float:
    """How surely the mean gain is above zero."""
    if len(gains) < 2:
        return 0.0
    sums = _grouped(gains, groups)
    return _as_normal(sums.mean() / (sums.std(ddof=1) + 1e-300) * np.sqrt(len(sums)), len(sums))


def _correlation_score(first: np.ndarray, second: np.ndarray) -> float:
    """Fisher's z over its jackknife error, so that one great event is not evidence by itself."""
    groups = min(_GROUPS, len(first) // 2)
    sums = np.array([_grouped(p, groups) for p in (first * second, first**2, second**2)])
    cross, left, right = sums.sum(axis=1, keepdims=True) - np.column_stack([np.zeros(3), sums])
    correlations = cross / np.sqrt(np.maximum(left * right, 1e-300))
    whole, *without_each = np.arctanh(correlations.clip(-0.9999, 0.9999))
    # Few groups often agree by luck, so the error is never less than independent pairs have.
    error = max(np.std(without_each) * np.sqrt(groups - 1), 1 / np.sqrt(len(first)))
    return _as_normal(whole / error, groups)


def _as_normal(t: float, groups: int) -> float:
    """Student's t as the normal score with the same tail, by Wallace's approximation."""
    free, t = groups - 1, float(np.clip(t, -1e100, 1e100))
    return float(
        np.sign(t) * (8 * free + 1) / (8 * free + 3) * np.sqrt(free * np.log1p(t * t / free))
    )

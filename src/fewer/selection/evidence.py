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
from fewer.selection.class_evidence import DRAW, MEASURABLE, RELATED, gain_score, gain_share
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
# Unrelated walks gain in every fold about one time in four, and far less often in separate
# recordings. With that behind them, the changes need show less.
_BACKED, _BACKED_APART = 2.7, 2.0
_STEADY = 3.5  # a gain in the residuals themselves: a search finds 2.5 by luck among a few inputs
# Of the squared changes, what is left with an input that plainly helps. Less gain may only mean
# that the other inputs are fitted better, once something has soaked up the drift.
_PLAINLY = 0.5
# A model follows closely if it misses this share of the squared changes, between blocks of up to
# 16 rows. One that misses more has room for inputs that act too slowly or subtly to be proven.
_FOLLOWS = 0.07
_LARGE = 0.3  # of the squared error: luck seldom gains so much, even on rows too few for a test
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
    if data.task.continuous and (np.bincount(model.folds, gains) > 0).all():
        apart = len(np.unique(model.recordings)) > model.folds.max() >= 2
        needed = _BACKED_APART if apart else _BACKED
    return any(_correlation_score(*pair) > needed for pair in pairs)


@dataclass(frozen=True)
class Support:
    """What one input does for a model, from retraining without it."""

    measurable: bool  # whether leaving it out hurts by more than luck
    spurious: bool  # whether it only helps with recordings' starts, or fits drift or noise by luck
    evidence: float  # that it helps, in standard errors; in a time series, with the changes
    costs: dict[str, float] = field(default_factory=dict)  # how much more of each class is missed

    @staticmethod
    def of(problem: Problem, plan: Plan, i: int, model: Estimate, without: Estimate) -> "Support":
        if problem.data.stretches is not None:
            return _for_classes(problem, i, model, without)
        if problem.data.tabular:
            return _in_table(model, without)
        return _in_series(problem, plan, i, model, without)


def _for_classes(problem: Problem, i: int, model: Estimate, without: Estimate) -> Support:
    """An input with no measurable gain and no sign of its own only fits by luck."""
    costs = {name: without.target_errors[name] - e for name, e in model.target_errors.items()}
    score = gain_score(problem, model, without)
    real = i in problem.proven or (score > RELATED and gain_share(model, without) > DRAW)
    if problem.data.tabular:  # no sign is sought in a table, so a weak input may well be real
        real |= not _is_close(model)
    return Support(real and score > MEASURABLE, not real, score, costs)


def _in_table(model: Estimate, without: Estimate) -> Support:
    gains = without.squares - model.squares
    score = _score(gains, len(gains))
    spurious = score < _MEASURABLE and not _is_large(gains, model) and _is_close(model)
    return Support(score > _MEASURABLE, spurious, score)


def _in_series(problem: Problem, plan: Plan, i: int, model: Estimate, without: Estimate) -> Support:
    gains, settled = without.squares - model.squares, model.settled(_SETTLING)
    in_changes, plainly = 0.0, False
    for ours, theirs in _differences(model, model.residuals, without.residuals, settled):
        score = _score(theirs**2 - ours**2, _GROUPS)
        in_changes = max(in_changes, score)
        plainly |= score > _RELATED and ours @ ours < _PLAINLY * (theirs @ theirs)
    in_levels = _score(gains[settled], _STRETCHES)
    measurable = bool(gains[settled].sum() > 0 and max(in_levels, in_changes) > _MEASURABLE)

    def is_real() -> bool:
        missed = _missed_changes(model, settled)
        if all(ours >= _FOLLOWS * moves for ours, moves in missed):
            return True  # in noisy data many inputs help a little, and none can prove it
        if (measurable or _is_large(gains, model)) and _mostly_quick(model, missed):
            return True  # a gain within quick noise is no drift
        readings = _readings(problem, plan, i, model.rows)
        aims = without.residuals, model.true_scores
        return any(_moves_with(model, own, readings, settled) for own in aims)

    real = plainly or is_real()
    return Support(measurable and real, not real, in_changes)


def is_related(problem: Problem, baseline: Estimate, i: int) -> bool:
    """Whether an input's changes match a target's. Any may tell a class, by its spread alone."""
    if not baseline.task.continuous:
        return True
    readings = _readings(problem, problem.plan, i, baseline.rows)
    return _moves_with(baseline, baseline.residuals, readings)


def _readings(problem: Problem, plan: Plan, i: int, rows: np.ndarray) -> np.ndarray:
    """An input's sources on some rows, and their averages, since an effect may build up."""
    sources = problem.data.sources_of([i])
    sources += [s for s in problem.memory(plan) if s.position in problem.data.channels_of([i])]
    terms = [term for s in sources for term in (s.base, s.base.smooth(8))]
    return Features(problem, Program(terms)).at(rows)


def _moves_with(
    estimate: Estimate, aims: np.ndarray, readings: np.ndarray, rows: np.ndarray | None = None
) -> bool:
    """Whether an input's own changes match those of `aims`: the targets, or their residuals."""
    return any(
        abs(_correlation_score(*pair)) > _RELATED
        for aim in aims.T[:_TARGETS]
        for channel in readings.T
        for pair in _differences(estimate, aim[:, None], channel[:, None], rows)
    )


def _is_large(gains: np.ndarray, model: Estimate) -> bool:
    return bool(gains.mean() > _LARGE * model.squares.mean())


def _is_close(model: Estimate) -> bool:
    """Whether so little is left unexplained that an input which helps would plainly show."""
    return bool(model.squares.mean() < _FOLLOWS * np.nanvar(model.true_scores, axis=0).mean())


def _missed_changes(model: Estimate, settled: np.ndarray) -> list[tuple[float, float]]:
    """For blocks of up to 16 rows, the mean squared changes of the residuals and of the labels."""
    pairs = _differences(model, model.residuals, model.true_scores, rows=settled)
    return [(np.mean(ours**2), np.mean(moves**2)) for ours, moves in islice(pairs, 3)]


def _mostly_quick(model: Estimate, missed: list[tuple[float, float]]) -> bool:
    """Whether the error is noise that lasts a few rows, rather than drift or recordings' starts."""
    # A difference has the noise of two blocks.
    noise = max(ours * rows / 2 for (ours, _), rows in zip(missed, _BLOCKS[:2], strict=False))
    return bool(noise >= _QUICK * model.squares.mean())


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
        folds, tables = estimate.folds[at], [own[at[:, None], targets] for own in (first, second)]
        fresh = (np.diff(folds, prepend=-1) != 0) | (
            np.diff(estimate.recordings[at], prepend=-1) != 0
        )
        stretches = np.cumsum(fresh)
        ages = np.arange(len(at)) - np.searchsorted(stretches, stretches)
        for begins, within in [*((ages % n == 0, stretches) for n in _BLOCKS), (fresh, folds)]:
            firsts = np.flatnonzero(begins)
            if (neighbours := np.diff(within[firsts]) == 0).sum() >= _FEWEST:
                sizes = np.diff(firsts, append=len(at))[:, None]
                ours, theirs = (_changes(own, firsts, sizes, neighbours) for own in tables)
                yield ours, theirs


def _changes(
    table: np.ndarray, firsts: np.ndarray, sizes: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    means = table if len(firsts) == len(table) else np.add.reduceat(table, firsts) / sizes
    changes = np.diff(means, axis=0)[neighbours]
    changes -= changes.mean(axis=0)
    return changes.ravel()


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

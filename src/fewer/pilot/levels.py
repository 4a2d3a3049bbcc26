"""Takes from the targets what no input explains: each machine's offset, or a slow drift.

Left in, a level is fitted by whichever inputs happen to share its ups and downs, and it hides
the inputs that matter. Errors are still measured against the targets as they were.
"""

from dataclasses import replace

import numpy as np

from fewer.data.sources import term_bank
from fewer.linalg.least_squares import LeastSquares
from fewer.models.filters import looks
from fewer.pilot.fit import Pilot
from fewer.terms import Program
from fewer.training.model import Model
from fewer.training.sums import Features

_BLOCK = 64  # labels: long for the models' short memory, and short for a drift
_TERMS, _MOST_TERMS, _MOST_VALUES = 5, 200, 10_000_000
_LOCAL_TERMS = 24
_SIGNIFICANT = 4.5  # standard errors: the best of 200 unrelated terms reaches about 3
_FOLLOWED = 3.0  # the same for a drift: a fit to unrelated walks passes 2 once in ten times
_FEWEST_BLOCKS = 12
# Taking a level out also takes what a better model might have made of it. So it is only done in
# plain cases: the level is this many times the noise's variance, and a drift is either large,
# with linear terms that give a good account of the quick changes, or they give a full account.
_OVER_NOISE = 3.0
_LARGE = 0.25  # of the target's variance
_GOOD_ACCOUNT, _FULL_ACCOUNT = 0.65, 0.05  # of the variance within blocks, what is left
_UNEXPLAINED = 0.9  # of a level's variance: where a model leaves this much, it has no skill
# A few offsets are easily fitted by luck. So with n recordings, a model must leave less than
# (n / 12)**2 of their variance, which unrelated offsets seldom do.
_MANY_RECORDINGS = 12
# Nor may it then leave this many times the noise's variance within blocks, as it does where it
# leans on sensors whose own ups and downs mean nothing.
_SPOILT = 3.0


def with_levels(pilot: Pilot, model: Model) -> Pilot:
    data, closer = pilot.data, pilot.of(model)
    levels, notes = np.zeros(data.targets.shape), []
    for k, name in enumerate(data.target_names):
        rows = np.flatnonzero(~np.isnan(pilot.residuals[:, k]))
        recordings = np.unique(data.wholes[rows], return_inverse=True)[1]
        blocks = _blocks(recordings)
        if len(rows) < 2 * _BLOCK // 3 or not _mostly_slow(pilot.residuals[rows, k], blocks):
            continue
        left, missed = _left_by_local_fit(pilot, rows, blocks, k)
        offsets, block_means = _means(left, recordings), _means(left, blocks)
        fast, drift = np.var(left - block_means), np.var(block_means - offsets)
        machines = drift < fast and np.var(offsets) > _OVER_NOISE * fast
        plain = missed < (_GOOD_ACCOUNT if np.var(block_means) > _LARGE else _FULL_ACCOUNT)
        drifts = plain and drift > fast and np.var(block_means) > _OVER_NOISE * fast
        if not machines and not drifts:
            continue
        allowed = min((np.ptp(recordings) + 1) ** 2 / _MANY_RECORDINGS**2, _UNEXPLAINED)
        enough = fast + (allowed if machines else _UNEXPLAINED) * np.var(block_means)
        residuals = (own.residuals[rows, k] for own in (pilot, closer))
        explaining = (own for own in residuals if np.mean(own**2) < enough)
        if machines:
            most = np.inf if allowed == _UNEXPLAINED else _SPOILT * fast
            explained = any(np.var(own - _means(own, blocks)) < most for own in explaining)
        else:
            explained = any(_follows(left - own, left, blocks) for own in explaining)
        if explained:
            continue
        level = _moving_mean(left, recordings) if drifts else offsets
        level = (level - level.mean()) * data.task.scale[k]
        levels[:, k] = np.interp(np.arange(len(data)), rows, level)
        notes.append(_note(name, float(level.std()), machines))
    if not notes:
        return pilot
    return pilot.on(replace(data, levels=levels, notes=[*data.notes, *notes]))


def _blocks(recordings: np.ndarray) -> np.ndarray:
    """Each row's block, none of which spans two recordings."""
    ages = np.arange(len(recordings)) - np.searchsorted(recordings, recordings)
    return np.cumsum(ages % _BLOCK == 0) - 1


def _means(values: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """For each row, the mean over its stretch."""
    sizes = np.bincount(stretches)
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=0)
    return (sums.T / sizes).T[stretches]


def _mostly_slow(residuals: np.ndarray, blocks: np.ndarray) -> bool:
    slow = _means(residuals, blocks)
    return bool(slow @ slow > np.sum((residuals - slow) ** 2))


def _left_by_local_fit(
    pilot: Pilot, rows: np.ndarray, blocks: np.ndarray, k: int
) -> tuple[np.ndarray, float]:
    """Target k less a few linear terms for its changes within blocks, and the share missed."""
    data, problem = pilot.data, pilot.problem
    sources = [*data.sources_of(pilot.inputs), *pilot.memory]
    terms, _ = term_bank(sources, lambda x: looks(x)[:_TERMS], _MOST_TERMS)
    sample = blocks % -(-len(rows) * len(terms) // _MOST_VALUES) == 0
    own = np.unique(blocks[sample], return_inverse=True)[1]
    values, truth = Features(problem, Program(terms)).at(rows[sample]), data.scores[rows, k]
    values, local = (each - _means(each, own) for each in (values, truth[sample]))
    fit = LeastSquares(
        column=lambda j: values[:, j] @ values,
        diagonal=np.einsum("ij,ij->j", values, values) * (1 + 1e-9),
        cross=(local @ values)[None],
        total=float(local @ local),
        most=_LOCAL_TERMS,
    )
    step, left = fit.at([]), local
    while more := fit.best_addition(step):
        moved = left - (less := local - values[:, fit.order] @ fit.solve()[0][:, 0])
        # Neighbouring rows agree, so the standard error is taken from whole blocks, or from
        # short runs where blocks are too few.
        runs = own if own[-1] >= _FEWEST_BLOCKS else np.arange(len(own)) // 4
        if moved @ moved < _SIGNIFICANT * np.linalg.norm(np.bincount(runs, moved * less)):
            break
        step, left = more, less
    if not fit.at(step.subset).subset:
        return truth, 1.0
    chosen = Features(problem, Program([terms[j] for j in fit.order])).at(rows)
    return truth - chosen @ fit.solve()[0][:, 0], step.loss / fit.total


def _follows(fitted: np.ndarray, drift: np.ndarray, blocks: np.ndarray) -> bool:
    """Whether a fit follows the drift's changes too, as it would not by luck."""
    firsts = np.flatnonzero(np.diff(blocks, prepend=-1))
    ours, theirs = (np.diff(_means(own, blocks)[firsts]) for own in (fitted, drift))
    return bool(ours @ theirs > _FOLLOWED * np.linalg.norm(ours * theirs))


def _moving_mean(values: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """Over a block around each row, within its recording."""
    at, sums = np.arange(len(values)), np.r_[0, np.cumsum(values)]
    first = np.maximum(at - _BLOCK // 2, np.searchsorted(recordings, recordings))
    last = np.minimum(at + _BLOCK // 2 + 1, np.searchsorted(recordings, recordings, "right"))
    return (sums[last] - sums[first]) / (last - first)


def _note(target: str, sd: float, machines: bool) -> str:
    if machines:
        return (
            f"Levels differ between the recordings: {target!r} has offsets with an SD of {sd:.3g} "
            "that no input explains. Inputs were chosen on what happens within recordings. The "
            "expected error is that on a new machine, with an offset of its own."
        )
    return (
        f"The level of {target!r} drifts, with an SD of {sd:.3g}, and no input explains that. "
        "Inputs were chosen on the quicker changes. The expected error includes the drift."
    )

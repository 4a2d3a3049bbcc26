"""Finds out cheaply whether a state-space model would beat another. On most data it would not."""

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import FOLDS, Plan, Split
from fewer.models.state_space import StateSpace
from fewer.models.state_space.efforts import GLANCES, TRIAL, Rules
from fewer.models.state_space.identify import Job, series_of
from fewer.models.state_space.series import EARLY
from fewer.models.state_space.starts import Starts
from fewer.training.label_groups import ahead_by_group
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Trainer
from fewer.workers.parallel import Workers

_FEWEST_LABELS = 200  # the least system with units has 40 weights
# Its share of the rival's error, at most, in the typical fold. A lesser gain isn't worth ten
# times the time. On the first folds alone, luck gets the benefit of the doubt.
WINS, _DOUBT = 0.8, 1.12
_PLAINLY = 0.3  # two folds with this share settle it
_TELLING = (0.1, 2.0)  # shares beyond these say no more: a short fit may go astray in one fold
# Of the targets' SD. If a short fit or the rival errs less than the first, the law is clean, and a
# longer fit may get far better. Up to the second it may too, with `_NEAR` times the rival's error.
_CLEAN, _NEAR = (0.2, 0.35), 1.25
_PROMISING = 0.45  # of the rival's error in the changes: modes gain less than that by luck
_USUAL_ROWS, _MOST_MORE = 15_000, 4  # a trial's work grows with further rows, up to fourfold
_FEW_INPUTS = 2  # their search is over so soon that the time for a trial is there
_EXACT = 1e-4  # of the targets' SD: a rival that errs less leaves only rounding
_PAST = 4  # residuals from which the next is foretold


def error_ratio(
    problem: Problem, inputs: Subset, rival: np.ndarray, related: bool, workers: Workers
) -> float:
    """Its error over the rival's, out of fold. Infinite as soon as it can't be expected to win.

    `rival` has the other model's out-of-fold residuals in scores, and NaN where there are none.
    `related` says whether that model found any input of use.
    """
    data, splits = problem.data, problem.plan.splits[::-1]
    if min(np.sum(~np.isnan(rival), axis=0)) < _FEWEST_LABELS or not _leaves_room(rival):
        return np.inf
    lengths = np.bincount(data.recordings)[data.recordings]
    counted = ~np.isnan(rival) & (data.ages >= np.minimum(lengths // 20, EARLY))[:, None]

    def squares(rules: Rules, split: Split) -> np.ndarray:
        """Its own, the rival's, and the labels."""
        plan, rows = Plan(split[0], (split,)), problem.rows(split[1])
        memory = problem.memory(problem.plan)
        model = ahead_by_group(StateSpace().under(rules), problem, {plan: inputs}, workers, memory)
        ensemble = Ensemble(model, problem, inputs, workers, memory)
        [step] = Trainer(ensemble, plan, inputs).train([inputs])
        both = np.array([data.scores[rows] - step.validation, rival[rows]]) * data.task.importance
        return np.r_[np.sum(both[:, counted[rows]] ** 2, axis=1), counted[rows].sum()]

    def shows_a_law(glance: Rules) -> bool:
        own, theirs, labels = squares(glance, splits[0])
        clean, fair = labels * np.square(_CLEAN)
        near = own <= max(WINS**2 * theirs, min(_NEAR**2 * theirs, fair))
        return bool(near or min(own, theirs) <= clean)

    # A rival without inputs jumps between the folds' means, which would flatter the modes.
    promising = _modes_beside(problem, inputs, rival if related else data.scores) < _PROMISING
    # States follow a trend with no input at all, and any input would get the credit.
    if not (related or promising):
        return np.inf
    if len(inputs) > _FEW_INPUTS and not promising and not any(map(shows_a_law, GLANCES)):
        return np.inf
    logs, [effort] = [], TRIAL.efforts
    # A rival with many rows has had more time, and needs a closer fit to beat.
    work = effort.work * np.clip(len(data) / _USUAL_ROWS, 1 + 2 * promising, _MOST_MORE)
    trial = TRIAL._replace(efforts=(effort._replace(work=work),))
    for split in splits[:FOLDS]:
        own, theirs, labels = squares(trial, split) + 1e-300
        logs.append(np.log(np.clip(np.sqrt(own / theirs), *_TELLING)))
        ratio, left = float(np.exp(np.mean(logs))), min(len(splits), FOLDS) - len(logs)
        # A close fit that loses may have had bad luck with its starts, and gets a second chance.
        close = (
            left and len(logs) == 1 and own < (_CLEAN[0] / 2) ** 2 * labels and ratio < _TELLING[1]
        )
        if ratio >= WINS * _DOUBT**left and not close:
            return np.inf
        if ratio < _PLAINLY and len(logs) > 1:
            break
    return ratio


def _modes_beside(problem: Problem, inputs: Subset, rival: np.ndarray) -> float:
    """The error of a few linear modes over the rival's, in the changes of the first targets.

    That takes no fit, and shows an integrator that a short fit would let drift off.
    """
    own, targets = problem.groups[0], problem.data.label_groups[0]
    job = Job(own.plan.cells, tuple(own.data.sources_of(inputs)), ())
    return Starts(series_of(own, job)).beside(rival[:, targets] @ own.directions)


def _leaves_room(residuals: np.ndarray) -> bool:
    """Missed dynamics leave residuals that follow from their own past. The rest is taken for
    noise, which no model can win. Sparse labels can't tell."""
    for column in residuals.T:
        runs = np.lib.stride_tricks.sliding_window_view(column, _PAST + 1)
        runs = runs[:: 1 + len(runs) // 4096]
        runs = runs[~np.isnan(runs).any(axis=1)]
        if np.nanmean(column**2) < _EXACT**2:
            continue
        if len(runs) < _FEWEST_LABELS // 2:
            return True
        noise = runs[:, -1] - runs[:, :-1] @ np.linalg.lstsq(runs[:, :-1], runs[:, -1])[0]
        if noise @ noise < WINS**2 * (runs[:, -1] @ runs[:, -1]):
            return True
    return False

"""Chooses how seldom each kept sensor may be read.

Every doubling of a period is ranked by how far it moves the fitted model's scores, for the readings
that it saves. Bisection then finds how many of them a retrained model can bear.
"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from fewer.data.dataset import Dataset
from fewer.predictor.watch import LONGEST_PERIOD
from fewer.selection.candidate import Candidate
from fewer.selection.moves import Probe
from fewer.selection.refit import refit
from fewer.selection.sizing import beyond, margin
from fewer.training.model import Model
from fewer.workers.parallel import Workers

_PERIODS = 2 ** np.arange(LONGEST_PERIOD.bit_length())  # powers of two wake sensors together


def put_to_sleep(final: Candidate, model: Model, tolerance: float, workers: Workers) -> Candidate:
    """The candidate on held readings, whose data has the periods."""
    data = final.problem.data
    doublings = _ranked_doublings(final) if final.subset else []

    def asleep(count: int) -> Candidate:
        periods = dict.fromkeys(data.columns_of(final.subset), 1)
        for i in doublings[:count]:
            periods |= {name: 2 * periods[name] for name in data.inputs[i].columns}
        return replace(final, problem=replace(final.problem, data=data.asleep(periods)))

    def is_too_many(count: int) -> bool:
        tried = refit(asleep(count).on_all_rows, model, workers)
        pairs = zip(_models(tried), _models(final), strict=True)
        return any(_is_worse(held, awake, tolerance) for held, awake in pairs)

    count = bisect_left(range(1, len(doublings) + 1), True, key=is_too_many)
    return refit(asleep(count), model, workers) if count else asleep(0)


def _models(candidate: Candidate) -> list[Candidate]:
    return [candidate.on_all_rows, *candidate.fallbacks.values()]


def _is_worse(held: Candidate, awake: Candidate, tolerance: float) -> bool:
    """The loss is smoother than a share of wrong answers, and so counts too."""
    worse = beyond(held.within.estimate, awake.within.estimate, tolerance).any()
    return bool(worse or held.steps[0].loss > margin(tolerance) * awake.steps[0].loss + 1e-9)


def _ranked_doublings(final: Candidate) -> list[int]:
    """An input for each doubling, from the most harmless on."""
    data = final.problem.data
    probe = Probe(data, final.estimate, data.columns_of(final.subset))
    harms = np.zeros((len(_PERIODS), len(probe.inputs)))
    for k, period in enumerate(_PERIODS.tolist()[1:], 1):
        held = data.table(probe.channels, probe.rows - data.ages[probe.rows] % period)
        for each in _models(final):
            moves = probe.moves(each.steps[0].parts or [], held)
            squares = [np.mean((move * data.task.ranking_weights) ** 2) for move in moves]
            harms[k] = np.maximum(harms[k], np.divide(squares, each.steps[0].loss ** 2 + 1e-18))
    # A doubling can't come before the one that it builds on.
    costs = np.maximum.accumulate(np.diff(harms, axis=0) * _PERIODS[1:, None])
    ranked = np.argsort(costs, axis=None, kind="stable") % len(probe.inputs)
    return [probe.inputs[k] for k in ranked if _may_sleep(data, probe.inputs[k])]


def _may_sleep(data: Dataset, i: int) -> bool:
    """A change from row to row, of a meter or of the target, needs every row."""
    meter = any(data.channels[c].differenced for c in data.inputs[i].channels)
    return not meter and i not in data.changing_inputs | data.calendar_inputs

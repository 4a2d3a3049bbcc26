"""Finds kept inputs that show no relation to the targets, where one would plainly show.

An input that merely drifts along can lower every error out of fold, even that of the quick changes:
once it has soaked up the drift, the other inputs are fitted better. But its own changes show in no
residual.
"""

import numpy as np

from fewer.data.dataset import Subset
from fewer.diagnostics.horizon import wanders
from fewer.selection.candidate import Candidate
from fewer.selection.evidence import QUICK, gain_is_real, related_inputs
from fewer.selection.nested import NestedSearch
from fewer.selection.sizing import beats

# Of the targets' squared changes over up to 4 rows. Where every model misses more, an input that
# helps may not show: a noisy sensor of a slow quantity has no quick changes in common with it.
_CLOSELY, _CLOSELY_ROWS = 0.6, 4


def unsupported(
    search: NestedSearch, path: list[Candidate], chosen: Candidate, tolerance: float
) -> Subset:
    problem, objective, baseline = search.problem, search.main.objective, search.baseline
    data, inputs, guess = problem.data, objective.everything, baseline.compared_validation
    if search.method.is_final or data.tabular or not data.task.continuous:
        return frozenset()
    missed = [candidate.compared_validation.squared_changes(_CLOSELY_ROWS) for candidate in path]
    if not np.any(np.array(missed) < _CLOSELY * guess.squared_changes(_CLOSELY_ROWS)):
        return frozenset()
    # The search picked from all inputs, so each test is corrected for all of them.
    related = related_inputs(problem, inputs, guess, QUICK)
    related |= data.inputs_of(source.channel.column for source in problem.memory(problem.plan))
    if chosen.subset <= related | search.limits.keep:
        return frozenset()
    found: Subset = frozenset()
    for i, without in sorted(search.without_each(chosen).items(), key=lambda p: p[1].judged.error):
        rest = chosen.subset - found - {i}
        if i in related or len(rest) < search.limits.fewest:
            continue
        if i in related_inputs(problem, inputs, without.compared, QUICK):
            continue
        if found:
            without = search.candidate([objective.whole(objective.step(rest))])
        # A product of two inputs shows in no correlation, and neither may a very slow response.
        if any(wanders(data.values[:, channel]) for channel in data.inputs[i].channels):
            helps = gain_is_real(without, chosen.on_all_rows, shortest=QUICK + 1, tries=len(inputs))
        else:
            helps = beats(chosen.on_all_rows, without, tolerance)
        if not helps:
            found |= {i}
    return found

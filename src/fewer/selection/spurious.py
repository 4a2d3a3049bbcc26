"""Finds kept inputs whose gain is spurious regression.

An input that merely drifts along can lower every error out of fold, even that of the quick changes:
once it has soaked up the drift, the other inputs are fitted better. But its own changes show
neither in the targets nor in the residuals.
"""

import numpy as np

from fewer.data.dataset import Subset
from fewer.diagnostics.horizon import wanders
from fewer.selection.candidate import Candidate
from fewer.selection.evidence import QUICK, gain_is_real, related_inputs
from fewer.selection.nested import NestedSearch
from fewer.selection.sizing import beats

# The most that the best model may miss of the targets' squared changes over up to 4 rows. Beyond
# it, a real input may not show: a noisy sensor of a slow quantity shares no quick changes with it.
_MOST_MISSED, _MISSED_ROWS = 0.6, 4


def spurious_inputs(
    search: NestedSearch, path: list[Candidate], chosen: Candidate, tolerance: float
) -> Subset:
    """Those of the chosen inputs that show no relation to the targets, where one would show."""
    problem, objective, null = search.problem, search.main.objective, search.baseline
    if search.method.is_final or not _relations_would_show(path, null):
        return frozenset()
    # The search picked from all inputs, so each test is corrected for all of them.
    data, inputs = problem.data, objective.everything
    # Where the chosen ones pass Bonferroni's stricter correction, the others need no test.
    times = -(-len(inputs) // len(chosen.subset))
    if chosen.subset <= related_inputs(
        problem, chosen.subset, null.within.validation, QUICK, times
    ):
        return frozenset()
    related = related_inputs(problem, inputs, null.within.validation, QUICK)
    related |= data.inputs_of(source.channel.column for source in problem.memory(problem.plan))
    if not related or chosen.subset <= related | search.limits.keep:
        return frozenset()

    def helps(i: int, without: Candidate) -> bool:
        """A product of two inputs shows in no correlation, and neither may a slow response."""
        if any(wanders(data.values[:, channel]) for channel in data.inputs[i].channels):
            return gain_is_real(
                without, chosen.on_all_rows, shortest=QUICK + 1, comparisons=len(inputs)
            )
        return beats(chosen.on_all_rows, without, tolerance)

    found, each = frozenset[int](), search.without_each(chosen)
    for i in sorted(each.keys() - related, key=lambda i: each[i].within.estimate.error):
        rest = chosen.subset - found - {i}
        if len(rest) < search.limits.fewest:
            break
        if i not in related_inputs(problem, inputs, each[i].within.estimate, QUICK):
            # Of two copies, each looks needless only while the other is there.
            without = search.trained_on_all_rows(rest) if found else each[i]
            found |= set() if helps(i, without) else {i}
    return found


def _relations_would_show(path: list[Candidate], baseline: Candidate) -> bool:
    """It takes a series long enough to test slow gains, whose quick changes a model follows."""
    null = baseline.within.validation
    if not null.task.continuous or all(group.each[-1].width <= QUICK for group in null.scales):
        return False
    missed = [candidate.within.validation.squared_changes(_MISSED_ROWS) for candidate in path]
    return bool(np.any(np.array(missed) < _MOST_MISSED * null.squared_changes(_MISSED_ROWS)))

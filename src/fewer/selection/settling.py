"""Last changes to one run's subset, once its size is chosen."""

from dataclasses import replace

from fewer.search.run import SearchRun
from fewer.selection import swaps
from fewer.selection.estimate import Estimate
from fewer.selection.evidence import Support
from fewer.selection.sizing import TIE
from fewer.training.problem import Problem
from fewer.training.trainer import Step


def worst_loss(run: SearchRun, step: Step, tolerance: float) -> float:
    """The most loss that counts as no real loss. Under 1% is the folds' luck."""
    return step.loss * (1 + max(tolerance, 1) / 100) + TIE * run.baseline.loss


def settled(run: SearchRun, step: Step, tolerance: float) -> Step:
    """With better or cheaper stand-ins, and without inputs that do nothing."""
    objective, search, new = run.objective, run.search, step
    limits, abilities = objective.limits, objective.abilities
    if search.trusts_ranking:
        new = swaps.improved(objective, new)
    if limits.priced:
        # The choice of size has judged every price, but a search that stops itself has not.
        doubted = {i for i in new.subset if search.stops_itself or limits.prices[i] == 0}
        worst = worst_loss(run, new, tolerance)
        new = swaps.without_idle(objective, new, worst, frozenset(doubted))
        new = swaps.cheapened(objective, new, worst)
    if abilities.ignores_inputs:
        new = swaps.without_unused(objective, new)
    return new


def supported(problem: Problem, run: SearchRun, step: Step) -> tuple[Step, dict[int, Support]]:
    """What each input does for the step, after dropping those that only seem to help.

    No model is trained without a required input: a user's pipeline may ask for it by name.
    """
    objective, plan = run.objective, replace(run.plan, held_out=())

    def validation(step: Step) -> Estimate:
        return Estimate.of(problem, [plan], [replace(step, scores=step.validation)])

    support: dict[int, Support] = {}
    step, doubted = objective.whole(step), sorted(step.subset - objective.limits.keep)
    while doubted:
        whole = validation(step)
        without = dict(zip(doubted, objective.without_each(step, doubted), strict=True))
        for i, own in without.items():
            support[i] = Support.of(problem, run.plan, i, whole, validation(own))
        subset = step.subset
        removable = frozenset() if run.search.is_final else objective.removable(subset)
        doubted = [i for i in doubted if support[i].spurious and i in removable]
        # Half at a time: of two copies, each looks needless only while the other is there.
        doubted.sort(key=lambda i: support[i].evidence)
        for _ in range(-(-len(doubted) // 2)):
            if (worst := doubted.pop(0)) in objective.removable(subset):
                subset -= {worst}
        step = step if subset == step.subset else objective.whole(objective.step(subset))
    return step, {i: own for i, own in support.items() if i in step.subset}

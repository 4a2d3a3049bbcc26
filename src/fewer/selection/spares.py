"""Adds the sensors that keep a set working when any one of it fails.

The search is made anew without each kept sensor, and with the others as given. What its size rule
then adds is that sensor's spare, and what it reaches is the best that can be had without it.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from fewer.data.dataset import Subset
from fewer.diagnostics.diagnose import without_input
from fewer.errors import InputError, counted, listed, shown
from fewer.search.objective import Objective
from fewer.selection import swaps
from fewer.selection.candidate import Candidate
from fewer.selection.choosing import Choice, choose
from fewer.selection.nested import NestedSearch
from fewer.selection.sizing import beats


class _Reference(NamedTuple):
    """The best that can be had without one input."""

    best: Candidate
    objective: Objective  # trains other sets without it, on all rows
    added: list[Subset]  # by each run of the search

    def is_met_by(self, subset: Subset, tolerance: float) -> bool:
        best = self.best.on_all_rows
        if best.subset <= subset:
            return True
        if not subset:
            return False
        step = self.objective.whole(self.objective.step(subset))
        return not beats(best, replace(best, steps=[step]), tolerance)


def with_spares(search: NestedSearch, choice: Choice, tolerance: float) -> Choice:
    """Its chosen set has the spares too, and a fallback to be fitted for each input."""
    chosen, problem, price = choice.chosen, search.problem, search.limits.price
    if not choice.predictive:
        return choice
    # A forecast of a change is added to the target's last value, which nothing can replace.
    without = search.without_each(chosen)
    harms = {i: without[i].within.estimate.error if i in without else 0 for i in chosen.subset}
    covered = sorted(
        chosen.subset - problem.data.changing_inputs - search.limits.given, key=lambda i: -harms[i]
    )
    kept, references = chosen.subset, dict[int, _Reference]()
    for i in covered:
        rest = kept - {i}
        if not rest or beats(chosen.on_all_rows, search.trained_on_all_rows(rest), tolerance):
            references[i] = _best_without(search, i, rest, tolerance)
            kept |= references[i].best.subset
        else:
            references[i] = _Reference(
                chosen, search.main.objective, [frozenset()] * len(search.runs)
            )

    def pruned(subset: Subset, optional: Subset) -> Subset:
        for spare in sorted(sorted(optional), key=lambda i: -price([i])):
            fewer = subset - {spare}
            if all(own.is_met_by(fewer - {i}, tolerance) for i, own in references.items()):
                subset = fewer
        return subset

    kept = pruned(kept, kept - chosen.subset)
    # One sensor may be able to stand in for several, or for less than the spare that was found.
    likely = swaps.likely_stand_ins(search.main.objective, chosen.subset)
    for shared, count in Counter(new for i in references for new in likely.get(i, [])).items():
        if (count > 1 or search.limits.priced) and shared in search.main.objective.known - kept:
            kept = min(kept, pruned(kept | {shared}, kept - chosen.subset), key=price)
    _check_limits(search, kept)
    spared = _trained(search, chosen, kept, [own.added for own in references.values()])
    memories = {i: own.best.problem.memories for i, own in references.items()}
    spares = sorted(kept - chosen.subset)
    backs = {
        spare: [
            i for i, own in references.items() if not own.is_met_by(kept - {i, spare}, tolerance)
        ]
        for spare in spares
    }
    cover = {i: memories.get(i, problem.memories) for i in [*covered, *spares]}
    return replace(choice, chosen=replace(spared, cover=cover), spares=backs)


def _best_without(search: NestedSearch, lost: int, rest: Subset, tolerance: float) -> _Reference:
    problem = without_input(search.problem, lost, search.workers, search.max_lag)
    again = search.again(problem, search.limits.without(lost, keep=rest))
    again.run()
    if not (choice := choose(again, tolerance)).predictive:
        raise InputError(
            f"No set can survive the loss of {shown(problem.data.inputs[lost].name)}: without it, "
            "nothing predicts the target. Add a second such sensor, or leave --spares out."
        )
    added = [step.subset - rest for step in choice.chosen.steps]
    return _Reference(choice.chosen, again.main.objective, added)


def _check_limits(search: NestedSearch, kept: Subset) -> None:
    limits = search.limits
    if not limits.allows(kept):
        price = f" at a price of {limits.price(kept):g}" * limits.priced
        names = listed((search.problem.data.inputs[i].name for i in sorted(kept)), 12)
        raise InputError(
            "No set within the limits was found that has a spare for every sensor. One has "
            f"{counted(len(kept), 'input')}{price}: {names}. Allow more, or raise the tolerance."
        )


def _trained(
    search: NestedSearch, chosen: Candidate, kept: Subset, added: list[list[Subset]]
) -> Candidate:
    """Each outer fold has its own set, with the spares that it found itself."""
    pruned = frozenset[int]().union(*(each[0] for each in added)) - kept
    subsets = [
        step.subset.union(*(each[k] - pruned for each in added)) if k else kept
        for k, step in enumerate(chosen.steps)
    ]
    own = dict(zip(search.runs, subsets, strict=True))
    return search.candidate(
        search.in_each_run(lambda run: run.objective.whole(run.objective.step(own[run])))
    )

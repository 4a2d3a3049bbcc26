"""The table of sizes, on the scale of the headline, and the sentence that explains the choice."""

from collections.abc import Callable, Iterator

import numpy as np

from fewer.errors import listed
from fewer.selection.candidate import Candidate
from fewer.selection.choosing import Choice
from fewer.selection.estimate import Estimate
from fewer.selection.nested import NestedSearch
from fewer.selection.result import Entry
from fewer.selection.sizing import beats, beyond


def on_one_scale(searched: float, final: float) -> Callable[[float], float]:
    """From the chosen set's error in the search and in the end: what any error would become.

    Errors near the chosen set's change by the same factor, which keeps the percentages that the
    size rule saw. A far worse set lacks inputs, and a better model can't make up for those.

    >>> [round(on_one_scale(0.2, 0.16)(error), 2) for error in (0.15, 0.2, 0.25, 1.0)]
    [0.12, 0.16, 0.2, 0.92]
    """
    factor = final / searched if searched else 1.0
    shift = final - factor * searched
    return lambda error: error + (factor - 1) * min(error, 2 * searched) + shift


def restated(path: list[Entry], kept: list[str], errors: Entry) -> list[Entry]:
    """The path, where the chosen entry has new `errors`, and the other entries follow it."""
    chosen = next((entry for entry in path if entry.inputs == kept), None)
    if chosen is None:
        return path

    def moved(entry: Entry) -> Entry:
        new = Entry(entry)
        for key in "validation_error", "expected_error":
            if errors.get(key) is not None:
                new[key] = on_one_scale(chosen[key], errors[key])(entry[key])
        if entry.fold_errors and entry.expected_error:
            factor = new.expected_error / entry.expected_error
            new["fold_errors"] = [factor * error for error in entry.fold_errors]
        new["target_errors"] = {
            name: on_one_scale(chosen.target_errors[name], errors.target_errors[name])(error)
            for name, error in entry.target_errors.items()
            if name in errors.target_errors
        }
        return new

    return [Entry(entry | errors) if entry is chosen else moved(entry) for entry in path]


def table_of_sizes(
    search: NestedSearch, choice: Choice, final: Candidate, tolerance: float
) -> list[Entry]:
    chosen, data, price = choice.chosen, search.problem.data, search.limits.price
    candidates = {price(candidate.subset): candidate for candidate in choice.path}
    candidates |= {price(chosen.subset): chosen} if chosen.subset else {}
    entries = []
    for cost, candidate in sorted(candidates.items()):
        looks_better = beyond(chosen.size_estimate, candidate.size_estimate, tolerance)[0]
        real = choice.predictive and (choice.shrunk or beats(candidate, chosen, tolerance))
        lucky = bool(looks_better and not real)
        entry = Entry(inputs=data.columns_of(candidate.subset), price=cost, may_be_luck=lucky)
        if worse := _worse_targets(candidate, chosen, tolerance) * (cost < price(chosen.subset)):
            entry["worse_for"] = worse
        entries.append(Entry(entry | _errors(candidate, candidate.size_estimate)))
    return restated(entries, data.columns_of(chosen.subset), _errors(final, final.estimate))


def _worse_targets(other: Candidate, chosen: Candidate, tolerance: float) -> list[str]:
    """The targets or classes for which a set falls behind, though it comes close overall."""
    theirs, ours = other.within.size_estimate, chosen.within.size_estimate
    overall, *each = beyond(theirs, ours, tolerance)
    names = [ours.task.targets[k].name for k in np.flatnonzero(each)]
    return [] if overall else list(dict.fromkeys(names))


def _errors(candidate: Candidate, estimate: Estimate) -> Entry:
    return Entry(
        validation_error=candidate.validation.error,
        expected_error=estimate.error if candidate.nested else None,
        fold_errors=estimate.fold_errors if candidate.nested else None,
        target_errors=estimate.target_errors,
    )


def size_reason(
    search: NestedSearch, choice: Choice, table: list[Entry], tolerance: float
) -> str | None:
    """How the chosen set follows from the table."""
    if not choice.predictive:
        return None
    data = search.problem.data
    if search.limits.barred:
        return "You named the inputs, so no other set was tried."
    if choice.spares:
        return (
            "The chosen set has spares: with any one sensor lost, it stays within the tolerance "
            "of the best that can be had without that sensor."
        )
    if choice.shrunk:
        return "The size limit decided: no model that fits it does better with a larger set."
    if search.method.stops_itself:
        priced = ", and then those that add too little for their price" * search.limits.priced
        return f"The search drops inputs while that helps or a constraint demands it{priced}."
    reason = (
        f"The chosen set is the {'cheapest' if search.limits.priced else 'smallest'} that is "
        f"{data.task.tolerance_in_words(tolerance)}."
    )
    if any(entry.may_be_luck and "worse_for" not in entry for entry in table):
        reason += ' Sets marked "may be luck" don\'t count: their gain is too unsteady to trust.'
    if data.offsets is not None:
        reason += " The sets are compared within recordings, without the offsets that they share."
    return " ".join([reason, *dict.fromkeys(_against_cheaper_sets(search, choice, tolerance))])


def _against_cheaper_sets(search: NestedSearch, choice: Choice, tolerance: float) -> Iterator[str]:
    """Why a cheaper set wasn't chosen, where its overall error doesn't say so."""
    chosen, price = choice.chosen, search.limits.price
    task, ours = chosen.problem.data.task, chosen.within.size_estimate
    dearer = [c for c in choice.path if price(c.subset) > price(chosen.subset)]
    counted = [c for c in dearer if not beyond(ours, c.within.size_estimate, tolerance)[0]]
    best = min(candidate.within.size_estimate.error for candidate in [chosen, *counted])
    for other in (c for c in choice.path if price(c.subset) < price(chosen.subset)):
        theirs = other.within.size_estimate
        if task.exceeds(theirs.error, best, tolerance):
            continue
        worse = _worse_targets(other, chosen, tolerance)
        if other not in choice.informative:
            yield "Some smaller sets come close, but even their gain on the mean may be luck."
        elif worse:
            yield f"A smaller set that comes close overall does worse for {listed(worse)}."
        else:
            yield "A smaller set that comes close loses to a larger one by more than luck."

"""What the evidence says of each column, and no more."""

from itertools import pairwise

import numpy as np

from fewer.data.dataset import Subset
from fewer.selection.answer import Answer
from fewer.selection.evidence import could_tell
from fewer.selection.result import Entry
from fewer.selection.samples import Sample

# From this correlation on, a kept input has two thirds of a dropped one's variance.
_REDUNDANT = 0.8
_MAY_HELP = 0.99  # of the loss: a dropped input that gets it below this is not plainly useless
_COPY = 0.999  # the correlation of a column with itself in other units, after rounding


def verdicts(
    answer: Answer, required: Subset, substitutes: dict[str, list[str]], sample: Sample
) -> dict[str, Entry]:
    data = answer.problem.data
    kept, forced = data.columns_of(answer.chosen.subset), data.columns_of(required)
    needed = data.columns_of(i for i, support in answer.support.items() if support.measurable)
    needed += [target.name for target in data.task.targets if target.change]
    unsure = set(data.columns_of(_unsure(answer)))
    alike = np.abs(sample.correlations(kept)) >= _REDUNDANT
    repeats = dict(zip(sample.names, alike.T, strict=True))

    def verdict(name: str) -> Entry:
        if name in forced:
            return Entry(verdict="required", others=[])
        if name in kept:
            if others := substitutes.get(name):
                return Entry(verdict="replaceable", others=others)
            return Entry(verdict="needed" if name in needed else "undecided", others=[])
        others = [
            other
            for other, close in zip(kept, repeats[name], strict=True)
            if close or name in substitutes.get(other, [])
        ]
        if others:
            return Entry(verdict="redundant", others=others)
        return Entry(verdict="undecided" if name in unsure else "no sign of use", others=[])

    unusable = {name: Entry(verdict=reason, others=[]) for name, reason in data.unusable.items()}
    return {name: unusable.get(name) or verdict(name) for name in data.columns}


def _unsure(answer: Answer) -> Subset:
    """The inputs that may be of use: never tried, kept by most outer folds, helpful in a larger
    subset, or hard to tell."""
    data, main = answer.problem.data, answer.runs[0]
    if not could_tell(answer.estimate, data.tabular):
        return data.everything
    if not answer.beats_baseline:
        return data.everything - main.objective.everything
    unsure = data.everything - main.objective.everything
    outer = [step.subset for step in answer.steps[1:]]
    unsure |= {i for i in data.everything if 2 * sum(i in own for own in outer) > len(outer)}
    steps = sorted(main.objective.memo.values(), key=lambda step: (len(step.subset), step.loss))
    best = list({len(step.subset): step for step in reversed(steps)}.values())[::-1]
    for smaller, larger in pairwise(best):
        if larger.loss < _MAY_HELP * min(s.loss for s in best[: best.index(smaller) + 1]):
            unsure |= larger.subset - smaller.subset
    return unsure


def leak_notes(answer: Answer) -> list[str]:
    """Warns of a kept input that is a target in other units."""
    data, estimate, notes = answer.problem.data, answer.estimate, []
    rows = estimate.rows[:: 1 + len(estimate.rows) // 2000]
    channels = [] if data.horizon else data.channels_of(answer.chosen.subset)
    values = data.table(channels, rows)
    for target, truth in zip(data.task.targets, data.targets[rows].T, strict=True):
        known = ~np.isnan(truth)
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = [
                np.corrcoef(own[known], truth[known])[0, 1] for own in values.T if known.sum() > 2
            ]
        notes += [
            f"{data.channels[channels[k]].column!r} is nearly {target.name!r} itself, in other "
            "units. That may be a leak: if it won't be known in service, leave it out."
            for k in np.flatnonzero(np.abs(alike) > _COPY)
        ]
    return notes

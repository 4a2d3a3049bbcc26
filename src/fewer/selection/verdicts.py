"""What the evidence says of each column, and no more. Without evidence, a verdict is undecided."""

from dataclasses import dataclass, field

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.selection.candidate import Candidate
from fewer.selection.choosing import Choice
from fewer.selection.estimate import Estimate
from fewer.selection.evidence import related_inputs
from fewer.selection.nested import NestedSearch
from fewer.selection.result import Entry
from fewer.selection.samples import Sample
from fewer.selection.sizing import beats, margin

# From this correlation on, a kept input has two thirds of a dropped one's variance.
_REDUNDANT = 0.8
# Steps, times the targets' variance over the residuals'. With fewer, an input that explains a
# twentieth of the variance would stand less than three standard errors out.
_ENOUGH_TO_TELL = 180
_COPY = 0.999  # the correlation of a column with itself in other units, after rounding


@dataclass(frozen=True)
class Findings:
    """On single inputs. By default there are none, as after Ctrl-C."""

    needed: Subset = frozenset()  # kept inputs that the model can't do without
    spare: Subset = frozenset()  # dropped inputs that show no sign of adding to the kept ones
    unrelated: Subset = frozenset()  # those of them that show no relation to the targets either
    substitutes: list[tuple[int, int]] = field(default_factory=list)  # (kept, dropped)
    responding: Subset = frozenset()  # inputs that each show a response of their own
    without: dict[int, Candidate] = field(default_factory=dict)  # the kept set less each input


def examine(search: NestedSearch, choice: Choice, tolerance: float) -> Findings:
    chosen, problem = choice.chosen, search.problem
    model, baseline = chosen.within.validation, search.baseline.within.validation
    dropped = search.offered - chosen.subset - choice.spurious
    # Responses are found on whitened labels, and so are a second view beside the model's errors.
    dropped -= problem.responding
    if choice.predictive:
        dropped -= _wanted(choice, tolerance)
    would_show = _an_effect_would_show(model)
    spare = dropped - related_inputs(problem, dropped, model) if would_show[0] else frozenset()
    # Where much slow error is left, it may be a slow response to any of the dropped inputs.
    unrelated = spare - related_inputs(problem, spare, baseline) if all(would_show) else frozenset()
    if not choice.predictive:
        return Findings(spare=spare, unrelated=unrelated)
    without = search.without_each(chosen)
    unanimous = frozenset.intersection(*(step.subset for step in chosen.steps))
    needed = frozenset(
        i for i in unanimous & without.keys() if beats(chosen.on_all_rows, without[i], tolerance)
    )
    substitutes = search.substitutes(chosen, margin(tolerance))
    return Findings(needed, spare, unrelated, substitutes, problem.responding, without)


def _wanted(choice: Choice, tolerance: float) -> Subset:
    """The inputs that half of the outer folds kept, or that bring a plain gain along the path."""
    outer = [step.subset for step in choice.chosen.steps[1:]]
    wanted = {i for subset in outer for i in subset if 2 * sum(i in s for s in outer) >= len(outer)}
    for smaller, larger in zip(choice.path, choice.path[1:], strict=False):
        if beats(larger.on_all_rows, smaller.on_all_rows, tolerance):
            wanted |= larger.subset - smaller.subset
    return frozenset(wanted)


def _an_effect_would_show(model: Estimate) -> list[bool]:
    """For each time scale, whether there are enough steps for a noticeable effect to stand out."""
    scores = model.task.encode(model.truth, model.present) * model.task.importance
    variances = np.maximum(np.nanvar(scores, axis=0), 1e-300)
    return [
        bool(len(means) > _ENOUGH_TO_TELL * min(np.mean(means**2) / variances.mean(), 1))
        for scales in model.scales
        for means in scales.means(model.residuals)
    ]


def verdicts(
    data: Dataset,
    chosen: Subset,
    required: Subset,
    findings: Findings,
    substitutes: dict[str, list[str]],
    sample: Sample,
) -> dict[str, Entry]:
    kept, forced = data.columns_of(chosen), set(data.columns_of(required))
    needed = {*data.columns_of(findings.needed | data.changing_inputs)}
    spare, unrelated = ({*data.columns_of(s)} for s in (findings.spare, findings.unrelated))
    responding = {*data.columns_of(findings.responding)}
    alike = np.abs(sample.correlations(kept))
    likeness = dict(zip(sample.names, alike.T.tolist(), strict=True))

    def verdict(name: str) -> Entry:
        if name in forced:
            return Entry(verdict="required", others=[])
        if name in kept:
            if others := substitutes.get(name):
                return Entry(verdict="replaceable", others=others)
            return Entry(verdict="needed" if name in needed else "undecided", others=[])
        others = [
            other
            for other, correlation in zip(kept, likeness[name], strict=True)
            if not (name in responding and other in responding)
            # Any one of these three signs alone turns with the seed.
            if (name in spare)
            + int(correlation >= _REDUNDANT)
            + (name in substitutes.get(other, []))
            > 1
            or correlation >= _COPY
        ]
        if others:
            return Entry(verdict="redundant", others=others)
        return Entry(verdict="no sign of use" if name in unrelated else "undecided", others=[])

    unusable = {name: Entry(verdict=reason, others=[]) for name, reason in data.unusable.items()}
    found = {name: unusable.get(name) or verdict(name) for name in data.columns}
    for each in data.inputs:
        found |= dict.fromkeys(each.columns, _as_one([found[name] for name in each.columns]))
    return found


def _as_one(entries: list[Entry]) -> Entry:
    """A dropped sensor can go only as surely as its least sure column."""
    verdicts = [entry.verdict for entry in entries]
    verdict = next((v for v in ("undecided", "redundant") if v in verdicts), verdicts[0])
    others = [other for entry in entries if entry.verdict == verdict for other in entry.others]
    return Entry(verdict=verdict, others=list(dict.fromkeys(others)))


def leak_notes(final: Candidate) -> list[str]:
    """Warns of a kept input that is a target in other units."""
    data, estimate, notes = final.problem.data, final.estimate, []
    rows = estimate.rows[:: 1 + len(estimate.rows) // 2000]
    channels = [] if data.horizon else data.channels_of(final.subset)
    values = data.table(channels, rows)
    for target, truth in zip(data.task.targets, data.targets[rows].T, strict=True):
        known = ~np.isnan(truth)
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = [
                np.corrcoef(column[known], truth[known])[0, 1]
                for column in values.T
                if known.sum() > 2
            ]
        notes += [
            f"{data.channels[channels[k]].column!r} is nearly {target.name!r} itself, in other "
            "units. That may be a leak: if it won't be known in service, leave it out."
            for k in np.flatnonzero(np.abs(alike) > _COPY)
        ]
    return list(dict.fromkeys(notes))

"""Puts a network's selection into the user's names and units."""

from dataclasses import dataclass, field, replace

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.errors import listed
from fewer.export.footprint import Room
from fewer.search.constraints import Constraints
from fewer.selection.network.estimating import Estimated
from fewer.selection.result import Entry
from fewer.selection.service import Service
from fewer.selection.settings import NetworkSettings
from fewer.selection.summary import Outcome, plain_result
from fewer.selection.table import on_one_scale
from fewer.training.model import Model


@dataclass(frozen=True, eq=False)
class Sizes:
    """Each target's error in SDs, for the sets of the search and for those that were fitted."""

    searched: dict[Subset, np.ndarray]
    limits: Constraints
    within: float
    measured: dict[Subset, np.ndarray] = field(default_factory=dict)

    def errors(self, anchor: Subset) -> dict[Subset, np.ndarray]:
        """All on the scale of the whole model, which gains on each set as it did on `anchor`."""
        scales = list(map(on_one_scale, self.searched[anchor], self.measured[anchor]))
        return {
            subset: np.array([max(f(e), 0) * (e > 0) for f, e in zip(scales, own, strict=True)])
            for subset, own in self.searched.items()
        } | self.measured

    def promising(self, anchor: Subset, best: Subset) -> Subset | None:
        """The cheapest set that would suffice on that scale, and costs less than the best."""
        price = self.limits.price
        sufficient = [
            subset
            for subset, errors in self.errors(anchor).items()
            if errors.max() <= self.within and self.limits.allows(subset)
            if subset not in self.measured and price(subset) < price(best)
        ]
        return min(sufficient, key=price, default=None)


def summarise(
    final: Estimated,
    sizes: Sizes,
    anchor: Subset,
    unexplained: Subset,
    model: Model,
    settings: NetworkSettings,
) -> Outcome:
    candidate, limits = final.candidate, sizes.limits
    problem, estimate, kept = candidate.problem, candidate.estimate, candidate.subset
    data, targets, errors = problem.data, problem.data.task.targets, final.errors
    service = Service.learn(
        data, estimate, candidate.predictor, small=Room.of(vars(settings)).limited
    )
    by_price = {limits.price(s): (s, e) for s, e in sizes.errors(anchor).items()}
    by_price[limits.price(kept)] = kept, errors
    estimates = {
        targets[k].name: Entry(error=float(errors[k]), others=others)
        for k, others in sorted(final.sources.items())
    }
    result = replace(
        plain_result(candidate, service, limits, model, settings),
        search="forward",
        trainings=len(sizes.searched),
        path=[_size(data, price, *own, sizes.within) for price, own in sorted(by_price.items())],
        size_reason=_reason(settings, limits),
        expected_error=estimate.error,
        expected_range=estimate.range,
        verdicts=_verdicts(data, kept, limits.keep, unexplained, estimates),
        notes=[*data.notes, *_on_text(data)],
        within=float(sizes.within),
        estimates=estimates,
    )
    if fewer := final.with_fewer_rows:
        result.with_fewer_rows = Entry(fewer | {"error": fewer.error * estimate.error})
    service.describe(result)
    return Outcome(result, service.predictor)


def _size(data: Dataset, price: float, subset: Subset, errors: np.ndarray, within: float) -> Entry:
    task, errors = data.task.outputs, errors[data.task.first_scores]
    error = float(np.sqrt(np.mean(errors**2)))
    return Entry(
        inputs=data.columns_of(subset),
        price=price,
        may_be_luck=False,
        validation_error=error,
        expected_error=error,
        fold_errors=None,
        target_errors=dict(zip(task.names, (errors * task.sd).tolist(), strict=True)),
        worst_error=float(errors.max()),
        beyond=int(np.sum(errors > within)),
    )


def _reason(settings: NetworkSettings, limits: Constraints) -> str:
    if settings.only:
        return "You named the sensors to keep."
    if settings.limited:
        return "The chosen set has the least total error that was found within the limits."
    return (
        f"The chosen set is the {'cheapest' if limits.priced else 'smallest'} that was found to "
        f"estimate every dropped sensor within {settings.within:g} of its SD."
    )


def _verdicts(
    data: Dataset, kept: Subset, required: Subset, unexplained: Subset, estimates: dict[str, Entry]
) -> dict[str, Entry]:
    found = {name: Entry(verdict="not estimated", others=[]) for name in data.columns}
    found |= {n: Entry(verdict="estimated", others=own.others) for n, own in estimates.items()}
    for i in kept:
        verdict = (
            "unique" if i in unexplained else "required" if i in required else "representative"
        )
        found |= {name: Entry(verdict=verdict, others=[]) for name in data.inputs[i].columns}
    return found | {name: Entry(verdict=why, others=[]) for name, why in data.unusable.items()}


def _on_text(data: Dataset) -> list[str]:
    text = {c.column: None for c in data.channels if c.category is not None}
    note = f"Text can't be estimated, so the model gives no column for {listed(text)}."
    return [note] * bool(text)

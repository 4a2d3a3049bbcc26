"""Changes to a chosen subset: unused inputs out, and stand-ins that do as well."""

from collections.abc import Iterator

import numpy as np

from fewer.core.objective import Objective
from fewer.core.ranking import sample_rows
from fewer.core.trainer import Step
from fewer.data.dataset import Dataset, Subset

_ALIKE = 0.5  # the partial correlation from which a swap is worth a training
_TRIED = 5


def twins(data: Dataset) -> list[list[int]]:
    """The inputs, in groups that hold the very same readings."""
    groups: dict[object, list[list[int]]] = {}

    def readings(i: int) -> np.ndarray:
        return data.values[:, data.inputs[i].channels]

    for i, each in enumerate(data.inputs):
        facts = tuple((c.low, c.high, c.sd) for c in (data.channels[k] for k in each.channels))
        alike = groups.setdefault(facts, [])
        if same := next((g for g in alike if np.array_equal(readings(g[0]), readings(i))), None):
            same.append(i)
        else:
            alike.append([i])
    return [group for alike in groups.values() for group in alike]


def without_unused(objective: Objective, step: Step) -> Step:
    """A formula may leave out some of the inputs that it was offered."""
    data = objective.trainer.data
    while True:
        step = objective.whole(step)
        names = {reading.name for _, part in step.parts or [] for reading in part.readings}
        used = {i for i in step.subset if names.intersection(data.inputs[i].columns)}
        subset = objective.limits.keep | used
        if subset == step.subset or not objective.limits.allows(subset):
            return step
        step = objective.step(subset)


def stand_ins(
    objective: Objective, step: Step, worst: float, cheaper: bool = False
) -> Iterator[tuple[int, int, Step]]:
    """(kept, dropped, the swapped step) for each swap whose loss is at most `worst`."""
    prices, known = objective.limits.prices, objective.trainer.known
    swaps = [
        (old, new)
        for old, likely in likely_stand_ins(objective, step.subset).items()
        for new in likely
        if new in known and (not cheaper or prices[new] < prices[old])
    ]
    steps = objective.steps(step.subset - {old} | {new} for old, new in swaps)
    for (old, new), swapped in zip(swaps, steps, strict=True):
        if swapped.loss <= worst:
            yield old, new, swapped


def cheapened(objective: Objective, step: Step, worst: float) -> Step:
    """Take cheaper stand-ins for as long as the loss stays within `worst`."""
    limits = objective.limits
    while options := [
        swapped
        for _, _, swapped in stand_ins(objective, step, worst, cheaper=True)
        if limits.allows(swapped.subset)
    ]:
        step = min(options, key=lambda option: (limits.price(option.subset), option.loss))
    return step if step.residuals is not None else objective.whole(step)


def likely_stand_ins(objective: Objective, kept: Subset) -> dict[int, list[int]]:
    """For each kept input, the dropped ones that carry what only it brings, likeliest first."""
    data, trainer = objective.trainer.data, objective.trainer
    dropped = [i for i in range(len(data.inputs)) if i not in kept]
    if not kept or not dropped:
        return {}
    rows, _ = sample_rows(data, trainer.shop.problem.folds.mask(trainer.plan.cells))
    ours, theirs = data.channels_of(kept), data.channels_of(dropped)
    inside, outside = (data.standardised(c, rows) for c in (ours, theirs))
    inside, outside = inside - inside.mean(axis=0), outside - outside.mean(axis=0)
    precision = np.linalg.inv(inside.T @ inside + 1e-6 * len(rows) * np.eye(len(ours)))
    cross = inside.T @ outside
    weights = precision @ cross
    left = np.maximum(np.einsum("ij,ij->j", outside, outside) - (cross * weights).sum(axis=0), 0)
    shared = weights**2 / precision.diagonal()[:, None]
    partial = np.sqrt(shared / (shared + left + 1e-6 * len(rows)))
    owner = {c: i for i in dropped for c in data.inputs[i].channels}
    alike = {}
    for i in sorted(kept):
        own = partial[np.searchsorted(ours, data.inputs[i].channels)].max(axis=0)
        best = np.argsort(-own.round(6), kind="stable")[: np.count_nonzero(own >= _ALIKE)]
        alike[i] = list(dict.fromkeys(owner[theirs[k]] for k in best))[:_TRIED]
    return alike

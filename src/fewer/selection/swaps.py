"""Changes to a chosen subset: unused inputs out, and stand-ins that do as well."""

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.sampling import sample_rows
from fewer.search.constraints import Constraints
from fewer.search.objective import Objective
from fewer.training.trainer import Step

_ALIKE = 0.5  # the partial correlation from which a swap is worth a training
_TRIED = 5  # stand-ins for each kept input; more would be no help to a reader


def without_twins(data: Dataset, limits: Constraints) -> Subset:
    """Of inputs with the very same readings, only the first of the cheapest, if that is enough."""
    firsts = limits.keep | {
        min(group, key=lambda i: (i not in limits.keep, i in limits.barred, limits.prices[i]))
        for group in _twins(data)
    }
    enough = len(firsts) >= limits.fewest and limits.fits(limits.keep, among=firsts)
    return firsts if enough else frozenset(range(len(data.inputs)))


def _twins(data: Dataset) -> list[list[int]]:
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
    data = objective.data
    while True:
        step = objective.whole(step)
        names = {reading.name for _, part in step.parts or [] for reading in part.readings}
        used = {i for i in step.subset if names.intersection(data.inputs[i].columns)}
        subset = objective.limits.keep | used
        if subset == step.subset or not objective.limits.allows(subset):
            return step
        step = objective.step(subset)


def substitutes(objective: Objective, step: Step, worst: float) -> list[tuple[int, int]]:
    """(kept, dropped) for each swap whose loss is at most `worst`."""
    swaps = _swaps(objective, step)
    steps = objective.swapped(step, swaps)
    return [swap for swap, swapped in zip(swaps, steps, strict=True) if swapped.loss <= worst]


def without_idle(objective: Objective, step: Step, worst: float, optional: Subset) -> Step:
    """Drop each of the `optional` inputs, dearest first, if the loss stays within `worst`."""
    for i in sorted(sorted(step.subset & optional), key=lambda i: -objective.limits.prices[i]):
        if i in objective.removable(step.subset):
            smaller = objective.step(step.subset - {i})
            step = smaller if smaller.loss <= worst else step
    return objective.whole(step)


def cheapened(objective: Objective, step: Step, worst: float) -> Step:
    """Take cheaper stand-ins for as long as the loss stays within `worst`."""
    prices, price = objective.limits.prices, objective.limits.price
    while True:
        swaps = [(old, new) for old, new in _swaps(objective, step) if prices[new] < prices[old]]
        options = [new for new in objective.swapped(step, swaps) if new.loss <= worst]
        if not options:
            return step
        step = min(options, key=lambda option: (price(option.subset), option.loss))


def _swaps(objective: Objective, step: Step) -> list[tuple[int, int]]:
    return [
        (old, new)
        for old, likely in likely_stand_ins(objective, step.subset).items()
        for new in likely
        if new in objective.known and objective.limits.allows(step.subset - {old} | {new})
    ]


def likely_stand_ins(objective: Objective, kept: Subset) -> dict[int, list[int]]:
    """For each kept input, the dropped ones that carry what only it brings, likeliest first."""
    data = objective.data
    dropped = [i for i in range(len(data.inputs)) if i not in kept]
    if not kept or not dropped:
        return {}
    rows, _ = sample_rows(data, objective.mask)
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
    # With few rows, the best of many unrelated pairs looks alike too.
    chance = 2 * np.sqrt(np.log(1 + partial.size) / max(len(rows) - len(ours), 1))
    enough, alike = np.clip(chance, _ALIKE, 0.95), {}
    for i in sorted(kept):
        likeness = partial[np.searchsorted(ours, data.inputs[i].channels)].max(axis=0)
        best = np.argsort(-likeness.round(6), kind="stable")[: np.count_nonzero(likeness >= enough)]
        alike[i] = list(dict.fromkeys(owner[theirs[k]] for k in best))[:_TRIED]
    return alike

"""Chooses among starts and orders. Systems that were fitted without some rows compete on those,
and the winners carry on with all of them. So no fit ever sees the rows that score it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewer.models.state_space.efforts import Effort, Recipe, Rules
from fewer.models.state_space.fitting import fit, on_inputs, standardised
from fewer.models.state_space.series import Series
from fewer.models.state_space.starts import Starts, grown, widened, with_stops
from fewer.models.state_space.system import System

_AMPLE = 8192  # labels, to compare starts by
_QUICK, _RUN_UP = 0.99, 512  # such a pole has faded to under a hundredth after so many rows
_LABELS_PER_WEIGHT = 25  # with fewer, systems that fit alike still differ on new rows
_WHITE = 0.15  # residuals that correlate less with the last one have no dynamics left in them
_IDLE, _GAINS = 3, 0.9  # so many starts in a row that leave more of the loss have found nothing
_OVERFITS = 3.0  # times its training loss: a system that errs so much more on new rows can't grow
_NEGLIGIBLE = 0.06  # a system with less weight doesn't earn its place on a chip
_LARGER = 1.6  # a system of so many times the best one's weights adds only its variance
_PEERS, _CLOSE = 9, 30  # so many systems, with up to so many times the best one's cost
_FEWEST, _MOST = 100, 5000  # independent labels: beyond these, their estimate means little
# Weights. Under feedback an input tells the state, and a unit that sees it may learn the
# controller in place of the plant. No fold of the same recording would show that.
_NOT_AFFINE = 80
_PER_SOURCE = 25  # weights: of many that wander, some source matches any slow residual


class Contender(NamedTuple):
    system: System
    loss: float  # the mean squared error on its training rows
    optimism: float  # how many times that it is expected to have with further rows
    lineage: tuple[int, ...]  # systems that descend from one start are nearly the same
    price: float = 0.0  # of a weight, in the log of the loss
    fragility: float = 0.0  # a further squared error, on readings unlike those of training

    @property
    def cost(self) -> float:
        weights = _weights(self.system)
        return float(
            (self.loss * self.optimism + self.fragility + 1e-20) * np.exp(self.price * weights)
        )


def _weights(system: System) -> int:
    """What it counts as, in weights."""
    curved = system.units > 0 and not system.affine
    return system.size + _PER_SOURCE * len(system.inputs) + _NOT_AFFINE * curved


def first_round(
    series: Series, rules: Rules, effort: Effort, seed: tuple[int, ...]
) -> list[Contender]:
    """A system from each recipe, until further ones find only noise. The best get a second fit."""
    starts, found, idle = Starts(series), list[Contender](), 0
    if len(series.rows) > _AMPLE and all(abs(mode.pole) < _QUICK for mode in starts.plain_modes):
        series = series.in_stretches(_AMPLE, _RUN_UP)  # to simulate all rows would take most time
    for k, recipe in enumerate(rules.recipes):
        states, units = min(recipe.states, rules.states), min(recipe.units, rules.units)
        inputs = starts.inputs(not rules.screens or recipe.start == "drawn", bool(rules.adapting))
        random = np.random.default_rng([*seed, k])
        system = _started(
            recipe._replace(states=states, units=units), starts, inputs, series, effort, random
        )
        new = _entered(system, series, (*seed, k))
        idle = 0 if all(new.loss < _GAINS * each.loss for each in found) else idle + 1
        found.append(new)
        best = min(found, key=lambda each: each.cost).system
        ample = series.truth.size > _LABELS_PER_WEIGHT * best.size
        if idle >= _IDLE and ample and series.settled.persistence(best) < _WHITE:
            return _priced(found, series)
    found = _priced(found, series)
    for k, each in enumerate(found[: effort.systems]):
        system = fit(each.system, series, effort.labels, 2 * effort.work)
        found[k] = min(_entered(system, series, each.lineage), each, key=lambda own: own.loss)
    return _priced(found, series)


def _started(
    recipe: Recipe,
    starts: Starts,
    inputs: tuple[int, ...],
    series: Series,
    effort: Effort,
    random: np.random.Generator,
) -> System:
    """The linear part is fitted first, or the units would spend themselves on mending it."""
    labels, work = effort.labels, effort.work
    if recipe.start == "drawn":
        system = starts.drawn(inputs, recipe.states, recipe.units, random)
    else:
        if recipe.start == "chain" and recipe.states > 1:
            system = starts.chain(inputs)
        else:
            system = starts.modal(
                inputs, recipe.states, recipe.units // 2 * (recipe.start == "rectified")
            )
        system = replace(system, affine=recipe.affine)
        system = with_stops(system, series) if recipe.stops else system
        system = fit(system, series, labels, work / 3, recipe.changes)
        if not recipe.units:
            return fit(system, series, labels, work / 3)
        system = widened(standardised(system, series)[0], recipe.units - system.units // 2, random)
    system = fit(system, series, labels, work / 2, changes=True) if recipe.changes else system
    return fit(system, series, labels, work)


def _entered(system: System, series: Series, lineage: tuple[int, ...]) -> Contender:
    """Its optimism is Akaike's guess."""
    optimism = np.exp(min(2 * system.size / series.truth.size, 10))
    return Contender(system, series.settled.error(system), float(optimism), lineage)


def _priced(contenders: list[Contender], series: Series) -> list[Contender]:
    """From the best down. A weight costs half of what it does in the BIC, on the labels that
    the closest fit leaves about independent: held-out rows have had their say as well."""
    closest = min(contenders, key=lambda each: each.loss * each.optimism).system
    persistence = series.settled.persistence(closest) if series.is_dense else 0.0
    labels = np.clip(series.truth.size * (1 - persistence) / (1 + persistence), _FEWEST, _MOST)
    priced = [each._replace(price=float(np.log(labels) / labels / 2)) for each in contenders]
    return sorted(priced, key=lambda each: each.cost)


def qualified(earlier: Sequence[Contender], series: Series, count: int) -> list[Contender]:
    """The best on these rows, of which each has seen only a part."""
    losses = [series.settled.error(each.system) for each in earlier]
    judged = [
        c._replace(fragility=0, optimism=loss / (c.loss + 1e-20) + 1e-20)
        for c, loss in zip(earlier, losses, strict=True)
    ]
    best, *_ = judged = shaken(_priced(judged, series), series)
    # Linear systems of one order all end at the same weights.
    distinct = {c.lineage if c.system.units else c.system.states: c for c in reversed(judged)}
    close = [c for c in distinct.values() if c.system.size <= _LARGER * best.system.size]
    close = [c for c in close if _NEGLIGIBLE * c.cost < best.cost]
    return sorted(close, key=lambda each: each.cost)[:count]


def shaken(
    contenders: list[Contender], series: Series, witnesses: Sequence[Contender] = ()
) -> list[Contender]:
    """From the best down, once the close ones have shown how they take a disturbance.

    Where a plant repeats its moves, a system can fit every fold by a trick that any other move
    defeats. Tricks differ, so such a system's response lies far from the median one,
    in which the `witnesses` of an earlier round also have a say.
    """
    ranked = sorted(contenders, key=lambda each: each.cost)
    peers = [each for each in ranked[:_PEERS] if each.cost < _CLOSE * ranked[0].cost]
    if len(peers) + len(witnesses) < 3:
        return ranked
    calm = series.thinned(_AMPLE)
    rough = calm.disturbed()
    responses = np.array(
        [calm.residuals(c.system) - rough.residuals(c.system) for c in [*peers, *witnesses]]
    )
    apart = np.mean((responses[: len(peers)] - np.median(responses, axis=0)) ** 2, axis=(1, 2))
    apart = np.r_[apart, np.full(len(ranked) - len(peers), apart.max())]
    ranked = [c._replace(fragility=float(own)) for c, own in zip(ranked, apart, strict=True)]
    return sorted(ranked, key=lambda each: each.cost)


def carried_on(
    contender: Contender, series: Series, rules: Rules, effort: Effort, seed: tuple[int, ...]
) -> Contender:
    """It grows where its residuals still have dynamics, unless it overfits already.

    Each stage must earn its place, since a fit on some stretches may go astray on the others.
    """
    settled, random = series.settled, np.random.default_rng(seed)
    system = fit(contender.system, series, effort.labels // 2, effort.work / 3, seeks=True)
    stages = [contender.system, system]
    if rules.screens and (fewer := _pruned(system, series, effort, contender.price)) is not system:
        stages = [system := fewer]
    if contender.optimism < _OVERFITS and settled.persistence(system) > _WHITE:
        system = grown(system, settled, rules.states, rules.units, random)
        system = replace(
            system, affine=system.affine and contender.price * _NOT_AFFINE > 1 - _GAINS
        )
        stages += [system := fit(system, series, effort.labels // 3, effort.work / 2, seeks=True)]
    stages += [fit(system, series, effort.labels, effort.work, seeks=True)]
    contender = contender._replace(optimism=max(contender.optimism, 1), fragility=0)
    each = [contender._replace(system=own, loss=settled.error(own)) for own in stages]
    return min(each, key=lambda own: own.cost)


def _pruned(system: System, series: Series, effort: Effort, price: float) -> System:
    """Without the sources that it does as well without. A search would take them for needed if
    the system happened to be fitted a little better with them."""
    error = series.settled.error
    while len(inputs := system.inputs) > 1:
        each = [on_inputs(system, inputs[:k] + inputs[k + 1 :], series) for k in range(len(inputs))]
        trial = fit(min(each, key=error), series, effort.labels, effort.work)
        if error(trial) > error(system) * np.exp(price * (_weights(system) - _weights(trial))):
            break
        system = trial
    return system


def team(contenders: Sequence[Contender], count: int) -> list[tuple[float, System]]:
    """The best few, with the weights of their mean."""
    best = sorted(contenders, key=lambda each: each.cost)[:count]
    weights = np.array([best[0].cost / each.cost for each in best])
    weights[weights < _NEGLIGIBLE * weights.sum()] = 0
    return [(float(w / weights.sum()), c.system) for w, c in zip(weights, best, strict=True) if w]

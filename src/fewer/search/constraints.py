"""Prices, and the limits that every returned subset obeys."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.errors import InputError, counted, suggestion


@dataclass(frozen=True, eq=False)
class Constraints:
    prices: np.ndarray  # one per input
    keep: Subset
    fewest: int
    most: int
    budget: float
    barred: Subset = frozenset()
    given: Subset = frozenset()  # what a clock gives: it has no price, and takes no sensor's place

    @property
    def priced(self) -> bool:
        """Whether the user gave prices."""
        return bool((np.delete(self.prices, list(self.given)) != 1).any())

    def price(self, subset: Iterable[int]) -> float:
        # Rounded, so that 0.1 + 0.2 fits a budget of 0.3.
        return float(f"{self.prices[sorted(subset)].sum():.12g}")

    def fits(self, subset: Subset, among: Iterable[int] | None = None) -> bool:
        """Whether the subset is small enough, once filled up to the fewest inputs allowed."""
        if (lacking := self.fewest - len(subset)) > 0:
            others = set(range(len(self.prices)) if among is None else among) - subset
            subset = subset.union(sorted(others, key=self.prices.__getitem__)[:lacking])
        small = len(subset | self.given) <= self.most and self.price(subset) <= self.budget
        return small and not subset & self.barred

    def without(self, lost: int, keep: Subset) -> "Constraints":
        """For the best that can be had without an input, at any price."""
        return Constraints(
            self.prices, keep, 0, len(self.prices), np.inf, frozenset([lost]), self.given
        )

    def exactly_those_kept(self) -> "Constraints":
        """But for what a clock gives."""
        if self.fewest > len(self.keep):
            raise InputError(f"{len(self.keep)} inputs are named, but {self.fewest} must be kept.")
        others = frozenset(range(len(self.prices))) - self.keep - self.given
        return replace(self, most=len(self.keep | self.given), barred=others)

    def allows(self, subset: Subset) -> bool:
        return self.keep <= subset and len(subset) >= self.fewest and self.fits(subset)


def make_constraints(
    data: Dataset,
    keep: Iterable[str] | str | None = None,
    costs: Mapping[str, float] | None = None,
    budget: float | None = None,
    min_inputs: int = 0,
    max_inputs: int | None = None,
) -> Constraints:
    """Resolve the user's names, and refuse constraints that can't be met."""
    prices, given = np.ones(len(data.inputs)), data.calendar_inputs
    prices[list(given)] = 0
    for name, price in (costs or {}).items():
        if not isinstance(price, Real) or not 0 <= float(price) < np.inf:
            raise InputError(f"The price of {name!r} must be a number, 0 or more, not {price!r}.")
        if (i := _find(data, name, "priced")) is not None:
            if data.inputs[i].name != name:
                sensor = data.inputs[i].name
                raise InputError(f"{name!r} is part of the sensor {sensor!r}. Price that instead.")
            prices[i] = price
    kept = set()
    for name in [keep] if isinstance(keep, str) else [] if keep is None else keep:
        if (i := _find(data, name, "kept")) is None:
            raise InputError(f"{name!r} can't be kept, since it is constant or empty.")
        kept.add(i)
    if max_inputs is not None and max_inputs < max(min_inputs, len(kept), 1):
        raise InputError(
            f"The limit is {counted(max_inputs, 'input')}, "
            f"but at least {max(min_inputs, len(kept), 1)} must be kept."
        )
    if min_inputs > len(prices):
        raise InputError(f"At least {min_inputs} inputs must be kept, but {len(prices)} vary.")
    limits = Constraints(
        prices,
        frozenset(kept),
        min_inputs,
        min(len(prices), (max_inputs or len(prices)) + len(given)),
        np.inf if budget is None else budget,
        given=given,
    )
    if kept and not limits.price(kept) <= limits.budget:
        raise InputError(
            f"The inputs to keep cost {limits.price(kept):g}, over the budget of {budget:g}."
        )
    if len(prices) and not any(limits.fits(limits.keep | {i}) for i in range(len(prices))):
        raise InputError(
            f"The budget of {budget:g} doesn't buy {max(min_inputs, 1)} input(s). "
            f"The cheapest costs {prices.min():g}."
        )
    spent = limits.price(kept) + np.sort(np.delete(prices, list(kept))).cumsum()
    affordable = len(kept) + int((spent <= limits.budget * (1 + 1e-11)).sum())
    return replace(limits, most=min(limits.most, affordable))


def _find(data: Dataset, name: str, verb: str) -> int | None:
    """The input that a sensor's or a column's name means; None if it carries nothing."""
    for i, known in enumerate(data.inputs):
        if name == known.name or name in known.columns:
            return i
    if name in data.unusable:
        return None
    names = [*data.columns, *(known.name for known in data.inputs)]
    several = "," in str(name) and {*str(name).split(",")} <= {*names}
    hint = " Repeat the option for each." if several else suggestion(str(name), names)
    raise InputError(f"{name!r} can't be {verb}: it is not an input.{hint}")

"""The options of a selection. `Selector` documents them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from fewer.data.angles import checked_angles
from fewer.data.classes import ClassWeight, Labelling
from fewer.data.dataset import Dataset
from fewer.data.durations import Span
from fewer.data.metrics import Function
from fewer.errors import InputError
from fewer.files.request import as_names
from fewer.search.constraints import Constraints, make_constraints
from fewer.workers.parallel import Scheduler

_COUNTS = {
    "min_inputs": ("minimum of inputs", 0),
    "max_inputs": ("maximum of inputs", 1),
    "shortlist": ("shortlist's length", 1),
    "max_bytes": ("maximum of bytes", 1),
    "max_flash": ("maximum of flash", 1),
    "max_ram": ("maximum of RAM", 1),
    "random_state": ("seed", 0),
}


@dataclass(eq=False, repr=False)
class Settings:
    model: Any = "auto"
    search: str = "guided"
    _: KW_ONLY
    metric: str | Function = "relative"
    horizon: Span | Sequence[Span] = 0
    angles: Mapping[str, float] | None = None
    calendar: bool = False
    max_lag: Span | None = None
    tabular: bool = False
    repair: bool = True
    tolerance: float = 2.0
    nested: bool = True
    min_inputs: int = 0
    max_inputs: int | None = None
    keep: Sequence[str] | None = None
    only: Sequence[str] | None = None
    costs: Mapping[str, float] | None = None
    budget: float | None = None
    sensors: Mapping[str, Sequence[str]] | None = None
    spares: int = 0
    sleep: bool = False
    shortlist: int | None = None
    max_bytes: int | None = None
    max_flash: int | None = None
    max_ram: int | None = None
    with_past: bool = False
    cv: Any = None
    n_jobs: int | None = None
    scheduler: Scheduler = None
    random_state: Any = 0

    @property
    def pools(self) -> bool:
        """Whether each whole recording has one class."""
        return bool((labelling := self.labelling()) and labelling.per_recording)

    @property
    def required(self) -> list[str]:
        """The inputs that must be kept."""
        return [*(self.keep or ()), *(self.only or ())]

    def constraints(self, data: Dataset) -> Constraints:
        sizes = self.min_inputs or 0, self.max_inputs
        limits = make_constraints(data, self.required, self.costs, self.budget, *sizes)
        return limits.exactly_those_kept() if self.only else limits

    def labelling(self) -> Labelling | None:
        """None where the targets are numbers."""
        return None

    def check(self) -> None:
        for name, value in ("tolerance", self.tolerance), ("budget", self.budget or 0):
            if not isinstance(value, Real) or not float(value) >= 0:
                raise InputError(f"The {name} must be a number, 0 or more, not {value!r}.")
        if self.tolerance == float("inf"):
            raise InputError("The tolerance must be finite.")
        if self.spares not in (0, 1):
            raise InputError(
                f"A set can be made to survive one failure at a time, so spares must be 0 or 1, "
                f"not {self.spares!r}."
            )
        if self.only is not None and (self.spares or not self.only):
            raise InputError("--only takes one input or more, and leaves no room for spares.")
        for name, (label, least) in _COUNTS.items():
            count: Any = getattr(self, name)
            if count is not None and (not isinstance(count, Integral) or count < least):
                raise InputError(
                    f"The {label} must be a whole number, {least} or more, not {count!r}."
                )

    def normalised(self) -> Self:
        """With plain lists and dicts for what may come as one name, an Index or a Series."""
        sensors = _as_dict(self.sensors, "sensors")
        return replace(
            self,
            keep=None if self.keep is None else list(as_names(self.keep)),
            only=None if self.only is None else list(as_names(self.only)),
            angles=None if self.angles is None else checked_angles(self.angles),
            costs=_as_dict(self.costs, "costs"),
            sensors=sensors
            and {name: list(as_names(columns)) for name, columns in sensors.items()},
        )


@dataclass(eq=False, repr=False)
class ClassSettings(Settings):
    _: KW_ONLY
    per_recording: bool = False
    class_weight: ClassWeight = None

    def labelling(self) -> Labelling:
        if self.metric != Settings.metric:
            raise InputError(
                "With classes, the error is the share of wrong answers. Leave the metric out."
            )
        if self.per_recording and self.tabular:
            raise InputError(
                "Tabular rows are independent, so they can't share a class per recording."
            )
        return Labelling(bool(self.per_recording), self.class_weight)

    def normalised(self) -> Self:
        weights: Any = self.class_weight
        plain = dict(weights.items()) if hasattr(weights, "items") else weights
        return replace(super().normalised(), class_weight=plain)


@dataclass(eq=False, repr=False)
class NetworkSettings(Settings):
    _: KW_ONLY
    within: float = 0.3

    @property
    def limited(self) -> bool:
        """Whether a limit decides how many sensors stay, and `within` doesn't."""
        return self.max_inputs is not None or self.budget is not None or bool(self.only)

    def check(self) -> None:
        super().check()
        if not isinstance(self.within, Real) or not 0 < float(self.within) < 1:
            raise InputError(
                f"within is a share of each sensor's SD, above 0 and below 1, not {self.within!r}."
            )
        for name in "horizon", "calendar", "spares", "sleep", "search", "metric", "shortlist":
            if np.any(getattr(self, name) != getattr(Settings, name)):
                raise InputError(f"--{name} needs a target, so it can't go with --all.")


def _as_dict(given: Any, name: str) -> dict[str, Any] | None:
    if given is not None and not hasattr(given, "items"):
        raise InputError(f"{name} must be a dict by name, not {given!r}.")
    return None if given is None else {str(key): value for key, value in given.items()}

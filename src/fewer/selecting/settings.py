"""The options of a selection. `Selector` documents them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

from fewer.core.metrics import METRICS
from fewer.errors import InputError

_LEAST = {"min_inputs": 0, "max_inputs": 1, "shortlist": 1, "max_bytes": 1, "random_state": 0}


@dataclass(eq=False, repr=False)
class Settings:
    model: Any = "auto"
    search: str = "guided"
    _: KW_ONLY
    metric: str = "relative"
    horizon: int = 0
    tabular: bool = False
    tolerance: float = 2.0
    nested: bool = True
    min_inputs: int = 0
    max_inputs: int | None = None
    keep: Sequence[str] | None = None
    costs: Mapping[str, float] | None = None
    budget: float | None = None
    sensors: Mapping[str, Sequence[str]] | None = None
    shortlist: int | None = None
    max_bytes: int | None = None
    cv: Any = None
    n_jobs: int | None = None
    scheduler: Any = None
    random_state: Any = 0


def check_settings(settings: Settings) -> None:
    if settings.metric not in METRICS:
        raise InputError(f"The metric must be {' or '.join(METRICS)}, not {settings.metric!r}.")
    if not 0 <= settings.tolerance < float("inf"):
        raise InputError(f"The tolerance must be 0 percent or more, not {settings.tolerance}.")
    for name, least in _LEAST.items():
        value: Any = getattr(settings, name)
        if value is not None and (value < least or not isinstance(value, Integral)):
            label = "The seed" if name == "random_state" else name
            raise InputError(f"{label} must be a whole number, {least} or more, not {value}.")

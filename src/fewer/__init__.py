"""Which of my sensors do I need, and what is the small model that uses them?"""

from importlib import import_module
from typing import Any

# Names load on first use, so that `fewer --help` imports no numerical library.
_HOMES = {
    "Blend": "estimators.models",
    "ClassSelector": "estimators.selector",
    "Dictionary": "estimators.models",
    "Forecaster": "streaming",
    "InputError": "errors",
    "Linear": "estimators.models",
    "NetworkSelector": "estimators.selector",
    "Reservoir": "estimators.models",
    "StateSpace": "estimators.models",
    "Selection": "estimators.selection",
    "Selector": "estimators.selector",
    "Term": "terms",
    "chance_error": "screening",
    "correlation_map": "report.map",
    "load": "estimators.selector",
    "read": "files",
    "screen": "screening",
    "simulate": "data.simulator",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fewer")
    if name not in _HOMES:
        raise AttributeError(f"module 'fewer' has no attribute {name!r}")
    return getattr(import_module(f"fewer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

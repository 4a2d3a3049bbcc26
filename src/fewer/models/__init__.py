"""Models: each says how well a subset of the inputs predicts the targets."""

from typing import Any

from fewer.errors import InputError
from fewer.models.base import Model
from fewer.models.blend import Blend
from fewer.models.dictionary import Dictionary
from fewer.models.linear import Linear
from fewer.models.reservoir import Reservoir
from fewer.training.problem import Recipe

_NAMED: dict[str, Any] = {model.name: model for model in (Blend, Reservoir, Dictionary, Linear)}
_AUTO = {"esnigma": "reservoir", "exact": "linear"}


def find_model(model: Any, search: str) -> Recipe:
    """The model that a name, a model object or a scikit-learn regressor stands for."""
    if model is None or (isinstance(model, str) and model == "auto"):
        model = _AUTO.get(search, "blend")
    if isinstance(model, str):
        if model not in _NAMED:
            raise InputError(f"There is no model {model!r}. Choose from auto, {', '.join(_NAMED)}.")
        return _NAMED[model]()
    from fewer.models.foreign import Wrapped

    own: Any = model
    return own if isinstance(model, Model) else Wrapped(model)

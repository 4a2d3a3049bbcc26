"""Models: each says how well a subset of the inputs predicts the targets."""

from collections.abc import Callable

from fewer.errors import InputError
from fewer.models.blend import Blend
from fewer.models.dictionary import Dictionary
from fewer.models.linear import Linear
from fewer.models.reservoir import Reservoir
from fewer.models.state_space import StateSpace
from fewer.training.model import Model

_NAMED: dict[str, Callable[[], Model]] = {
    model.kind: model for model in (Blend, Reservoir, Dictionary, Linear, StateSpace)
}


def find_model(model: object, auto: str = "blend") -> Model:
    """The model that a name, a model object or a scikit-learn regressor stands for."""
    if model is None or (isinstance(model, str) and model == "auto"):
        model = auto
    if isinstance(model, str):
        if model not in _NAMED:
            raise InputError(f"There is no model {model!r}. Choose from auto, {', '.join(_NAMED)}.")
        return _NAMED[model]()
    if isinstance(model, Model):
        return model
    from fewer.models.foreign import Wrapped  # the only model that needs scikit-learn

    return Wrapped(model)

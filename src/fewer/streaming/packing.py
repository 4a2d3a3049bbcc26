"""Arrays and floats as strict JSON data, exact to the last bit."""

import base64
import math

import numpy as np

from fewer.storage import Content


def pack(array: np.ndarray) -> Content:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.str, "shape": list(array.shape), "base64": data}


def unpack(data: Content, kind: type | np.dtype, *shape: int) -> np.ndarray:
    """The stored array, which must fill `shape`, since kernels check no bounds."""
    array = np.frombuffer(base64.b64decode(data["base64"]), np.dtype(data["dtype"]))
    return array.astype(kind).reshape(shape or data["shape"])


def pack_float(value: float) -> float | Content:
    return value if math.isfinite(value) else {"float": str(value)}


def unpack_float(data: float | Content) -> float:
    return float(data["float"] if isinstance(data, dict) else data)

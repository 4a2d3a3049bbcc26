"""The channels of a MAT-file: its vectors and matrices, also within structs and cell arrays."""

import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fewer.files.cells import TIME_NAME
from fewer.files.formats.channels import NO_SERIES, OBJECT, Channel, Found
from fewer.files.formats.columnar import SECONDS

_DAY_OF_1970 = 719_529  # as datenum counts
_CENTURY = 36_525


def read_matlab(file: io.BytesIO, count: Callable[[int], None]) -> Found:
    if file.getvalue()[125] == 2:
        import h5py

        with h5py.File(file) as root:
            variables = _from_hdf5(root, count)
    else:
        from scipy.io import loadmat

        with warnings.catch_warnings(action="ignore"):  # that every object is named None
            stored = loadmat(file, squeeze_me=True, struct_as_record=False)
        variables = {
            _object_name(own) or name: _from_scipy(own, count)
            for name, own in stored.items()
            if not name.startswith("__")
        }
    found = Found()
    arrays = [own for name, value in variables.items() for own in _arrays("", name, value, found)]
    for vector in _vectors(arrays):
        found.add(_with_dates(vector))
    return found


def _vectors(arrays: list[Channel]) -> list[Channel]:
    """A matrix X gives X_1, X_2 and so on, unless a list of names beside it fits it alone."""
    matrices = [own for own in arrays if own.values.ndim == 2]
    vectors = [own for own in arrays if own.values.ndim != 2]
    texts = [own for own in vectors if own.values.dtype.kind == "U"]
    times = {len(own.values) for own in vectors if _is_time(own.name)}
    for matrix in matrices:
        # The rows run along the side that is as long as a time, or else along the longer.
        height, width = matrix.values.shape
        upright = (height in times, height) >= (width in times, width)
        columns = matrix.values.T if upright else matrix.values
        names = [f"{matrix.name}_{i + 1}" for i in range(len(columns))]
        fitting = [
            own
            for own in matrices + [t for t in texts if len({*t.values}) == len(t.values)]
            if own.group == matrix.group and len(columns) in own.values.shape
        ]
        if len(fitting) == 2 and fitting[1] in texts:
            names = fitting[1].values.tolist()
            vectors.remove(fitting[1])
        vectors += [replace(matrix, name=n, values=v) for n, v in zip(names, columns, strict=True)]
    return vectors


def _from_scipy(value: Any, count: Callable[[int], None]) -> Any:
    """A struct as a dict, a cell array as a list, an object as None, and all else as an array."""
    if hasattr(value, "_fieldnames"):
        return {name: _from_scipy(getattr(value, name), count) for name in value._fieldnames}
    if type(value).__name__.startswith("Matlab"):
        return None
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim < 2:
        return [_from_scipy(own, count) for own in value.flat]
    count((array := np.asarray(value)).nbytes)
    return array


def _object_name(value: Any) -> str:
    """Before version 1.18, SciPy has it only in a field."""
    fields = value.dtype.names if isinstance(value, np.ndarray) else None
    return value["s0"].item().decode() if "s0" in (fields or ()) else ""


def _from_hdf5(node: Any, count: Callable[[int], None]) -> Any:
    """The same for version 7.3, which stores arrays transposed, and cells as references."""
    if "MATLAB_object_decode" in node.attrs:
        return None
    if "MATLAB_empty" in node.attrs or "MATLAB_sparse" in node.attrs:
        return np.empty(0)
    if hasattr(node, "keys"):
        fields = {name: _from_hdf5(node[name], count) for name in node if name[0] != "#"}
        # A struct array has an array of references for each field, which has no class.
        if fields and node.name != "/" and all("MATLAB_class" not in node[n].attrs for n in fields):
            return [
                dict(zip(fields, own, strict=True)) for own in zip(*fields.values(), strict=True)
            ]
        return fields
    count(node.nbytes)
    array = node[()].T
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array(
            [row.astype("<u2").tobytes().decode("utf-16-le") for row in array]
        ).squeeze()
    if array.dtype == object and array.squeeze().ndim < 2:
        return [_from_hdf5(node.file[reference], count) for reference in array.flat]
    return array.squeeze()


def _arrays(group: str, name: str, value: Any, found: Found) -> Iterator[Channel]:
    inner = f"{group}.{name}" if group else name
    if isinstance(value, list):
        value = _gathered(value)
    if isinstance(value, dict):
        for key, own in (_simulink(name, value) or value).items():
            yield from _arrays(inner, key, own, found)
    elif isinstance(value, list):  # runs, whose vectors go with those of the same number
        for i, own in enumerate(value, 1):
            place = (
                (group, f"{name}_{i}")
                if isinstance(own, dict)
                else (f"{group}.cell{i}".lstrip("."), name)
            )
            yield from _arrays(*place, own, found)
    elif value is None:
        found.left_out[OBJECT].append(name)
    elif value.size > 1 and value.dtype != object:
        yield Channel(group, SECONDS if name == "tout" else name, value)
    elif value.size:
        found.left_out[NO_SERIES].append(name)


def _gathered(cells: list[Any]) -> Any:
    """Cells of one value each as a vector, and structs of such as a struct of vectors."""
    if len(cells) == 1:
        return cells[0]
    if all(isinstance(cell, np.ndarray) and cell.size < 2 for cell in cells):
        values = [cell.item() if cell.size else None for cell in cells]
        if any(isinstance(value, str) for value in values):
            return np.array(["" if value is None else str(value) for value in values])
        return np.array([np.nan if value is None else value for value in values])
    if all(isinstance(cell, dict) and cell.keys() == cells[0].keys() for cell in cells):
        fields = {key: _gathered([cell[key] for cell in cells]) for key in cells[0]}
        return cells if any(isinstance(own, list) for own in fields.values()) else fields
    return cells


def _simulink(name: str, struct: dict[str, Any]) -> dict[str, Any] | None:
    """A "structure with time" as a plain one. A signal goes by its label, or else by its block."""
    signals = struct.get("signals")
    signals = signals if isinstance(signals, list) else [signals]
    if "time" not in struct or not all(isinstance(s, dict) and "values" in s for s in signals):
        return None
    plain = {SECONDS: struct["time"]}
    for i, signal in enumerate(signals, 1):
        label, block = (
            "".join(map(str, np.ravel(signal.get(key, "")))) for key in ("label", "blockName")
        )
        own = label.strip("<>") or block.rpartition("/")[2]
        own = own if own and own not in plain else f"{name}_{i}" if signals[1:] else name
        plain[own] = signal["values"]
    return plain


def _is_time(name: str) -> bool:
    return name == "t" or bool(TIME_NAME.fullmatch(name))


def _with_dates(channel: Channel) -> Channel:
    """A time that counts days as datenum does."""
    if channel.values.dtype.kind != "f" or not _is_time(channel.name):
        return channel
    days = channel.values - _DAY_OF_1970
    if not (days.min() > 0 and days.max() < _CENTURY and np.median(abs(np.diff(days))) <= 1):
        return channel
    return replace(channel, values=np.round(days * 86_400_000).astype("M8[ms]"))

"""Numbers that aren't readings, such as -999 from a sensor that was off."""

import logging
import re
from collections import defaultdict

import numpy as np

from fewer.errors import InputError, listed

_NINES = re.compile(r"-?9{3,}(\.9+)?")
_CUSTOMARY = {-32768, -32767, -200, -127, -99.99, -99.9, -99, 99.9, 99.99, 255, 32767, 65535}
_UNHEARD = {100, 127}  # among signal strengths, which are negative
_SAMPLE = 20_000


def find_placeholder(columns: dict[str, np.ndarray]) -> tuple[float, list[str]] | None:
    """A far-out value that several columns share, or that is all nines, and those columns."""
    holders: dict[float, dict[float, str]] = defaultdict(dict)
    for name, values in columns.items():
        for value in {np.fmin.reduce(values), np.fmax.reduce(values)} - {0, 1}:
            if not np.isnan(value) and _is_far_out(value, values):
                # Copies of a column count once, since they share every spike.
                holders[float(value)].setdefault(hash(values.tobytes()), name)
    for value, found in sorted(holders.items(), key=lambda item: -len(item[1])):
        name, *others = found.values()
        if others or (_is_nines(value) and (value < 0 or (columns[name] == value).sum() > 1)):
            return value, [name, *others]
    return None


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.15g}"))


def _is_far_out(value: float, values: np.ndarray) -> bool:
    """A real floor or ceiling, such as a radio's weakest signal, has readings close to it."""
    customary = _is_nines(value) or value in _CUSTOMARY or value in _UNHEARD
    if not (customary or value.is_integer() or np.count_nonzero(values == value) > 1):
        return False
    rest = values[(values != value) & ~np.isnan(values)]
    sample = np.sort(rest[:: len(rest) // _SAMPLE + 1])
    if np.count_nonzero(np.diff(sample)) < 5:  # a switch or a set point, whose levels lie anywhere
        return _is_nines(value) and value < 0 and bool((rest > value / 2).all())
    spread = sample[-1 - len(sample) // 100] - sample[len(sample) // 100]
    gap = max(rest.min() - value, value - rest.max())
    if value in _UNHEARD and rest.max() > 0:
        return False  # a valve or a hygrometer at its end
    return bool(gap > (1 if customary else 3) * spread > 0)


def report(place: str, value: float, names: list[str], training: bool) -> None:
    """Stop. In new data, where a spike does no lasting harm, stop only for a customary value."""
    message = (
        f"{place}: {value:.15g} lies far from the other readings of {listed(names)}, like a "
        f"placeholder for no reading. If it is one, pass --missing {value:.15g}; "
        "if it is a real reading, pass --missing none."
    )
    if training or (value < 0 and (_is_nines(value) or value in _CUSTOMARY)):
        raise InputError(message)
    logging.getLogger("fewer").warning(message)


def ends_in_totals(columns: list[np.ndarray]) -> bool:
    """Whether the last row holds the sum of the rows above it, wherever it holds anything."""
    last = [(c[-1], c[:-1]) for c in columns if len(c) > 10 and np.nan_to_num(c[-1]) != 0]
    sums = [
        abs(end) > 2 * np.fmax.reduce(np.abs(rest[-1000:]))
        and np.isclose(end, np.nansum(rest), rtol=1e-4)
        for end, rest in last[:20]
    ]
    return bool(2 * sum(sums) > len(sums))

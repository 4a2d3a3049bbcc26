"""Finds the columns that only count rows or time, and notes what is set aside."""

from collections.abc import Collection, Mapping

import numpy as np

from fewer.errors import listed

FEWEST = 12  # rows or runs, below which a pattern may be chance
EARLY = 2 * FEWEST
_RESTARTS = 3  # steps against its direction that a counter's early rows may show, as it wraps
_MOST = 2 / 3  # of a counter's steps are the usual one, even if a third of its rows are lost
_JITTER = 0.03  # of a step: a logger's clock wavers by a few percent, and a meter's pace by more


def wavers(values: np.ndarray) -> bool:
    """Whether its first rows show that a column is no counter, as nearly every sensor's do."""
    early = np.diff(values[:EARLY])
    return bool((early == 0).any() or min((early > 0).sum(), (early < 0).sum()) > _RESTARTS)


def is_counter(values: np.ndarray, starts: np.ndarray, seconds: np.ndarray, tabular: bool) -> bool:
    """Whether a column, in time order, only counts rows or time. An age restarts, and doesn't.

    A meter's steps vary with what it measures, and a slow ramp's show its noise or its rounding.
    """
    if wavers(values):
        return False
    known = np.flatnonzero(~np.isnan(values))
    values, recording = values[known], np.cumsum(starts)[known]
    same = np.diff(recording) == 0
    steps = np.diff(values)[same]
    if len(steps) < FEWEST:
        return False
    wraps = np.isin(steps, (-255, -65_535))  # a packet's number, in one or two bytes
    steps[wraps] = 1
    steps *= np.sign(np.median(steps))
    if (steps <= 0).any():
        return False
    if tabular:  # sorted rows may well follow an evenly spaced input, but hardly 1, 2, 3
        return bool(np.mean(steps == 1) > _MOST)
    # Rows may be lost before or after they are counted.
    waits = np.diff(seconds[known])[same]
    rates = [steps, steps / waits] if (waits > 0).all() else [steps]
    if not any(np.mean(abs(own / np.median(own) - 1) < _JITTER) > _MOST for own in rates):
        return False
    firsts = values[np.r_[True, ~same]]
    if len(firsts) == 1 or wraps.any():
        return True
    # An age begins each recording at one value, give or take far less than a step.
    return bool(np.ptp(firsts) > np.median(steps) / 4 and len(np.unique(values)) == len(values))


def to_set_aside(counters: list[str], inputs: int, keep: Collection[str]) -> dict[str, str]:
    """Where nothing but counters are offered, a trend is what the user is after."""
    return {name: "counter" for name in counters if name not in keep and len(counters) < inputs}


def on_set_aside(reasons: Mapping[str, str]) -> list[str]:
    """A note on the columns that are no inputs, each given with its reason."""
    names: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names.setdefault(why, []).append(name)
    each = [f"{listed(own)} ({why})" for why, own in names.items()]
    return ["set aside " + ", ".join(each)] if each else []

"""Tries a response in other forms: another start, curve, order or dead time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fewer.data.responses import QUICK_ROWS, Response, Shape
from fewer.data.sources import BRIEF
from fewer.diagnostics.responses.fitting import Explanation, Fitter
from fewer.diagnostics.responses.record import Record

Change = Callable[[Response, Fitter], Response | None]  # another form, if there is one of its kind


def in_best_form(others: Explanation, start: Response, taps: np.ndarray, reach: int) -> Explanation:
    """Each part of a response must earn the price that the BIC asks for its parameters."""
    fitter, price = Fitter(others, taps, reach), np.log(others.record.count)
    best = fitter.fit(start)
    for change in _CHANGES:
        now = best.responses[-1]
        if (other := change(now, fitter)) is not None:
            trial = fitter.fit(other, move_delay=change is not _at_once)
            more = trial.responses[-1].size - now.size
            if change is _from_other_start:  # the labels must overturn what the readings suggest
                more = 1 if now.held == _starts_held(now, others.record) else -1
            if trial.gain_over(best) > price * more:
                best = trial
    now = best.responses[-1]
    whole = replace(now, delay=round(now.delay), held=now.held or now.rings)
    return Fitter(others, best.taps, reach).fit(whole, move_delay=False)


def _from_other_start(now: Response, fitter: Fitter) -> Response | None:
    return replace(now, held=not now.held) if now.rows >= 2 and not now.rings else None


def _starts_held(now: Response, record: Record) -> bool:
    """Whether the filter's state is usually nearer to the reading than to the mean."""
    x = record.drives(Response(now.position))[1]
    state = record.filtered(x, replace(now, held=False))[0]
    return bool(np.mean((x[0, record.labelled] - state) ** 2) < np.mean(state**2))


def _shaped(shape: Shape) -> Change:
    return lambda now, fitter: replace(now, shape=shape) if now.shape != shape else None


def _as_relay(now: Response, fitter: Fitter) -> Response | None:
    return fitter.as_relay(now)


def _as_closer_relay(now: Response, fitter: Fitter) -> Response | None:
    """The filter had stood in for some of the hysteresis, and has now been fitted again."""
    return fitter.as_relay(now) if now.shape == "relay" else None


def _integrating(now: Response, fitter: Fitter) -> Response | None:
    """Not in a sample of long data, whose stretches don't know the total so far."""
    if now.rows < QUICK_ROWS or fitter.record.data.is_sample:
        return None
    return replace(now, rows=1, inertia=0, integrates=True, held=False)


def _of_lower_order(now: Response, fitter: Fitter) -> Response | None:
    """The dead time takes the place of the quicker lag."""
    if now.order == 2:
        lag = min(now.inertia / now.rows, now.rows / 2)
        return replace(now, rows=max(now.rows - lag, 1.1), inertia=0, delay=now.delay + lag)
    return replace(now, rows=1, delay=now.delay + now.rows - 1, held=True) if now.order else None


def _of_higher_order(now: Response, fitter: Fitter) -> Response | None:
    """A further lag takes the place of some of the dead time."""
    if now.order == 2 or now.integrates:
        return None
    lag = max(min(now.delay, now.rows) / 2, 0.5)
    inertia, delay = (now.rows - 1) * lag, max(now.delay - lag, 0)
    return replace(now, rows=now.rows + lag, inertia=inertia, delay=delay)


def _at_once(now: Response, fitter: Fitter) -> Response | None:
    return replace(now, delay=0) if 0.5 < now.delay < now.rows + BRIEF else None


_CHANGES: tuple[Change, ...] = (
    *(_from_other_start, _shaped("pieces"), _shaped("parabola"), _shaped("straight"), _as_relay),
    *(_integrating, _of_lower_order, _of_higher_order, _at_once, _as_closer_relay),
)

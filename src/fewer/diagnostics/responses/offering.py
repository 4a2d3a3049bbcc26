"""Turns responses into the sources that models build their terms on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fewer.data.channels import Channel
from fewer.data.folds import Plan
from fewer.data.responses import Response
from fewer.data.sources import Source
from fewer.data.summaries import summarised
from fewer.terms import Program, Term
from fewer.training.problem import Problem

SHORTEST = 3  # the linear filters have every lag below this
# Times its greatest size in training, at which a total stops. The totals of an inflow and an
# outflow may each go far while their difference stays put.
_TOTAL_ROOM = 32
# A total never forgets. Where its memory must have a length, that is the rows over this.
_TOTAL_SHARE = 8
_AFTER_SUMMARIES = 10  # responses are numbered after a channel's other summaries
# SDs. A relay's threshold is a reading, and this keeps a chip's rounding of it on the same side.
_CLEAR = 1e-4
Values = Callable[[Term], np.ndarray]  # a term's, on the training rows


def as_sources(problem: Problem, plan: Plan, responses: Sequence[Response]) -> tuple[Source, ...]:
    """Each response, and the reading after its dead time, for what the response misses."""
    data, mask = problem.data, problem.folds.mask(plan.cells)
    sources: dict[Term, Source] = {}
    counts = Counter[int]()
    for response in responses:
        position, delay = response.position, int(response.delay)
        channel, readings = data.channels[position], data.values[:, position]
        plain = Source(position, channel, delay)
        if delay >= SHORTEST:
            sources.setdefault(plain.base, plain)

        def values(term: Term, readings: np.ndarray = readings) -> np.ndarray:
            return Program([term]).run(readings[:, None], data.starts)[mask, 0]

        if (term := _term(response, channel, values)) != plain.base and term not in sources:
            counts[position] += 1
            name = "response" + str(counts[position]) * (counts[position] > 1)
            number = _AFTER_SUMMARIES + counts[position]
            [own] = summarised(plain, {name: term}, readings, data.starts, mask, number)
            rows = len(data) / _TOTAL_SHARE if response.integrates else response.time_constant
            sources[term] = replace(own, delay=delay, slowness=max(round(rows), 1))
    return tuple(sorted(sources.values(), key=lambda source: source.position))


def _term(response: Response, channel: Channel, values: Values) -> Term:
    """About in the channel's units."""
    # The dead time comes first, so that a chip keeps one history for all of a channel's lags.
    x, gain = channel.base.lag(int(response.delay)), response.weights[0] / channel.sd
    if response.shape != "straight":
        size = float(np.abs(response.weights[: len(response.weights) - response.integrates]).sum())
        x, gain = _curve(response, channel, x, size), size / channel.sd
    if response.integrates:
        x = x.scaled(values(x).mean() - response.weights[-1] / (gain or 1))
        room = _TOTAL_ROOM * np.abs(values(x.total(-1e300, 1e300))).max()
        return x.total(-_rounded(room), _rounded(room))
    if response.rings:
        return x.ring(_rounded(response.period), _rounded(response.time_constant))
    mean = 0.0 if response.held else float(values(x).mean())
    for rows in map(_rounded, response.lags):
        if rows > 1:
            x = x.smooth(rows) if response.held else x.smooth_from(rows, mean)
    return x


def _curve(response: Response, channel: Channel, x: Term, size: float) -> Term:
    """A relay, or the reading with its square or with its distances from the knots."""
    first, *weights = (weight / size or 1e-12 for weight in response.weights)
    curve, mean = x.scaled(0, 1 / first), channel.mean - channel.level
    if response.shape == "relay":
        relay = x.relay(*(mean + (knot + _CLEAR) * channel.sd for knot in response.knots))
        return relay.scaled(0, 1 / first / channel.sd)
    if response.shape == "parabola":
        return curve - (x.scaled(mean) ** 2).scaled(0, -channel.sd / weights[0])
    for knot, weight in zip(response.knots, weights, strict=False):
        bend = abs(x.scaled(mean + knot * channel.sd))
        curve -= bend.scaled(0, -1 / weight)
    return curve


def _rounded(number: float) -> float:
    """No fit knows it better, and a formula is easier to read."""
    return float(f"{number:.3g}")

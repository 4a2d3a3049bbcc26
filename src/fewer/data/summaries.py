"""What models see of a channel to tell classes: how much it moves, or its whole recording."""

from dataclasses import replace

import numpy as np

from fewer.data.channels import Channel
from fewer.data.sources import Source, Summary
from fewer.terms import Program, Term


def recent_motion(channel: Channel) -> dict[str, Term]:
    """The size of its quickest changes and of slower ones, which no weighted sum of lags shows."""
    if channel.category is not None:
        return {}
    x = channel.base
    return {
        "jitter": abs(x - x.lag(1)).smooth(8),
        "swing": abs(x.smooth(2) - x.smooth(8)).smooth(16),
    }


def recording_so_far(channel: Channel) -> dict[str, Term]:
    """The level, the spread, the shape over time, and the shape of the distribution."""
    x = channel.base
    mean = x.mean_so_far()
    if channel.category is not None:
        return {"mean": mean, "end": x.smooth(4)}
    centre = channel.mean - channel.level
    return {
        "mean": mean,
        "spread": abs(x - mean).mean_so_far(),
        "jitter": abs(x - x.lag(1)).mean_so_far(),
        "end": x.smooth(4) - mean,
        "trend": mean - mean.mean_so_far(),
    } | {
        f"from_{name}": abs(x.scaled(centre + sds * channel.sd)).mean_so_far()
        for name, sds in (("low", -1), ("middle", 0), ("high", 1))
    }


def summarised(
    source: Source,
    named: dict[str, Term],
    values: np.ndarray,
    starts: np.ndarray,
    labelled: np.ndarray,
    first: int = 1,
) -> list[Source]:
    """A source for each of these terms of a channel, whose readings are `values`."""
    if not named:
        return []
    table = Program(list(named.values())).run(values[:, None], starts)[labelled]
    sources = []
    for k, ((name, term), own) in enumerate(zip(named.items(), table.T, strict=True)):
        # One that hardly varies is mostly rounding, and isn't magnified.
        sd = max(float(own.std()), 1e-3 * source.channel.sd)
        mean, low, high = float(own.mean()), float(own.min()), float(own.max())
        seen = replace(source.channel, mean=mean, sd=sd, low=low, high=high)
        summary = Summary(first + k, name, term)
        sources.append(Source(source.position, seen, remembered=False, summary=summary))
    return sources

"""What models see of a whole recording: for each channel, a few means over the rows so far."""

from dataclasses import replace

import numpy as np

from fewer.data.channels import Channel
from fewer.data.sources import Source, Summary
from fewer.terms import Program, Term


def _summaries(channel: Channel) -> dict[str, Term]:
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


def summary_sources(
    position: int, channel: Channel, values: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> list[Source]:
    """`values` are the channel's, and `ends` marks the rows that close a labelled recording."""
    named = _summaries(channel)
    table = Program(list(named.values())).run(values[:, None], starts)[ends]
    sources = []
    for k, ((name, term), own) in enumerate(zip(named.items(), table.T, strict=True)):
        # One that is the same for all recordings is mostly rounding, and isn't magnified.
        sd = max(float(own.std()), 1e-3 * channel.sd)
        mean, low, high = float(own.mean()), float(own.min()), float(own.max())
        seen = replace(channel, mean=mean, sd=sd, low=low, high=high)
        sources.append(Source(position, seen, remembered=False, summary=Summary(k + 1, name, term)))
    return sources

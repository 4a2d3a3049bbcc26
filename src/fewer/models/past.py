"""Each input's past as named columns, for models that have no memory of their own."""

from collections.abc import Sequence

from fewer.data.sources import Source
from fewer.terms import Term

_LAGS = (1, 2, 4, 8, 12, 16)
_AVERAGES = (4, 16, 32)


def past_terms(sources: Sequence[Source]) -> dict[str, Term]:
    """The readings, under their own names, and then their pasts, as in flow_lag4 or flow_avg16."""
    now, past = {}, {}
    for source in sources:
        channel, term = source.channel, source.term
        name = (
            channel.column if channel.category is None else f"{channel.column}_{channel.category}"
        )
        name += ("_sin" if channel.wave.sine else "_cos") if channel.wave else ""
        if source.summary:
            past[f"{name}_{source.summary.name}"] = term
        elif source.delay:
            past[f"{name}_lag{source.delay}"] = term
            past[f"{name}_lag{source.delay}_avg4"] = term.smooth(4)
        else:
            now[name] = term
            if source.remembered:
                past |= {f"{name}_lag{rows}": term.lag(rows) for rows in _LAGS}
                past |= {f"{name}_avg{rows}": term.smooth(rows) for rows in _AVERAGES}
    return now | {name: term for name, term in past.items() if name not in now}

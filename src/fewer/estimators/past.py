"""The kept inputs with their past, for the next step of a `Pipeline`."""

from typing import Any

import numpy as np

from fewer.data.channels import Channel, expand, fill
from fewer.data.sources import Source, Summary, present_sources
from fewer.models.past import past_terms
from fewer.predictor.predictor import Predictor
from fewer.selection.result import Entry
from fewer.terms import Program, Term


class Past:
    """The very columns that a regressor of the user's own gets as the selector's model."""

    def __init__(self, predictor: Predictor, memory: dict[str, Entry]) -> None:
        given = predictor.columns[: predictor.features]  # a target's own past isn't in X
        self._predictor = predictor
        self._channels = [channel for channel in predictor.channels if channel.column in given]
        sources = present_sources(dict(enumerate(self._channels)), predictor.tabular)
        for i, channel in enumerate(self._channels):
            if own := memory.get(channel.column):
                sources += [Source(i, channel, delay=rows) for rows in own.delays]
                sources += [
                    Source(i, channel, summary=Summary(0, name, term))
                    for name, term in _responses(own, channel).items()
                    if term.readings == (channel.term,)
                ]
        self.terms: dict[str, Term] = past_terms(sources)

    def of(self, X: Any, groups: Any) -> np.ndarray:
        predictor, channels = self._predictor, self._channels
        arranged = predictor.arrange(X, groups, only=[channel.column for channel in channels])
        starts, slots = arranged.clock.starts, arranged.clock.slot
        raw = expand(arranged.inputs, [channel.key for channel in channels])
        values = fill(raw, channels, None if predictor.tabular else starts)
        program = Program(list(self.terms.values()), [channel.term for channel in channels])
        return program.run(values, starts)[slots]


def _responses(memory: Entry, channel: Channel) -> dict[str, Term]:
    """A result that was stored without `responses` has only slow averages."""
    if "responses" in memory:
        return {name: Term.from_data(term) for name, term in memory.responses.items()}
    return {
        f"lag{delay}_" * bool(delay) + f"avg{rows}": channel.term.lag(delay).smooth_from(
            rows, channel.mean
        )
        for rows, delay in memory.averages
    }

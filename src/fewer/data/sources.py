"""What models build their terms on: a channel now, after a dead time, or through a filter."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewer.data.channels import Channel
from fewer.terms import Term

# With more categories than this, each is too rare for its own past to be learnt from.
_REMEMBERED_CATEGORIES = 6
BRIEF = 8  # rows: a start this short is part of every recording, and stays in the errors


class Summary(NamedTuple):
    number: int  # among its channel's, from 1
    name: str
    term: Term


@dataclass(frozen=True)
class Source:
    position: int  # of the channel, in the dataset
    channel: Channel
    delay: int = 0  # rows
    slowness: int = 0  # if the summary is a response: its time constant in rows, and at least 1
    remembered: bool = True  # whether models should also look at its recent past
    summary: Summary | None = None  # a term in its place, whose mean and SD `channel` then has

    @property
    def sd(self) -> float:
        return self.channel.sd

    @cached_property
    def term(self) -> Term:
        """In the user's units."""
        return self._seen(self.channel.term, self.channel.mean)

    @cached_property
    def base(self) -> Term:
        """The same, less a level that would cost a formula or a float its digits."""
        return self._seen(self.channel.base, self.channel.mean - self.channel.level)

    def _seen(self, term: Term, mean: float) -> Term:
        if self.summary:
            return self.summary.term.scaled(self.channel.mean - mean)
        return term.lag(self.delay)


def present_sources(channels: dict[int, Channel], tabular: bool) -> list[Source]:
    """Channels as they are now, from their positions."""
    widths = Counter(channel.column for channel in channels.values())
    return [
        Source(i, c, remembered=not tabular and widths[c.column] <= _REMEMBERED_CATEGORIES)
        for i, c in channels.items()
    ]


def term_bank(
    sources: Sequence[Source], looks: Callable[[Term], list[Term]], most: int
) -> tuple[list[Term], np.ndarray]:
    """The terms that `looks` makes of each source, and for each its source's place.

    Where that would be more than `most` terms, each source gets only its first few.
    """
    remembered = sum(source.remembered for source in sources)
    each = max((most - len(sources)) // max(remembered, 1) + 1, 1)
    banks = [looks(s.base)[:each] if s.remembered else [s.base] for s in sources]
    places = np.repeat(np.arange(len(sources)), [len(bank) for bank in banks])
    return [term for bank in banks for term in bank], places

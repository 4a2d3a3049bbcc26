"""The record of when terms came and went."""

from typing import NamedTuple

from fewer.terms import Term

KEPT = 1000  # the latest, so that memory stays flat


class Change(NamedTuple):
    """After `row` rows, `term` came into use or went out of it, for one position's forecasts."""

    row: int
    position: int
    term: Term
    added: bool

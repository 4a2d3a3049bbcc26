"""A quick look at the inputs that needs no model: each one alone against chance."""

from fewer.screening.chance import chance_error
from fewer.screening.ranking import shortlist
from fewer.screening.relevance import screen

__all__ = ["chance_error", "screen", "shortlist"]

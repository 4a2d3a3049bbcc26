"""Quick looks at the inputs that need no model: relevance tests and correlation maps."""

from fewer.screening.chance import chance_error
from fewer.screening.ranking import shortlist
from fewer.screening.relevance import screen

__all__ = ["chance_error", "screen", "shortlist"]

"""Quick looks at the inputs that need no model: relevance tests and correlation maps."""

from fewer.screening.chance import chance_error
from fewer.screening.maps import CorrelationMap, correlation_map
from fewer.screening.ranking import shortlist
from fewer.screening.relevance import screen

__all__ = ["CorrelationMap", "chance_error", "correlation_map", "screen", "shortlist"]

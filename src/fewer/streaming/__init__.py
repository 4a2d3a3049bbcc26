"""Online selection: a forecaster that chooses its terms and weights as rows arrive."""

from fewer.streaming.changes import Change
from fewer.streaming.forecaster import Forecaster

__all__ = ["Change", "Forecaster"]

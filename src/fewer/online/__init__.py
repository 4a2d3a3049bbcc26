"""Online selection: a forecaster that chooses its terms and weights as rows arrive."""

from fewer.online.changes import Change
from fewer.online.forecaster import Forecaster

__all__ = ["Change", "Forecaster"]

"""The whole job: from the user's data and options to a selection and its fitted predictor."""

from fewer.selecting.job import Outcome, Progress
from fewer.selecting.run import Interrupted, evaluate, select
from fewer.selecting.settings import Settings

__all__ = ["Interrupted", "Outcome", "Progress", "Settings", "evaluate", "select"]

"""The whole job: from a dataset and a model to a selection and its fitted predictor."""

from fewer.selecting.job import Job, Progress, Settings

__all__ = ["Job", "Progress", "Settings"]

"""The whole job: from the data and options to a selection and its predictor."""

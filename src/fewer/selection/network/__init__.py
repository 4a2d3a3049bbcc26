"""A selection without a target: it keeps a few sensors, and estimates all the others."""

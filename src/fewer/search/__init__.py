"""Searches over subsets of the inputs, and the driver that runs them."""

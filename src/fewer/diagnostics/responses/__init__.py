"""Identifies a response for each input: a curve, a dead time and a filter.

The target is taken to be the sum of a few responses and of autoregressive noise. `scan.py` proposes
a response, `fitting.py` refines it, and `identify.py` decides which there are.
"""

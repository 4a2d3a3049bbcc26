"""Trains a model on a subset: sums per cell, tuning and blending."""

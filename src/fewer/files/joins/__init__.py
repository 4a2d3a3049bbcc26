"""Joins tables that hold other columns over the same time."""

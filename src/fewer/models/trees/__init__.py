"""Boosted trees: the blend's member for thresholds, switches and calendars."""

"""Fitted models as plain data: what predicts, what is saved, and what is exported."""

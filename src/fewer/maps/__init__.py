"""Correlation maps: where to put each input so that correlated ones lie close."""

"""Puts the rows of files and feeds on one even clock."""

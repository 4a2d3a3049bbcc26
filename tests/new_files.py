"""Reads files as a model would, whose training left this `reading`."""

from fewer.files.blocks import read_in_batches
from fewer.files.request import Request


def read_like(paths, reading, inputs, targets=(), categories=(), **options):
    [table] = read_in_batches(paths, Request.like(reading, inputs, targets, categories, **options))
    return table

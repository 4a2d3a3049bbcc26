"""Weighted sums of terms, which need no C of their own."""

from fewer.export.builder import Builder
from fewer.export.section import Section
from fewer.predictor.parts import TermSum


def sections(builder: Builder, parts: list[tuple[float, TermSum]]) -> list[Section]:
    for weight, part in parts:
        builder.add_terms(part.program.terms, weight * part.weights)
    return []

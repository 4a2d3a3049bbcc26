"""A model as the sections of its C step."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from fewer.errors import InputError
from fewer.export.builder import Builder
from fewer.export.errors import errors_section
from fewer.export.fallbacks import apart, choosing_section
from fewer.export.instructions import Instructions
from fewer.export.outputs import outputs_section
from fewer.export.readings import readings_section
from fewer.export.section import Field, Section, Values
from fewer.predictor.parts import Parts
from fewer.predictor.predictor import Predictor


class Layout:
    def __init__(self, predictor: Predictor, integer: bool, max_age: int) -> None:
        self.max_age = max_age if predictor.errors else 0
        self._channels, self.scores = predictor.channels, len(predictor.task.targets)
        self.integer = integer
        self._instructions = Instructions(predictor.channels, integer)
        self._builder, *builders = [
            Builder(self._instructions, self.scores) for _ in range(1 + len(predictor.fallbacks))
        ]
        readings = readings_section(predictor, integer)
        own = [replace(s, fallback=0) for s in _sections(self._builder, predictor.parts)]
        for number, fallback in enumerate(predictor.fallbacks, 1):
            own += apart(_sections(builders[number - 1], fallback.parts), number)
        intercept = self._builder.intercept
        errors = errors_section(predictor, self._instructions, self.max_age)
        self.sections: list[Section] = [
            readings,
            self._instructions.section(),
            *own,
            choosing_section(predictor, [each.intercept - intercept for each in builders]),
            errors,
            outputs_section(predictor, intercept),
        ]
        self.tallies = 2 if builders else 1  # the parts that aren't in charge write to a second

    @property
    def state(self) -> list[Field]:
        """Shortest first, since a chip reaches the start of a struct the quickest."""
        fields = [field for section in self.sections for field in section.state if field.size]
        return sorted(fields, key=lambda field: field.size)

    @property
    def constants(self) -> int:
        """In bytes."""
        return sum(table.size for section in self.sections for table in section.tables)

    def rounded(self, readings: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The scores that integer arithmetic gives, from a column for each channel."""
        terms = [channel.term for channel in self._channels]
        values: Values = self._instructions.rounded(
            dict(zip(terms, readings.T, strict=True)), starts
        )
        twins = [section.twin for section in self.sections if section.twin]
        nothing = np.tile(self._builder.intercept, (len(starts), 1))
        return sum((twin(values, starts) for twin in twins), nothing)


def _sections(builder: Builder, parts: Parts) -> list[Section]:
    kinds: dict[str, Parts] = {}
    for weight, part in parts:
        if weight:
            builder.intercept += weight * part.intercept
            kinds.setdefault(part.kind, []).append((weight, part))
    own = []
    for kind, alike in kinds.items():
        if not find_spec(handler := f"fewer.export.parts.{kind}"):
            raise InputError(f"A part of the kind {kind!r} can't be exported to C.")
        own += import_module(handler).sections(builder, alike)
    return [*builder.sections(), *own]

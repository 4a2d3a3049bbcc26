"""The user's own estimators, which are refused."""

from fewer.errors import InputError
from fewer.export.builder import Builder
from fewer.export.section import Section
from fewer.predictor.parts.foreign import Foreign


def sections(builder: Builder, parts: list[tuple[float, Foreign]]) -> list[Section]:
    name = parts[0][1].name
    raise InputError(f"{name} can't be exported to C. Select with one of fewer's own models.")

"""Exports a saved model, in one of the forms that wrap the same C source."""

from dataclasses import dataclass, replace
from pathlib import Path

from fewer.errors import InputError, in_words
from fewer.export.arduino import write_library
from fewer.export.cadence import Cadence
from fewer.export.fmu import write_unit
from fewer.export.footprint import Footprint, Room
from fewer.export.rounding import Rounding
from fewer.export.source import CSource, write_files
from fewer.predictor.excerpt import Excerpt
from fewer.predictor.model_file import ModelFile
from fewer.storage import StrPath

_WRITERS = {"c": write_files, "arduino": write_library, "fmu": write_unit}


@dataclass(frozen=True)
class Export(Footprint):
    rounding: Rounding | None  # None for floats
    period: float | None  # the seconds between two steps, if training's rows had times
    means: bool  # whether the inputs are means over a period


def export_saved(
    saved: ModelFile,
    folder: StrPath,
    name: str,
    integer: bool,
    kind: str = "c",
    rows: Excerpt | None = None,
) -> Export:
    """Export within the selection's limits, and only if rounding to integers does no harm."""
    if kind not in _WRITERS:
        raise InputError(f"An export is {in_words(_WRITERS, word='or')}, not {kind!r}.")
    whole, room, rounding = saved.predictor, Room.of(saved.settings), None
    if integer:
        errors = saved.selection["target_errors"]
        each = [whole.parts, *(fallback.parts for fallback in whole.fallbacks)]
        models = [replace(whole, parts=parts, fallbacks=()) for parts in each]
        roundings = [Rounding.measure(m, room.layout(m, integer), errors, rows) for m in models]
        worst = max(roundings, key=lambda own: own.growth)
        rounding = replace(worst, largest=max(own.largest for own in roundings))
        rounding.check()
    cadence = Cadence.of(whole, saved.reading)
    source = CSource.of(whole, name, integer, room, cadence)
    _WRITERS[kind](source, Path(folder))
    return Export(
        **vars(source.needs), rounding=rounding, period=cadence.period, means=cadence.means
    )

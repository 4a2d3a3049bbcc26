"""`ErrorModel` in C: intervals, and the correction by late labels. It works in floats."""

import numpy as np

from fewer.export.frames import LARGEST
from fewer.export.section import FLOAT, SQRTF, Code, Constants, Field, Section, unsigned
from fewer.predictor import error_model
from fewer.predictor.predictor import Predictor

_FILTER = 12  # floats of state for each target
_INTERVALS = Code(170, 190, 450, 500)
_COLD_START = Code(130, 170, 260, 260)
_CORRECTION = Code(2140, 2170, 4930, 4630)


def errors_section(predictor: Predictor, max_age: int) -> Section:
    """A label may be `max_age` steps old. With 0, the correction is left out."""
    text, errors = '{% include "errors.c.jinja" %}', predictor.errors
    if errors is None:
        return Section(text)
    targets, bounds = len(errors.rms), np.clip(predictor.engine.bounds, -LARGEST, LARGEST)
    columns = {"rms": errors.rms, "half_width": errors.half_widths()}
    columns |= {"floor": bounds[0], "cap": bounds[1]}
    columns |= {"share": errors.share, "fading": errors.fading} if max_age else {}
    rows = [{key: float(column[k]) for key, column in columns.items()} for k in range(targets)]
    ring = f"2 * {targets} * ({{NAME}}_MAX_AGE + {predictor.horizon + 1})"
    cold = predictor.engine.cold_widening
    correction = [
        Field("filters", FLOAT, _FILTER * targets),
        Field("past", FLOAT, 2 * targets * (max_age + predictor.horizon + 1), ring),
        Field("place", unsigned(2**16 - 1)),
        Field("rows", unsigned(2**16 - 1)),
    ]
    return Section(
        text,
        code=[_INTERVALS, SQRTF] + [_CORRECTION] * bool(max_age) + [_COLD_START] * bool(cold.size),
        stack=240 if max_age else 120,
        operations=targets * (20 * bool(max_age) + 3 * bool(cold.size)),
        facts={"constants": error_model},
        tables=[
            Constants.of_structs("errors", "How each target's errors behave.", rows),
            Constants(
                "widening",
                "What a channel's loss adds to their squares.",
                FLOAT,
                [*errors.widening],
            ),
            Constants.of_indices(
                "band_ends", "Of bands of steps since a reset.", [[int(end) for end, *_ in cold]]
            ),
            Constants(
                "unseen", "What the past from before it adds in each.", FLOAT, [*cold[:, 1:]]
            ),
        ],
        state=[
            Field("outputs", FLOAT, targets),
            Field("lingering", FLOAT, targets * bool(cold.size)),
            *(correction if max_age else []),
        ],
    )

"""`ErrorModel` in C: intervals, and the correction by late labels. It works in floats."""

import numpy as np

from fewer.export.frames import LARGEST, ONE
from fewer.export.instructions import Instructions
from fewer.export.section import EXPF, FLOAT, SQRTF, Code, Constants, Field, Section, unsigned
from fewer.predictor import error_model
from fewer.predictor.parts import TermSum
from fewer.predictor.predictor import Predictor

_FILTER = 12  # floats of state for each target
_INTERVALS = Code(170, 190, 450, 500)
_COLD_START = Code(130, 170, 260, 260)
_SIZES = Code(260, 300, 760, 760)
_SIZE_TERMS = Code(90, 100, 240, 240)
_ANGLES = Code(150, 170, 420, 420)
_CORRECTION = Code(2140, 2170, 4930, 4630)


def errors_section(predictor: Predictor, instructions: Instructions, max_age: int) -> Section:
    """A label may be `max_age` steps old. With 0, the correction is left out."""
    text, errors = '{% include "errors.c.jinja" %}', predictor.errors
    if errors is None:
        return Section(text)
    targets, bounds = len(errors.rms), np.clip(predictor.engine.bounds, -LARGEST, LARGEST)
    columns = {"rms": errors.rms, "half_width": errors.half_widths()}
    columns |= {"floor": bounds[0], "cap": bounds[1]}
    columns |= {"share": errors.share, "fading": errors.fading} if max_age else {}
    task, uneven = predictor.task.outputs, not errors.is_even
    if angles := bool(predictor.task.cosines):
        columns["period"], columns["start"] = np.transpose(
            [t.circle or (0, 0) for t in task.targets]
        )
    rows = [{key: float(column[k]) for key, column in columns.items()} for k in range(targets)]
    if task.several_horizons:
        rows = [row | {"horizon": h} for row, h in zip(rows, task.horizons.tolist(), strict=True)]
    noted = 3 if uneven else 2
    ring = f"{noted} * {targets} * ({{NAME}}_MAX_AGE + {predictor.horizon + 1})"
    slots, weights = _size_terms(errors.terms, instructions) if errors.terms else ([], [])
    cold = predictor.engine.cold_widening
    correction = [
        Field("filters", FLOAT, _FILTER * targets),
        Field("past", FLOAT, noted * targets * (max_age + predictor.horizon + 1), ring),
        Field("place", unsigned(2**16 - 1)),
        Field("rows", unsigned(2**16 - 1)),
    ]
    pieces = {_INTERVALS: True, SQRTF: True, _CORRECTION: max_age, _COLD_START: cold.size}
    pieces |= {_SIZES: uneven, _SIZE_TERMS: len(slots), EXPF: len(slots), _ANGLES: angles}
    return Section(
        text,
        code=[piece for piece, used in pieces.items() if used],
        stack=260 if max_age else 140,
        operations=targets
        * (20 * bool(max_age) + 3 * bool(cold.size) + 20 * uneven + 2 * len(slots)),
        facts={"constants": error_model, "uneven": uneven, "angles": angles, "noted": noted},
        tables=[
            Constants.of_structs("errors", "How each target's errors behave.", rows),
            Constants(
                "profiles",
                "For each: predictions, and the errors' size and tilt at those.",
                FLOAT,
                [*errors.profile.reshape(-1, error_model.KNOTS)] * uneven,
            ),
            Constants.of_indices("size_slots", "The terms that tell of the size.", [slots]),
            Constants(
                "size_weights", "Its logarithm's intercept, then their weights.", FLOAT, weights
            ),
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
            Field("sizes", FLOAT, targets * uneven),
            Field("tilts", FLOAT, targets * uneven),
            Field("lingering", FLOAT, targets * bool(cold.size)),
            *(correction if max_age else []),
        ],
    )


def _size_terms(part: TermSum, instructions: Instructions) -> tuple[list[int], list[np.ndarray]]:
    """The terms' slots, and weights for the numbers that a chip holds there."""
    terms = part.program.terms
    offsets, scales = np.transpose([instructions.frame(term) for term in terms])
    weights = part.weights * scales[:, None] / (ONE if instructions.integer else 1)
    return [*map(instructions.slot, terms)], [part.intercept + offsets @ part.weights, *weights]

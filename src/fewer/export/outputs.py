"""The last stage of a step: from the scores to the outputs. It works in floats."""

import numpy as np

from fewer.data.task import Target
from fewer.errors import InputError
from fewer.export.frames import LARGEST
from fewer.export.readings import check_range
from fewer.export.section import (
    FLOAT,
    Code,
    Field,
    Section,
    Table,
)
from fewer.predictor.predictor import Predictor

_OUTPUTS = Code(230, 3740, 2050, 2120)  # with start-up code, a small main, and floats in software
_CHANGES = Code(80, 90, 200, 230)
_SEVERAL = Code(260, 300, 670, 740)  # loops that one target needs none of


def outputs_section(predictor: Predictor, intercept: np.ndarray) -> Section:
    task = predictor.task
    if not task.continuous:
        raise InputError("A model of classes can't be exported.")
    changes = bool(task.changes.any())

    def row(
        target: Target, centre: float, intercept: float, natural: np.ndarray
    ) -> dict[str, float]:
        """What rounding takes from the centre goes to the intercept, kept in two floats."""
        check_range(target.name, target.mean, target.scale)
        level = float(FLOAT.type(centre))
        intercept += (centre - level) / (target.scale or 1)
        rounded = float(FLOAT.type(intercept))
        row = {"intercept": rounded, "remainder": intercept - rounded, "centre": level}
        row |= {"scale": float(target.scale)}
        row |= {"low": float(max(target.low, -LARGEST)), "high": float(min(target.high, LARGEST))}
        row |= {"has_floor": int(natural[0]), "has_cap": int(natural[1])}
        if changes:
            row |= {"mean": float(target.mean), "change": int(target.change)}
            row["input"] = predictor.kept.index(target.name) if target.change else 0
        return row

    natural = predictor.engine.natural.T
    rows = list(map(row, task.targets, task.centre.tolist(), intercept.tolist(), natural))
    return Section(
        '{% include "outputs.c.jinja" %}',
        code=[_OUTPUTS] + [_CHANGES] * changes + [_SEVERAL] * (len(rows) > 1),
        operations=5 * len(rows),
        facts={"changes": changes},
        tables=[Table.of_structs("targets", "", rows)],
        state=[
            Field("present", FLOAT, changes * len(rows)),
            Field("started", np.dtype("u1")),
            Field("status", np.dtype("u1")),
        ],
    )

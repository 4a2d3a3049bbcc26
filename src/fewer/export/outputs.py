"""The last stage of a step: from the scores to the outputs. It works in floats."""

import numpy as np

from fewer.data.classes import Classes
from fewer.data.numbers import Numbers
from fewer.data.target import Target
from fewer.export.frames import LARGEST
from fewer.export.readings import check_range
from fewer.export.section import (
    ATAN2F,
    EXPF,
    FLOAT,
    FLOORF,
    Code,
    Constants,
    Field,
    Section,
    unsigned,
)
from fewer.predictor.decoding import natural_limits
from fewer.predictor.predictor import Predictor

_OUTPUTS = Code(230, 3740, 2050, 2120)  # with start-up code, a small main, and floats in software
_CHANGES = Code(80, 90, 200, 230)
_SEVERAL = Code(260, 470, 670, 740)  # loops that one target needs none of
_WARM_UP = Code(40, 50, 60, 60)
_FLOORS = Code(40, 40, 110, 110)
_LOGARITHMS = Code(80, 90, 200, 200)
_ANGLES = Code(200, 220, 520, 520)
_SOFTMAX = Code(80, 100, 200, 230)

Facts = dict[str, float]


def outputs_section(predictor: Predictor, intercept: np.ndarray) -> Section:
    task, engine = predictor.task, predictor.engine
    counted = engine.cold_rows if predictor.errors else engine.warm_up  # rows after a reset
    changes, classes = bool(task.changes.any()), isinstance(task, Classes)
    rows = (
        _classes(task, intercept) if isinstance(task, Classes) else _numbers(predictor, intercept)
    )
    pieces = {_OUTPUTS: True, _SEVERAL: len(rows) > 1, _CHANGES: changes}
    floors, logarithms, angles = (key in rows[0] for key in ("floor", "reach", "period"))
    pieces |= {_SOFTMAX: classes, EXPF: classes or logarithms, _WARM_UP: counted > 0}
    pieces |= {_FLOORS: floors, _LOGARITHMS: logarithms}
    pieces |= dict.fromkeys([_ANGLES, ATAN2F, FLOORF], angles)
    return Section(
        '{% include "outputs.c.jinja" %}',
        code=[piece for piece, used in pieces.items() if used],
        stack=200 if angles else 130,
        operations=5 * len(rows),
        facts={"changes": changes, "floors": floors, "logarithms": logarithms, "angles": angles}
        | {"counted": counted},
        tables=[Constants.of_structs("targets", "", rows)],
        state=[
            Field("present", FLOAT, changes * len(rows)),
            *[Field("age", unsigned(counted))] * bool(counted),
            Field("started", np.dtype("u1")),
            Field("status", np.dtype("u1")),
        ],
    )


def _in_two_floats(intercept: float) -> Facts:
    rounded = float(FLOAT.type(intercept))
    return {"intercept": rounded, "remainder": intercept - rounded}


def _classes(task: Classes, intercept: np.ndarray) -> list[Facts]:
    rows = np.column_stack([intercept, task.sharpness, task.bias]).tolist()
    return [_in_two_floats(own) | {"scale": scale, "centre": bias} for own, scale, bias in rows]


def _numbers(predictor: Predictor, intercept: np.ndarray) -> list[Facts]:
    task = predictor.task
    assert isinstance(task, Numbers)
    floors = any(t.floored and (t.change or t.reach or t.low < 0) for t in task.targets)
    logarithms = any(target.reach for target in task.targets)

    def row(target: Target, centre: float, intercept: float, natural: np.ndarray) -> Facts:
        """What rounding takes from the centre goes to the intercept."""
        check_range(target.name, target.mean, target.scale)
        level = float(FLOAT.type(centre))
        row = _in_two_floats(intercept + (centre - level) / (target.scale or 1))
        row |= {"centre": level, "scale": float(target.scale)}
        row |= {"low": float(max(target.low, -LARGEST)), "high": float(min(target.high, LARGEST))}
        row |= {"has_floor": int(natural[0]), "has_cap": int(natural[1])}
        if task.changes.any():
            row |= {"mean": float(target.mean), "change": int(target.change)}
            row["input"] = predictor.kept.index(target.column) if target.change else 0
        if floors:
            row["floor"] = float(max(target.floor, -LARGEST))
        if logarithms:
            row |= {"reach": float(target.reach), "lift": float(target.lift)}
        if task.cosines:
            row |= dict(zip(("period", "start"), map(float, target.circle or (0, 0)), strict=True))
            row["is_cosine"] = int(bool(target.wave and not target.wave.sine))
        return row

    natural = natural_limits(task).T
    return list(map(row, task.targets, task.centre.tolist(), intercept.tolist(), natural))

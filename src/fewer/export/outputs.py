"""The last stage of a step: from the scores to the outputs. It works in floats."""

import numpy as np

from fewer.data.classes import Classes
from fewer.data.task import Target
from fewer.export.frames import LARGEST
from fewer.export.readings import check_range
from fewer.export.section import EXPF, FLOAT, Code, Constants, Field, Section, unsigned
from fewer.predictor.predictor import Predictor

_OUTPUTS = Code(230, 3740, 2050, 2120)  # with start-up code, a small main, and floats in software
_CHANGES = Code(80, 90, 200, 230)
_SEVERAL = Code(260, 470, 670, 740)  # loops that one target needs none of
_WARM_UP = Code(40, 50, 60, 60)
_SOFTMAX = Code(80, 100, 200, 230)

Facts = dict[str, float]


def outputs_section(predictor: Predictor, intercept: np.ndarray) -> Section:
    task, warm_up = predictor.task, predictor.engine.warm_up
    changes, classes = bool(task.changes.any()), isinstance(task, Classes)
    rows = (
        _classes(task, intercept) if isinstance(task, Classes) else _numbers(predictor, intercept)
    )
    pieces = {_OUTPUTS: True, _SEVERAL: len(rows) > 1, _CHANGES: changes}
    pieces |= {_SOFTMAX: classes, EXPF: classes, _WARM_UP: warm_up > 0}
    return Section(
        '{% include "outputs.c.jinja" %}',
        code=[piece for piece, used in pieces.items() if used],
        stack=130,
        operations=5 * len(rows),
        facts={"changes": changes},
        tables=[Constants.of_structs("targets", "", rows)],
        state=[
            Field("present", FLOAT, changes * len(rows)),
            *[Field("age", unsigned(warm_up))] * bool(warm_up),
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
            row["input"] = predictor.kept.index(target.name) if target.change else 0
        return row

    natural = predictor.engine.natural.T
    return list(map(row, task.targets, task.centre.tolist(), intercept.tolist(), natural))

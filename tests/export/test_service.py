"""The status, the intervals and the correction in C, against a live model in Python."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from export.compiled import AGE, build
from export.examples import plant

import fewer
from fewer.predictor.cold_start import ColdStart

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
BITS = {"silent": 1, "frozen": 2, "out of range": 4, "clipped": 8, "warming up": 16}


@pytest.mark.parametrize(("horizon", "integer"), [(0, False), (0, True), (3, False)])
def test_c_serves_as_python_does(horizon, integer, tmp_path):
    X, y, run = plant(0)
    X["twin"] = X.flow + 0.3 * X.idle
    y["level"] += np.sin(np.arange(len(y)) / 30)  # a bias for the correction to follow
    keep = ["flow", "heat", "mode", "twin"]
    model = fewer.Selector("linear", horizon=horizon, keep=keep, nested=False).fit(X, y, run)
    task = model.predictor_.task
    narrow = tuple(replace(target, high=target.mean + 3.3 * target.sd) for target in task.targets)
    watch = model.predictor_.watch
    watch = replace(watch, shrink=np.linspace(0.5, 0, len(watch.shrink)))
    model.predictor_ = replace(model.predictor_, task=replace(task, targets=narrow), watch=watch)
    X, y = X[:500].copy(), y[:500].copy()
    X.loc[:6, "twin"] = X.loc[100:160, "flow"] = X.loc[140:150, "mode"] = np.nan
    X.loc[200:240, "heat"], X.loc[300:303, ["flow", "heat", "twin"]] = 1.25, 50.0
    y.loc[350:] += 30  # a real step, which follows one wrong label
    y.loc[84] = 1e6
    rows = X.join(y)
    labels = y.shift(AGE).where(lambda frame: (frame.index % 12 == AGE)[:, None] & frame.notna())
    labels.loc[250:280, "rate"] = np.nan

    answers = build(model.predictor_, tmp_path, integer)(rows, labels=labels)
    live, expected, statuses = model.start(), [], []
    for (_, row), label in zip(rows.iterrows(), labels.to_numpy(), strict=True):
        answer = live.step(row)
        expected.append([answer.value, answer.low, answer.high])
        statuses.append(sum(bit for word, bit in BITS.items() if word in answer.status))
        live.correct(label, age=AGE)
    assert answers[:, :3] == pytest.approx(np.array(expected), rel=1e-4, abs=1e-3)
    assert answers[:, 3, 0].tolist() == statuses
    assert np.bitwise_or.reduce(statuses) == (7 if task.changes.any() else 15)
    assert horizon or np.abs(answers[-1, 0] - y.iloc[-1]).max() < 5


@pytest.mark.parametrize("integer", [False, True])
def test_c_warms_up_and_replaces_dead_and_stuck_readings_as_python_does(integer, tmp_path):
    X, y, run = plant(0)
    X["twin"] = X.flow + 0.2 * X.idle
    keep = ["flow", "heat", "twin"]
    model = fewer.Selector("linear", keep=keep, max_inputs=3, nested=False).fit(X, y, run)
    cold = ColdStart(np.array([3, 20, 300]), np.array([[0.5, 1], [0.2, 0.4], [0.1, 0]]), True, True)
    watch = replace(model.predictor_.watch, dead_values={"heat": -1.1})
    predictor = replace(model.predictor_, cold_start=cold, watch=watch)
    X = X[:600].copy()
    X.loc[[0, 30, *range(50, 70)], "heat"], X.loc[120:200, "flow"] = -1.1, 0.25
    X.loc[150:155, "flow"] = X.loc[400:430, keep] = np.nan
    run = np.arange(600) // 550

    answers = build(predictor, tmp_path, integer)(X, run, labels=np.full((600, 2), np.nan))
    expected = predictor.answer(predictor.arrange(X, run), 90)
    assert answers[:, :3] == pytest.approx(expected.table, rel=1e-4, abs=1e-3)
    assert answers[:, 3, 0].tolist() == np.bitwise_or.reduce(expected.flags, axis=1).tolist()
    trusting = replace(predictor, watch=replace(watch, leashes={}))
    assert np.abs(trusting.predict(X, run) - expected.values).max() > 0.3


def test_stand_ins_lose_nothing_to_their_16_bits(tmp_path):
    X, y, run = plant(0)
    X["twin"] = X.flow + 0.3 * X.idle
    keep = ["flow", "heat", "twin"]
    model = fewer.Selector("linear", keep=keep, max_inputs=3, nested=False).fit(X, y, run)
    X = X[:300].assign(flow=X.flow[:50])
    gaps = np.abs(build(model.predictor_, tmp_path)(X) - model.predict(X)) / y.std().to_numpy()
    assert gaps.max() < 2e-6

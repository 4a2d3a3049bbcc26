"""The status, the intervals and the correction in C, against a live model in Python."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from export.compiled import AGE, build
from export.examples import plant

import fewer

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
BITS = {"silent": 1, "frozen": 2, "out of range": 4, "clipped": 8}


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


def test_stand_ins_lose_nothing_to_their_16_bits(tmp_path):
    X, y, run = plant(0)
    X["twin"] = X.flow + 0.3 * X.idle
    keep = ["flow", "heat", "twin"]
    model = fewer.Selector("linear", keep=keep, max_inputs=3, nested=False).fit(X, y, run)
    X = X[:300].assign(flow=X.flow[:50])
    gaps = np.abs(build(model.predictor_, tmp_path)(X) - model.predict(X)) / y.std().to_numpy()
    assert gaps.max() < 2e-6

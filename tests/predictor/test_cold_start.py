import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from column import column, rmse, sensor
from planted import drift
from scipy.signal import lfilter

import fewer
from fewer.predictor.migrations import MIGRATIONS
from fewer.predictor.status import Tally
from fewer.storage import save_document

RESPONSES = {
    "a dead time": lambda a: np.r_[np.zeros(120), a[:-120]],
    "a slow lag": lambda a: lfilter([2.8 / 64], [1, 1 / 64 - 1], a),
}


def running(kind, seed, rows):
    """A plant that was running before the first row."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(drift(random, rows + 500, 2, 0.9), columns=["a", "b"])
    y = RESPONSES[kind](X.a.to_numpy()) + 0.5 * X.b + 0.1 * random.normal(size=len(X))
    return X[500:].reset_index(drop=True), y[500:].to_numpy()


def fit(*data):
    return fewer.Selector(fewer.Dictionary(max_terms=4), keep=["a", "b"], nested=False).fit(*data)


@cache
def model_of(kind, seed=1):
    return fit(*running(kind, seed, 4000))


def as_version_3(model, path):
    model.save(path)
    content = json.loads(path.read_text())
    del content["predictor"]["cold_start"]
    kept = {key: content[key] for key in ("reading", "settings", "selection", "predictor")}
    save_document(path, "model", MIGRATIONS[:2], kept)
    return fewer.load(path)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("kind", RESPONSES)
def test_the_interval_holds_after_a_cold_start_and_narrows(kind, stored, tmp_path):
    held, (X, y), run = [], running(kind, 9, 40_000), np.arange(40_000) // 400
    for seed in range(1, 4):
        model = new = model_of(kind, seed)
        if stored:
            model = as_version_3(new, tmp_path / "model.json")
            np.testing.assert_array_equal(model.predict(X[:400]), new.predict(X[:400]))
        low, high = model.predict_interval(X, run)
        assert (high - low)[20] > 3 * (high - low)[399]
        held.append(((low <= y) & (y <= high)).reshape(-1, 8, 50).mean(axis=(0, 2)))
    assert np.mean(held, axis=0) == pytest.approx(0.9, abs=0.07)


def test_the_status_says_so_for_as_long_as_the_memory_and_across_a_restart(tmp_path):
    model, (X, _) = model_of("a dead time"), running("a dead time", 9, 200)
    live, found = model.start(), []
    for t, row in enumerate(X.to_dict("records")):
        if t == 50:
            live.save(tmp_path / "state.json")
            live = model.start(state=tmp_path / "state.json")
        found.append(live.step(row))
    predictor = model.predictor_
    assert predictor.memory == 120
    assert [answer.status for answer in found] == ["warming up"] * 120 + [""] * 80
    np.testing.assert_allclose([answer.high for answer in found], model.predict_interval(X)[1])
    tally = Tally(predictor.channels).add(predictor.answer(predictor.arrange(X)).flags)
    assert tally.summary() == "Not ok on 120 of 200 rows: the model was warming up on 120 rows."


def test_the_interval_holds_after_a_brief_start_too():
    X = pd.DataFrame(drift(np.random.default_rng(0), 8000, 2, 0.8), columns=["a", "b"])
    y = X.a.shift(5) + 0.5 * X.b + 0.1 * np.random.default_rng(1).normal(size=8000)
    model, X, y = fit(X[5:2000], y[5:2000]), X[2000:], y[2000:].to_numpy()
    low, high = model.predict_interval(X, np.arange(6000) // 20)
    held = ((low <= y) & (y <= high)).reshape(-1, 4, 5).mean(axis=(0, 2))
    assert held == pytest.approx(0.9, abs=0.05)


def test_a_brief_start_is_not_flagged():
    assert sensor().predictor_.memory == 2
    assert sensor().start().step(column(1)[0].iloc[0]).status == ""


@pytest.mark.parametrize("at_rest", [False, True])
def test_a_start_is_not_flagged_if_training_erred_no_more_on_its_own(at_rest):
    for seed in range(3):
        (X, y), run = running("a slow lag", seed, 6000), np.arange(6000) // 1000
        if at_rest:
            own = np.concatenate([*map(RESPONSES["a slow lag"], X.a.to_numpy().reshape(6, -1))])
            y = own + 0.5 * X.b + 0.1 * np.random.default_rng(seed).normal(size=6000)
        predictor = fit(X, y, run).predictor_
        assert predictor.memory > 100
        assert (predictor.engine.warm_up == 0) == at_rest


@pytest.mark.parametrize("gap", [11, 200])
def test_a_gap_is_bridged_and_its_doubt_lingers(gap):
    model, (X, y) = model_of("a slow lag"), running("a slow lag", 9, 40_000)
    since = X.index % 800 - 400 - gap
    lost, after = X[(since < -gap) | (since >= 0)].reindex(X.index), (since >= 0) & (since < 60)
    errors = [rmse(model.predict(rows)[after], y[after]) for rows in (lost, lost.ffill())]
    assert errors[0] < 1.02 * errors[1]
    low, high = model.predict_interval(lost)
    assert ((low <= y) & (y <= high))[after].mean() > 0.85

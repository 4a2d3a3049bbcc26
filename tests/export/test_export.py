"""The exported C is compiled strictly, run under sanitisers, and compared with `predict`."""

import shutil

import numpy as np
import pytest
from export.compiled import build, check
from export.examples import (
    KINDS,
    TERMS,
    a,
    as_floats,
    b,
    every_part,
    fitted,
    handmade,
    level,
    logged,
    meter,
    plant,
    random_model,
    rough,
    signals,
)

import fewer
from fewer.terms import Program
from fewer.terms.program import _OPS

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


@pytest.mark.parametrize("kind", KINDS)
def test_c_agrees_with_predict(kind, tmp_path):
    outputs = check(fitted(kind), tmp_path, *rough(1))
    assert outputs.std(axis=0).min() > 1e-3


def test_a_model_that_keeps_nothing_gives_the_mean(tmp_path):
    assert fitted("nothing").kept == []
    outputs = check(fitted("nothing"), tmp_path, *rough(1))
    assert outputs == pytest.approx(2.95)


def test_infinities_are_clipped_and_bad_codes_are_no_reading(tmp_path):
    predictor, (X, _, run) = fitted("default"), plant(2)
    wild, tame = X.copy(), X.copy()
    wild["mode"] = X["mode"].map({"off": 0.0, "on": 1.0, "purge": 2.0})
    bad = [0, 20, 30, 40, 50, 60, 70]
    wild.loc[bad, "mode"], tame.loc[bad, "mode"] = [-1, 3, 0.5, 256, 1e30, np.inf, -np.inf], np.nan
    wild.loc[[5, 9], "flow"], tame.loc[[5, 9], "flow"] = [np.inf, -np.inf], [1e99, -1e99]
    assert build(predictor, tmp_path)(wild, run) == pytest.approx(
        predictor.predict(tame, run), abs=1e-4
    )


@pytest.mark.parametrize("model", [fewer.Blend(networks=1), fewer.Dictionary()], ids=repr)
@pytest.mark.parametrize("unit", [1e12, 1e-25])
def test_units_and_levels_cost_no_digits(model, unit, tmp_path):
    def converted(X):
        return as_floats(
            X.assign(flow=2388.06 + 0.07 * X.flow, heat=unit * X.heat, idle=X.idle / unit)
        )

    X, y, run = plant(0)
    y = (y.level + X.heat.ffill().bfill() ** 3) * unit
    predictor = model.fit(converted(X), y, run).predictor_
    check(predictor, tmp_path, converted(plant(1)[0]), run, within=1e-4)


@pytest.mark.parametrize(
    "model",
    [fewer.Blend(), fewer.Reservoir(), fewer.Reservoir(input_scale=0.02, leak=0.1)],
    ids=repr,
)
def test_a_noise_free_target_with_its_large_weights(model, tmp_path):
    X, _, run = plant(0, rows=3000)
    X = X[["flow"]].ffill().bfill().ewm(alpha=0.1).mean()
    y = (X.flow.diff().bfill() + X.flow**2).rename("y")
    check(model.fit(X, y, run).predictor_, tmp_path, X, run)


def test_every_operation(tmp_path):
    assert {node.op for node in Program(TERMS).nodes} == set(_OPS)
    X = signals()
    check(handmade(TERMS, X), tmp_path, X, np.arange(len(X)) // 350, within=1e-4)


@pytest.mark.parametrize(("mean", "places"), [(2388.06, 2), (-0.0238806, 7), (9.1e11, -6)])
def test_short_decimals_lose_nothing_on_their_way_into_a_float(mean, places, tmp_path):
    X = logged(mean, places)
    predictor = handmade([level, level.sd(4), a], X)
    X.loc[[0, 9, 20], "level"] = [np.nan, np.nan, 1e38]
    check(predictor, tmp_path, X, within=1e-5)


def test_readings_between_the_decimals_are_left_as_they_are(tmp_path):
    X = logged(2388.06, 2)
    check(handmade([level], X), tmp_path, as_floats(X + 0.0005), within=1e-5)


@pytest.mark.parametrize(("seed", "terms"), [(0, 1), (1, 3), (2, 80)])
def test_random_compositions(seed, terms, tmp_path):
    check(random_model(seed, terms), tmp_path, signals(), np.arange(400) // 90, within=1e-4)


def test_a_long_recording_does_not_drift(tmp_path):
    X = signals(200_000)
    X.loc[70_000:, "a"] = 3.0
    terms = [a.smooth(20_000), a.mean(16), a.sd(16), level.smooth(32), b.lag(66_000)]
    check(handmade(terms, X), tmp_path, X, within=1e-5)


def test_a_part_of_each_kind(tmp_path):
    check(every_part(), tmp_path, signals(), np.arange(400) // 150, within=1e-4)


@pytest.mark.parametrize("integer", [False, True])
def test_a_meter_is_forecast_to_the_last_digit_of_a_float(integer, tmp_path):
    predictor, X = meter()
    groups = np.arange(len(X)) // 200
    outputs = build(predictor, tmp_path, integer)(X, groups)
    assert outputs == pytest.approx(predictor.predict(X, groups), abs=0.017)


def test_a_kind_of_part_without_c_is_selected_but_not_exported(monkeypatch, tmp_path):
    monkeypatch.setattr("fewer.predictor.parts.TermSum.kind", "new")
    X = np.random.default_rng(0).normal(size=(100, 2))
    selector = fewer.Selector("linear").fit(X, X[:, 0])
    assert selector.selection_.size is None
    with pytest.raises(fewer.InputError, match="kind 'new' can't be exported"):
        selector.export(tmp_path)

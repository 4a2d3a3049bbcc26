"""Inputs and targets that wrap around."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from export.compiled import AGE, build, check
from hypothesis import given
from hypothesis import strategies as st
from planted import drift
from shaped import apart, vanes

import fewer
from fewer import ClassSelector, InputError, NetworkSelector, Selector
from fewer.data.angles import period_of

pytestmark = pytest.mark.usefixtures("small_models")


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def vane(small_models):
    return Selector().fit(*vanes())


def test_a_second_vane_gives_the_direction_within_its_noise(vane):
    (X, wind), selection = vanes(1), vane.selection_
    predictions = vane.predict(X)
    assert selection.kept == ["vane"]
    assert any("for an angle" in note for note in selection.notes)
    assert 0 <= predictions.min() <= predictions.max() < 360
    assert rms(apart(predictions, wind)) < 3.2
    assert selection.target_errors["wind"] == pytest.approx(3, abs=0.3)
    assert selection.effects["vane"].response[-1] == pytest.approx(30, abs=4)
    assert vane.score(X, wind) > 0.99
    vane.evaluate(X, wind)
    assert selection.test_target_errors["wind"] == pytest.approx(rms(apart(predictions, wind)))


def test_its_intervals_and_late_labels_go_around_the_circle(vane):
    X, wind = vanes(2)
    low, high = vane.predict_interval(X)
    assert (low > high).any()
    assert 0.86 < np.mean((wind - low) % 360 <= (high - low) % 360) < 0.95
    live, turned, answers = vane.start(), (wind + 20) % 360, []
    for row, label in zip(X.to_dict("records"), turned, strict=True):
        answers.append(live.step(row).value)
        live.correct(label)
    assert rms(apart(answers, turned)[200:]) < 4


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("integer", [False, True])
def test_c_and_a_saved_model_agree_with_live_steps(vane, integer, tmp_path):
    vane.save(tmp_path / "model.json")
    model, (X, wind) = fewer.load(tmp_path / "model.json"), vanes(3, 300)
    labels = wind + 10
    check(model.predictor_, tmp_path, X, within=5e-3 if integer else 1e-3, integer=integer)
    live, answers = model.start(), []
    for row, label in zip(X.to_dict("records"), labels.shift(AGE), strict=True):
        answer = live.step(row)
        answers.append([answer.value, answer.low, answer.high])
        live.correct(label, AGE)
    in_c = build(model.predictor_, tmp_path, integer)(X, labels=labels.shift(AGE))
    assert np.abs(apart(in_c[:, :3, 0], answers)).max() < 0.5


def test_radians_around_zero_and_a_period_of_ones_own():
    X, wind = vanes(rows=600)
    signed = Selector("linear").fit(np.deg2rad(X[["vane"]] - 180), np.deg2rad(wind - 180))
    assert np.abs(signed.predict(np.deg2rad(X - 180))).max() <= np.pi
    assert signed.selection_.target_errors["wind"] < np.deg2rad(3.3)
    hours = Selector("linear", angles={"vane": 24, "wind": 24}).fit(X / 15, wind / 15)
    assert hours.selection_.target_errors["wind"] < 3.3 / 15
    plain = Selector("linear", angles={"vane": 0, "wind": 0}).fit(X, wind)
    assert plain.selection_.target_errors["wind"] > 15


@given(st.integers(0, 999))
def test_what_only_spans_such_a_range_is_no_angle(seed):
    random = np.random.default_rng(seed)
    walk = drift(random, 800, 1, random.choice([0, 0.9, 0.99]))[:, 0]
    spanning = 360 * (walk - walk.min()) / np.ptp(walk)
    valve = np.where(random.random(800) < 0.9, 360 * (walk > 0), spanning)
    assert not any(map(period_of, [spanning, valve, random.uniform(0, 360, 800)]))


def test_an_angle_tells_a_class_and_is_estimated_in_a_network():
    X, wind = vanes()
    northerly = np.where(np.abs(apart(wind, 0)) < 60, "north", "other")
    assert ClassSelector("linear").fit(X, northerly).selection_.error < 0.09
    network = NetworkSelector("linear").fit(X.assign(wind=wind))
    [(name, estimate)] = network.selection_.estimates.items()
    assert estimate.error < 0.05
    assert (
        rms(apart(network.predict(X.assign(wind=wind))[:, [0, 2]], wind.to_numpy()[:, None])) < 3.2
    )
    assert name in ("vane", "wind")


def test_bad_angles_get_a_clear_error():
    X, wind = vanes(rows=100)
    with pytest.raises(InputError, match="Did you mean 'vane'"):
        Selector(angles={"vain": 360}).fit(X, wind)
    with pytest.raises(InputError, match="period of 'vane'"):
        Selector(angles={"vane": -1}).fit(X, wind)


def logged(path, centre, seed=0, rows=6000):
    random = np.random.default_rng(seed)
    slow = np.repeat(25 * random.normal(size=rows // 10), 10)
    table = {
        "time": pd.date_range("2025-03-01", periods=rows, freq="min"),
        "wind": (centre + slow + 15 * random.normal(size=rows)).round() % 360,
        "level": np.sin(np.deg2rad(slow)).round(3),
    }
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def test_means_on_a_grid_go_across_north_in_files_and_feeds(fewer_cli, tmp_path):
    errors = {}
    for centre in 180, 0:
        path = logged(tmp_path / "log.csv", centre)
        options = "--target", "level", "--step", "10min", "--model", "linear", "--out", centre
        assert fewer_cli("select", path, *options).code == 0
        errors[centre] = fewer.load(tmp_path / str(centre)).selection_.error
    assert errors[0] < 1.05 * errors[180]
    new = logged(tmp_path / "new.csv", 0, seed=1, rows=200)
    whole, fed = fewer_cli("predict", 0, new), fewer_cli("predict", 0, "-", stdin=new.read_text())
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(own.out)) for own in (whole, fed)))


def test_the_wind_from_the_north_does_as_well_as_from_the_south(shared):
    north, south = (
        Selector().fit_files(shared / f"inputs/exports/wind-{own}.csv", "level", step="10min")
        for own in ("north", "south")
    )
    assert north.selection_.kept == south.selection_.kept == ["wind_dir"]
    assert north.selection_.error < 1.1 * south.selection_.error


def test_the_commands(fewer_cli, tmp_path):
    X, wind = vanes(rows=600)
    (X.assign(Wind=wind) / 15).to_csv(tmp_path / "log.csv", index=False)
    angles = "--angle", "wind:24", "--angle", "vane:24"
    assert fewer_cli("select", "log.csv", "--target", "Wind", *angles, "--out", "run").code == 0
    assert "Wind: RMSE 0.1" in (out := fewer_cli("evaluate", "run", "log.csv").out)
    assert "interval held 9" in out
    assert "vane" in fewer_cli("screen", "log.csv", "--target", "Wind", *angles).out
    assert "cos(vane)" in fewer_cli("map", "log.csv", "--target", "Wind", *angles).out
    assert "be an angle" in fewer_cli("screen", "log.csv", "--target", "Wind", "--angle", "no").err


def test_a_count_that_is_set_back_is_no_angle():
    left = [np.arange(cycles, -1.0, -1) for cycles in (357, 340, 350, 330, 356, 345)]
    assert period_of(np.concatenate(left)) is None
    alike = np.tile(left[0], 4)
    assert period_of(alike, starts=alike == 357) is None


def test_few_labels_of_an_angle_are_recognised():
    winds = (vanes(seed, 1500)[1].to_numpy()[::8] for seed in range(20))
    assert np.mean([period_of(wind) == 360 for wind in winds]) >= 0.9


def test_a_loggers_code_is_no_direction(vane, tmp_path):
    X, wind = vanes()
    coded = X.assign(vane=X.vane.mask(X.index % 50 == 7, 999))
    selection = Selector("linear").fit(coded, wind).selection_
    assert selection.target_errors["wind"] < 4
    assert "30 values of the angle 'vane'" in " ".join(selection.notes)
    assert vane.start().step({"vane": -9999}).status == "silent: vane"
    if shutil.which("gcc"):
        check(vane.predictor_, tmp_path, coded[:200])
    with pytest.raises(InputError, match="wrap it first"):
        Selector(angles=["vane"]).fit(X.assign(vane=np.unwrap(X.vane, period=360) * 9), wind)

"""Targets that are never negative, errors that grow with the level, and intervals that follow."""

import shutil

import numpy as np
import pandas as pd
import pytest
from export.compiled import AGE, build
from planted import drift, small_blend
from shaped import counts, gusty, with_logarithm

import fewer
from fewer import Selector


def coverage_by_fifths(model, X, y, order=None):
    low, high = model.predict_interval(X)
    order = np.argsort(model.predict(X) if order is None else order, kind="stable")
    return [own.mean() for own in np.array_split(np.asarray((low <= y) & (y <= high))[order], 5)]


def test_a_count_is_never_negative_but_a_trend_goes_on_through_zero():
    (X, y), (new, _) = counts(), counts(1)
    model = Selector("linear").fit(X, y)
    assert model.predict(new).min() == model.predict_interval(new)[0].min() == 0
    falling = np.linspace(10, -3, 1300) + 0.3 * drift(np.random.default_rng(0), 1300, 1, 0.5)[:, 0]
    old = falling[:900]
    trend = Selector("linear", keep=["x0"]).fit(old[:, None], old)
    assert old.min() > 0 > -2 > trend.predict(falling[:, None]).min()


def test_the_logarithm_is_fitted_where_it_wins():
    model, (X, y) = with_logarithm(), counts(1)
    plain = Selector(small_blend()).fit(counts()[0], counts()[1] - 1)
    assert "logarithm" in " ".join(model.selection_.notes)
    assert "logarithm" not in " ".join(plain.selection_.notes)
    assert model.evaluate(X, y) < 0.95 * plain.evaluate(X, y - 1)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.02)
    assert min(coverage_by_fifths(model, X, y)) > 0.84


def test_widths_follow_the_inputs_and_hold_in_calm_and_in_storm():
    held = []
    for seed in range(5):
        model, (X, y) = Selector("linear").fit(*gusty(seed)), gusty(seed + 10)
        held.append(coverage_by_fifths(model, X, y, order=X.gusts.to_numpy()))
    assert 0.84 < np.mean(held, axis=0).min() < np.mean(held, axis=0).max() < 0.96


def test_skewed_errors_get_a_lopsided_interval():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 1))
    model = Selector("linear").fit(X, 3 * X[:, 0] + random.exponential(size=3000))
    (low, high), middle = model.predict_interval(X), model.predict(X)
    assert np.mean(high - middle) > 1.2 * np.mean(middle - low)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("planted", [counts, gusty])
def test_batches_steps_files_and_c_give_one_interval(planted, integer, tmp_path):
    model = with_logarithm() if planted is counts else Selector("linear").fit(*gusty())
    model.save(tmp_path / "model.json")
    (X, y), live = planted(1, 300), fewer.load(tmp_path / "model.json").start()
    labels, answers = y.shift(AGE).where(y.index > 150), []
    for row, label in zip(X.to_dict("records"), labels, strict=True):
        answer = live.step(row)
        answers.append([answer.value, answer.low, answer.high])
        live.correct(label, AGE)
    np.testing.assert_allclose(np.transpose(answers)[1:, :150], model.predict_interval(X[:150]))
    in_c = build(model.predictor_, tmp_path, integer)(X, labels=labels)[:, :3, 0]
    assert np.abs(in_c - answers).max() < (0.03 if integer else 0.002) * y.std()


def test_a_target_that_is_mostly_zero_is_held_in_every_fifth(shared):
    old, new = (pd.read_csv(shared / f"inputs/exports/mostly-zero{n}.csv") for n in ("", "-new"))
    target = old.columns[-1]
    model = Selector().fit(old.drop(columns=target), old[target])
    assert min(coverage_by_fifths(model, new, new[target])) >= 0.8


def test_bike_rentals_are_never_negative(shared):
    old, new = (pd.read_csv(shared / f"data/tasks/seoul-bikes/{n}.csv") for n in ("train", "test"))
    target = old.columns[-1]
    model = Selector("dictionary", nested=False).fit(old.drop(columns=["run", target]), old[target])
    assert model.predict(new).min() == model.predict_interval(new)[0].min() == 0

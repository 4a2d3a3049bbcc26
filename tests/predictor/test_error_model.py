from dataclasses import replace

import numpy as np
import pytest
from column import answers, column, rmse, sensor

import fewer
from fewer import InputError
from fewer.predictor.error_model import DRIFT_FADING, DRIFT_VARIANCE
from fewer.predictor.live import Live


def lab(y, every=12):
    return y.where(y.index % every == 0)


def covered(table, y):
    return y.between(table[:, 1], table[:, 2]).mean()


@pytest.mark.parametrize("level", [50, 90, 99])
def test_intervals_hold_as_often_as_they_say(level):
    X, y = column(1, 4000)
    low, high = sensor().predict_interval(X, level=level)
    # The folds' models saw fewer rows than the final one, so their errors lean to the safe side.
    assert -2 < 100 * y.between(low, high).mean() - level < 7


@pytest.mark.parametrize(
    ("level", "message"), [(0.9, "pass 90"), (100, "between"), (-1, "between")]
)
def test_a_level_is_a_percentage(level, message):
    with pytest.raises(InputError, match=message):
        sensor().predict_interval(column(1)[0], level=level)


def test_the_filter_is_the_regression_on_all_labels_so_far():
    predictor, (X, _) = sensor().predictor_, column(1, 100)
    errors = replace(predictor.errors, share=np.array([0.6]), fading=np.array([0.95]))
    live, plain = Live(replace(predictor, errors=errors)), predictor.predict(X)[:, 0]
    rows, misses = np.array([3, 20, 31, 60, 71]), np.array([0.5, 1.2, 0.9, 1.5, 2.0])
    for t, row in enumerate(X.to_dict("records")):
        value = live.step(row).value
        for miss in misses[rows == t - 4]:
            live.correct(plain[t - 4] + errors.rms[0] * miss, age=4)

    def covariance(lags):
        return 0.6 * 0.95 ** np.abs(lags) + DRIFT_VARIANCE * DRIFT_FADING ** np.abs(lags)

    weights = np.linalg.solve(covariance(rows - rows[:, None]) + 0.4 * np.eye(5), misses)
    expected = covariance(99 - rows) @ weights  # but for the level, which is left unfaded
    assert (value - plain[99]) / errors.rms[0] == pytest.approx(expected, abs=0.005)


def test_late_labels_gain_what_the_selection_said():
    model, (X, y) = sensor(wander=1), column(1, 4000, wander=1)
    taught, selection = answers(model, X, lab(y), 6), model.selection_
    assert rmse(taught[:, 0], y) < 0.6 * rmse(model.predict(X), y)
    assert rmse(taught[:, 0], y) / y.std() == pytest.approx(selection.late_labels.error, rel=0.25)
    assert 0.86 < covered(taught, y) < 0.94


@pytest.mark.parametrize("every", [1, 12])
def test_labels_change_next_to_nothing_where_they_would_not_help(every):
    model, (X, y) = sensor(), column(1, 4000)
    assert model.predictor_.errors.share == 0
    assert rmse(answers(model, X, lab(y, every), 6)[:, 0], y) < 1.003 * rmse(model.predict(X), y)


@pytest.mark.parametrize("wander", [0, 1])
@pytest.mark.parametrize("wrong", [1e300, -40])
def test_one_wrong_label_does_no_harm(wander, wrong):
    model, (X, y) = sensor(wander), column(1, 600, wander)
    sound, misled = (
        answers(model, X, own, 6) for own in (lab(y), lab(y).mask(y.index == 300, wrong))
    )
    assert rmse(misled[:, 0], y) < 1.1 * rmse(sound[:, 0], y)
    assert np.max((misled[:, 2] - misled[:, 1]) / (sound[:, 2] - sound[:, 1])) < 2.5


def test_absurd_labels_never_spoil_the_state():
    X, y = column(1, 300)
    for wrong in 1e13, 1e300:
        taught = answers(sensor(), X, y.mask(y.index.isin(range(50, 60)), wrong), 1)
        assert np.isfinite(taught).all()


@pytest.mark.parametrize(("step", "settled"), [(0.25, 900), (30, 340)])
def test_a_shift_that_training_never_showed_is_followed(step, settled):
    X, y = column(1, 1500)
    y = y + step * (y.index >= 300)
    assert rmse(answers(sensor(), X, lab(y), 6)[settled:, 0], y[settled:]) < 0.15


def test_labels_widen_an_interval_that_is_too_narrow():
    X, y = column(1, 3000)
    y = y + 0.3 * np.random.default_rng(0).normal(size=3000)
    assert covered(answers(sensor(), X), y) < 0.5
    assert 0.85 < covered(answers(sensor(), X, lab(y), 6), y) < 0.93


def test_each_target_learns_from_its_own_labels():
    X, y = column(0, 600, wander=1)
    model = fewer.Linear().fit(X, y.to_frame().assign(twice=2 * y))
    live, row = model.start(), X.iloc[0]
    before = live.step(row).value
    live.correct({"twice": before[1] + 1})
    assert np.sign(live.step(row).value - before).tolist() == [0, 1]

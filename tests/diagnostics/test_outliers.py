"""Glitches are left out and named, and events that the other columns bear out stay."""

import numpy as np
import pandas as pd
import pytest
from long_data import long_table, shrink
from scipy.signal import lfilter

from benchmarks import cases
from fewer import Selector
from fewer.data.folds import make_folds
from fewer.data.preparing import make_dataset
from fewer.diagnostics.outliers import without_outliers
from fewer.diagnostics.preliminary import PreliminaryFit
from fewer.training.problem import Problem
from fewer.workers.parallel import start_workers

SEEDS = range(10)


def left_out(X, y):
    data = make_dataset(X, y)
    with start_workers(1) as workers:
        fit = without_outliers(PreliminaryFit(Problem(data, make_folds(data)), workers))
    return np.flatnonzero(~fit.data.labelled).tolist()


def peaks(seed, height=30, rows=3000, delay=0):
    random = np.random.default_rng(seed)
    X = cases.series(random, rows)
    on = ((X.a > 1.5) & (X.b > 1.5)).shift(delay, fill_value=False)
    return X, (X.c + height * on + 0.1 * random.normal(size=rows)).rename("y")


def relative_error(selector, X, y):
    return np.sqrt(np.nanmean((selector.predict(X) - y) ** 2)) / selector.predictor_.task.sd[0]


@pytest.mark.parametrize(("height", "delay"), [(30, 0), (-30, 0), (300, 0), (30, 40)])
def test_peaks_that_two_inputs_foresee_stay_and_a_glitch_among_them_goes(height, delay):
    right = 0
    for seed in SEEDS:
        X, y = peaks(seed, height, delay=delay)
        y[1234] = 30 * height
        right += left_out(X, y) == [1234]
    assert right >= 8


@pytest.mark.parametrize(
    ("value", "count", "length", "whole_row"),
    [(850, 3, 1, False), (0, 1, 10, False), (40, 15, 1, False), (850, 1, 1, True)],
)
def test_glitches_are_left_out(value, count, length, whole_row):
    right = 0
    for seed in SEEDS:
        X, y, _ = cases.plain(seed)
        firsts = np.random.default_rng([seed, 1]).choice(2900, count, replace=False)
        rows = sorted((firsts[:, None] + np.arange(length)).ravel().tolist())
        y[rows] = value
        if whole_row:
            X.loc[rows] = value
        right += left_out(X, y) == rows
    assert right >= 9


def test_a_jam_that_neighbours_see_stays(shared):
    table = pd.read_csv(shared / "data/tasks/traffic/train.csv").drop(columns="run")
    assert left_out(table.drop(columns="loop_718072"), table.loop_718072) == []


@pytest.mark.parametrize(("slowness", "delay", "gain"), [(1, 0, 0.3), (30, 0, -0.05), (5, 40, 0.2)])
def test_pulses_stay_if_the_target_follows_them_and_else_are_clipped(slowness, delay, gain):
    kept = clipped = 0
    for seed in SEEDS:
        (X, y, _), random = cases.plain(seed), np.random.default_rng([seed, 1])
        dose = np.zeros(len(X))
        dose[random.choice(2800, 6)] = random.uniform(3, 10, 6)
        X["dose"] = dose + 0.01 * random.normal(size=len(X))
        response = gain * np.roll(lfilter([1], [1, 1 / slowness - 1], dose), delay)
        kept += make_dataset(X, y + response).values[:, -1].tolist() == X.dose.tolist()
        clipped += make_dataset(X, y).values[:, -1].max() < 1
    assert min(kept, clipped) >= 9


def test_a_lone_excursion_that_the_target_shares_stays():
    X, y, _ = cases.plain(0)
    X.loc[700, "a"] += 200
    y[700] += 200
    assert (make_dataset(X, y).notes, left_out(X, y)) == ([], [])


def test_glitches_in_a_targets_past_do_not_bear_themselves_out():
    X, y, _ = cases.plain(0)
    y[[500, 1200, 1900, 2500]] = 850
    notes = Selector("linear", horizon=1, nested=False).fit(X, y).selection_.notes
    assert "Clipped 4 spikes of 'y'" in notes[0]
    assert "4 outliers of 'y'" in notes[1]


@pytest.mark.parametrize("long", [False, True])
def test_repairs_are_named_and_the_error_with_outliers_is_stated(long, monkeypatch):
    if long:
        shrink(monkeypatch)
    table = long_table(24_000 if long else 3000)
    table.loc[[100, 2900], "y"], table.loc[1500, "a"] = [850, -400], 1e6
    X, y = table.drop(columns="y"), table.y
    selector = Selector("linear").fit(X, y)
    result, notes = selector.selection_, " ".join(selector.selection_.notes)
    assert result.error_with_outliers == pytest.approx(relative_error(selector, X, y), rel=0.001)
    assert result.expected_error < 0.2
    assert notes.count("rows 100 (850) and 2900 (-400)") == 1
    assert f"the error is {result.error_with_outliers:#.3g}" in notes
    assert "row 1500 (1e+06)" in notes


@pytest.mark.parametrize("long", [False, True])
def test_as_is_leaves_out_nothing(long, monkeypatch):
    if long:
        shrink(monkeypatch)
    table = long_table(24_000 if long else 3000)
    table.loc[500::1000, "y"], table.loc[1400, "d"] = 850, 1e6
    result = Selector("linear", repair=False).fit(table.drop(columns="y"), table.y).selection_
    assert (result.error_with_outliers, len(result.notes)) == (None, int(long))
    assert result.target_errors["y"] == pytest.approx(table.y.std(), rel=0.05)


@pytest.mark.parametrize("case", [cases.machines(0), cases.dead_time(0, 100)])
def test_as_is_keeps_offsets_and_first_rows(case):
    model = Selector("dictionary", nested=False, max_inputs=2)
    repairs = "Levels differ", "The first"
    for repair in True, False:
        notes = model.set_params(repair=repair).fit(case[0][[*"abc"]], *case[1:]).selection_.notes
        assert any(note.startswith(repairs) for note in notes) == repair


def test_peaks_stay_in_long_data(monkeypatch):
    shrink(monkeypatch)
    X, y = peaks(0, rows=24_000)
    result = Selector("linear").fit(X, y).selection_
    assert result.error_with_outliers is None
    assert result.target_errors["y"] > 0.9 * (y - X.c).std()

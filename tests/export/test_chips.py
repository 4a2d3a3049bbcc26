"""Exports on emulated chips: their outputs, their sizes and their work."""

from dataclasses import replace

import numpy as np
import pytest
from export.chips import CHIPS, emulate
from export.compiled import export
from export.examples import TERMS, every_part, fitted, handmade, plant, signals
from shaped import counts, vanes, vanes_ahead, with_logarithm

from fewer.predictor.cold_start import ColdStart


def chips(*names):
    return [
        pytest.param(
            name, marks=pytest.mark.skipif(not CHIPS[name].installed, reason="no emulator")
        )
        for name in names
    ]


def run_within_bounds(predictor, folder, chip, readings, integer):
    needs, run = export(predictor, folder, integer=integer), emulate(folder, chip, readings)
    main = 32 + 4 * (readings.shape[1] + 2 * len(predictor.task.targets))
    assert run.flash <= needs.program
    assert run.ram <= needs.ram + main
    return run


@pytest.mark.parametrize("chip", chips("m0", "m4f", "uno"))
def test_each_kind_of_part_runs_on_a_chip(chip, tmp_path):
    predictor, X = every_part(), signals()[:24]
    X.loc[[0, 9], "a"] = np.nan
    readings, expected = X.to_numpy(), predictor.predict(X)
    floats = run_within_bounds(predictor, tmp_path, chip, readings, integer=False)
    integers = run_within_bounds(predictor, tmp_path, chip, readings, integer=True)
    assert floats.outputs == pytest.approx(expected, abs=1e-4)
    assert np.median(np.abs(integers.outputs - expected)) < 5e-4
    for run in floats, integers:
        assert run.work[0] < 4 * np.median(run.work)
    if chip != "m4f":
        assert 5 * np.median(integers.work) < np.median(floats.work)


@pytest.mark.parametrize("chip", chips("m0", "uno"))
@pytest.mark.parametrize("integer", [False, True])
def test_a_state_space_model_alone_keeps_to_its_bounds(chip, integer, tmp_path):
    predictor, X = every_part(), signals()[:12]
    predictor = replace(predictor, parts=predictor.parts[-2:])
    run = run_within_bounds(predictor, tmp_path, chip, X.to_numpy(), integer)
    assert run.outputs == pytest.approx(predictor.predict(X), abs=1e-3)


@pytest.mark.parametrize("chip", chips("mega"))
def test_every_operation_in_the_integers_of_an_avr(chip, tmp_path):
    X = signals()
    X["wide"] **= 0.2
    predictor = handmade(TERMS, X)
    export(predictor, tmp_path, integer=True)
    outputs = emulate(tmp_path, chip, X[:20].to_numpy()).outputs
    assert outputs == pytest.approx(predictor.predict(X[:20]), abs=3e-3)


@pytest.mark.parametrize("chip", chips("uno"))
def test_twins_dead_values_and_a_cold_start_keep_to_their_bounds(chip, tmp_path):
    predictor, X = fitted("linear"), plant(1)[0][:40].assign(flow=2.5)
    watch = replace(predictor.watch, leashes={"flow": 0.01}, dead_values={"heat": X.heat[9]})
    predictor = replace(predictor, watch=watch, cold_start=ColdStart.blank(2))
    codes = X.assign(mode=X["mode"].map({"off": 0, "on": 1, "purge": 2}))
    run = run_within_bounds(predictor, tmp_path, chip, codes[predictor.kept].to_numpy(), True)
    assert run.outputs == pytest.approx(predictor.predict(X), abs=1e-3)


@pytest.mark.parametrize("chip", chips("m0", "mega"))
@pytest.mark.parametrize("integer", [False, True])
def test_the_default_model_keeps_to_its_bounds(chip, integer, tmp_path):
    predictor, X = fitted("default"), plant(1)[0][:12]
    codes = X.assign(mode=X["mode"].map({"off": 0, "on": 1, "purge": 2}))
    run = run_within_bounds(predictor, tmp_path, chip, codes[predictor.kept].to_numpy(), integer)
    assert run.outputs == pytest.approx(predictor.predict(X), abs=0.02 if integer else 1e-3)


@pytest.mark.parametrize("chip", chips("m0", "mega"))
@pytest.mark.parametrize("angles", [False, True])
def test_angles_logarithms_and_widths_keep_to_their_bounds(chip, angles, tmp_path):
    X, y = vanes(1, 12) if angles else counts(1, 12)
    predictor = (vanes_ahead() if angles else with_logarithm()).predictor_
    X = X.assign(wind=y, level=0.5)
    run = run_within_bounds(predictor, tmp_path, chip, X[predictor.kept].to_numpy(), not angles)
    assert run.outputs == pytest.approx(predictor.predict(X), abs=0.02)

"""Slow states in C, where rounding has a long time to add up."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from export.compiled import SANITISERS, build, check
from export.examples import a, as_floats, every_part, handmade, signals

import fewer
from fewer.export.footprint import NO_LIMIT
from fewer.export.rounding import Rounding
from fewer.predictor.parts import StateReadout
from fewer.predictor.parts.state_space import Equations
from fewer.terms import Program

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def integrator(pace, limit):
    """Its output is the sum of `a` over `pace` rows."""
    limits = np.array([[-limit], [limit]])
    equations = Equations(np.zeros((0, 3)), np.array([[0, 0, 1 / pace]]), np.zeros((1, 2)), limits)
    readout, base = (np.array([[1.0], [0]]), np.zeros(1)), handmade([a], signals()[["a"]])
    part = StateReadout(Program([a]), *readout, np.zeros(1), np.ones(1), equations)
    return replace(base, parts=[(1.0, part)])


@pytest.mark.parametrize("integer", [False, True])
def test_an_integrator_keeps_count_for_long(integer, tmp_path):
    flow = np.random.default_rng(0).normal(0.3, 1, 100_000)
    X = as_floats(pd.DataFrame({"a": flow}))
    outputs = check(integrator(10_000, 10.0), tmp_path, X, within=1e-3, integer=integer)
    assert outputs[-1, 0] == pytest.approx(flow.sum() / 10_000, abs=1e-3)


@pytest.mark.parametrize(("limit", "held"), [(10.0, True), (1e7, False)])
def test_the_export_says_where_integers_cannot_hold_a_slow_state(limit, held):
    predictor = integrator(1000, limit)
    rounding = Rounding.measure(predictor, NO_LIMIT.layout(predictor, True), {"a": 0.01})
    if held:
        assert rounding.growth < 1e-4
    else:
        with pytest.raises(fewer.InputError, match="so slow a state"):
            rounding.check()


@pytest.mark.parametrize("integer", [False, True])
def test_nothing_diverges_or_overflows_in_a_million_extreme_rows(integer, tmp_path):
    predictor, random = every_part(), np.random.default_rng(0)
    [weight, part] = predictor.parts[-2]
    unstable = part.equations._replace(change=40 * part.equations.change)
    predictor = replace(predictor, parts=[(weight, part), (1.0, replace(part, equations=unstable))])
    ends = random.choice([-np.inf, np.inf, np.nan, 0], (5000, 4))
    X = pd.DataFrame(np.repeat(ends, random.choice([1, 420], 5000), axis=0), columns=[*signals()])
    assert len(X) > 10**6
    assert np.abs(build(predictor, tmp_path, integer, ["-O1", *SANITISERS])(X)).max() < 1e3

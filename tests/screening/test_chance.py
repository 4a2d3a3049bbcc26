import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fewer


@pytest.mark.parametrize(("rows", "inputs"), [(20, 1), (20, 5), (8, 7)])
def test_simulated_errors_follow_the_law(rows, inputs):
    random = np.random.default_rng(1)
    tables = random.normal(size=(1500, rows, inputs + 1))
    errors = [np.linalg.lstsq(t[:, 1:], t[:, 0])[1][0] / (t[:, 0] @ t[:, 0]) for t in tables]
    law = fewer.chance_error(rows=rows, inputs=inputs)
    assert stats.kstest(errors, law.cdf).pvalue > 0.01
    assert law.mean() == pytest.approx(1 - inputs / rows)


@pytest.mark.parametrize(("rows", "inputs"), [(5, 5), (5, 0), (5.5, 2), (np.nan, 1)])
def test_the_law_needs_more_rows_than_inputs(rows, inputs):
    with pytest.raises(fewer.InputError, match="more rows than inputs"):
        fewer.chance_error(rows, inputs)


def test_tabular_p_values_are_the_classic_tests_corrected():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=90), "kind": random.choice(list("pqr"), 90)})
    y = 0.4 * X["a"] + 0.8 * (X["kind"] == "q") + random.normal(size=90)
    result = fewer.screen(X, y.to_numpy(), tabular=True)
    line, anova = stats.pearsonr(X["a"], y), stats.f_oneway(*(g for _, g in y.groupby(X["kind"])))
    assert result["p_value"].tolist() == pytest.approx([2 * line.pvalue, 2 * anova.pvalue])
    assert result["error"][0] == pytest.approx(1 - line.statistic**2)


def test_tabular_is_not_fooled_by_heavy_tails_or_by_levels():
    random, groups = np.random.default_rng(0), np.arange(200) // 50
    heavy = np.exp(2 * random.normal(size=(30, 200, 11)))
    levels = random.normal(size=(30, 200, 11)) + 3 * random.normal(size=(30, 4, 11))[:, groups]
    for tables, recordings in (heavy, None), (levels, groups):
        found = [fewer.screen(t[:, 1:], t[:, 0], recordings, tabular=True) for t in tables]
        assert np.mean([result["relevant"].any() for result in found]) <= 0.14


def test_the_monte_carlo_example(tmp_path, monkeypatch, capsys):
    example = Path(__file__).parents[2] / "examples" / "monte_carlo.py"
    monkeypatch.setattr(sys, "argv", ["monte_carlo.py", str(tmp_path / "study.png")])
    runpy.run_path(str(example), run_name="__main__")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    means = {line[0]: list(map(float, line[2:])) for line in lines}
    assert means["2"] == pytest.approx([0.900, 0.811, 0.658, 0.531, 0.42, 0.329], abs=0.01)
    assert means["5"] == pytest.approx([0.751, 0.592, 0.398, 0.280, 0.20, 0.145], abs=0.01)
    assert (tmp_path / "study.png").read_bytes().startswith(b"\x89PNG")

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewer

SLIDES = [[1, 0.8, 0.6, -0.1], [0.8, 1, 0.3, 0.3], [0.6, 0.3, 1, 0.5], [-0.1, 0.3, 0.5, 1]]


def slow_misfit(R, points, method):
    def error(r, p, q):
        return r - p @ q if method == "angle" else 1 - abs(r) - np.linalg.norm(p - q)

    return sum(error(r, points[i], points[j]) ** 2 for (i, j), r in np.ndenumerate(R))


@pytest.mark.parametrize(
    ("method", "dimensions", "least"),
    [
        ("distance", 2, 0.05971821),
        ("distance", 3, 0.05971821),
        ("angle", 2, 0.61484074),
        ("angle", 3, 0.00388855),
    ],
)
def test_the_slides_matrix_reaches_its_least_misfit(method, dimensions, least):
    assert fewer.correlation_map(SLIDES, method, dimensions).misfit == pytest.approx(
        least, abs=1e-8
    )


@pytest.mark.filterwarnings("error")
@given(st.integers(1, 9), st.sampled_from(["distance", "angle"]), st.integers(2, 3), st.booleans())
def test_the_misfit_is_that_of_the_points(count, method, dimensions, copies):
    X = np.random.default_rng(count).normal(size=(12, count))
    R = np.atleast_2d(np.corrcoef(X[:, np.arange(count) // (1 + copies)].T))
    found = fewer.correlation_map(R, method, dimensions)
    assert found.points.shape == (count, dimensions)
    assert found.misfit == pytest.approx(slow_misfit(R, found.points, method), abs=1e-9)
    assert count > 2 or found.misfit < 1e-9
    assert method == "distance" or np.linalg.norm(found.points, axis=1) == pytest.approx(1)
    assert len(found.plot().data[-1].x) == count


def test_angles_that_can_be_drawn_exactly_are():
    vectors = np.random.default_rng(0).normal(size=(40, 3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert fewer.correlation_map(vectors @ vectors.T, "angle", 3).misfit < 1e-9


def test_readings_with_gaps_categories_and_a_constant():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 3)) @ random.normal(size=(3, 3)), columns=list("abc"))
    X = X.mask(random.random(X.shape) < 0.3) + 1e6
    found = fewer.correlation_map(X.assign(stuck=2, mode=random.choice(["on", "off"], 200)))
    assert found.names == ["a", "b", "c", "mode=off", "mode=on"]
    assert found.left_out == ["stuck"]
    assert found.correlations[:3, :3] == pytest.approx(X.corr().to_numpy())
    assert found.plot(kept=["mode"]).data[-1].text.tolist() == ["mode=off", "mode=on"]


@pytest.mark.parametrize(
    ("R", "options", "message"),
    [
        ([[1, 0.5], [0.2, 1]], {}, "differs across the diagonal"),
        ([[1, 1.5], [1.5, 1]], {}, "outside -1 to 1"),
        ([[4, 0.5], [0.5, 1]], {}, "is not 1"),
        ([[1, np.nan], [np.nan, 1]], {}, "not a number"),
        (np.ones((2, 3)), {}, "square correlation matrix"),
        (np.ones((20, 3)), {}, "constant or empty"),
        (SLIDES, {"method": "tsne"}, "'distance' or 'angle'"),
        (SLIDES, {"dimensions": 4}, "2 or 3"),
        (SLIDES, {"names": ["a"]}, "4 different names"),
    ],
)
def test_bad_input_is_named(R, options, message):
    with pytest.raises(fewer.InputError, match=message):
        fewer.correlation_map(R, **options)


def test_in_a_crowd_the_kept_inputs_are_labelled_and_all_can_be_pointed_at():
    found = fewer.correlation_map(np.random.default_rng(0).normal(size=(50, 150)))
    dropped, kept = found.plot(kept=["x3", "x77"]).data[-2:]
    assert kept.text.tolist() == ["x3", "x77"]
    assert 0 < np.count_nonzero(dropped.text) < 60
    assert len(dropped.hovertext) == 148
    with pytest.raises(fewer.InputError, match="no input 'y3'"):
        found.plot(kept=["y3"])


def test_importing_the_package_loads_neither_plotly_nor_scipy_stats():
    code = "import sys, fewer.report.map; print({'plotly', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

import numpy as np
import pytest

from fewer.linalg.cholesky import solve_ridges


def moments_of(cells):
    return np.array([rows.T @ rows for rows in cells])


@pytest.mark.parametrize("width", [0, 1, 4, 5, 6, 7, 8, 15, 23, 24, 100])
@pytest.mark.parametrize("targets", [1, 2, 9])
def test_the_kernel_solves_the_normal_equations(width, targets):
    random = np.random.default_rng(width)
    cells = random.normal(size=(3, 80, width + 1 + targets))
    cells[:, :, width] = 1
    penalties = random.uniform(0, 5, (3, width))
    found = solve_ridges(moments_of(cells), np.array([0, 2]), penalties)
    X, Y = np.hsplit(np.vstack(cells[[0, 2]]), [width + 1])
    expected = [np.linalg.solve(X.T @ X + np.diag([*own, 0]), X.T @ Y) for own in penalties]
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_a_repeated_or_empty_feature_gets_no_weight():
    x = np.arange(-2.0, 3.0)
    table = np.column_stack([x, x, 0 * x, np.ones(5), 3 * x + 1])
    [weights] = solve_ridges(moments_of([table]), np.array([0]), np.zeros((1, 3)))
    np.testing.assert_allclose(weights[:, 0], [3, 0, 0, 1])

from itertools import product

import numpy as np
import pytest
from planted import drift
from scipy.signal import lfilter

from fewer.significance.sign_flips import SignFlips, critical_score, significant
from fewer.significance.time_scales import means_at, time_scales
from fewer.significance.whitening import filtered, whiten

ROWS = 2000
NOISES = {
    "white": lambda random: random.normal(size=ROWS),
    "fading": lambda random: drift(random, ROWS, 1, 0.95)[:, 0],
    "a walk": lambda random: random.normal(size=ROWS).cumsum(),
    "a trend": lambda random: np.linspace(0, 9, ROWS) + random.normal(size=ROWS),
    "noise on a walk": lambda random: (
        random.normal(size=ROWS) + random.normal(0, 0.1, ROWS).cumsum()
    ),
    "offsets": lambda random: random.normal(size=ROWS) + np.repeat(random.normal(size=4), 500),
}


def scales():
    return time_scales(np.ones(ROWS, bool), np.zeros(ROWS, int), np.arange(ROWS) // 500, False)


def with_means(*series):
    return zip(each := list(scales()), means_at(each, np.column_stack(series)), strict=True)


def related(first, second):
    each = with_means(first, second)
    return significant((s.products(means[:, 0], means[:, 1:], 4) for s, means in each), True)[0]


@pytest.mark.parametrize("seed", range(4))
def test_p_values_are_those_of_trying_every_flip(seed):
    sums = np.random.default_rng(seed).normal(0.5, size=(10, 3))
    shares = sums / np.linalg.norm(sums, axis=0)
    greatest = (np.array(list(product([-1, 1], repeat=10))) @ shares).max(axis=1)
    exact = [np.mean(greatest >= score - 1e-9) for score in shares.sum(axis=0)]
    family = SignFlips()
    assert family.p_values(family.add(sums)) == pytest.approx(exact, abs=0.04)


@pytest.mark.parametrize("two_sided", [False, True])
def test_stopping_early_gives_the_answers_of_all_flips(two_sided):
    random, found = np.random.default_rng(0), []
    for comparisons in [1, 3, 60] * 20:
        levels = random.exponential(0.15, (4, 1))
        tests = [random.normal(levels, size=(blocks, 4, 2)) for blocks in (200, 50, 12)]
        family = SignFlips()
        p = family.p_values(np.max([family.add(sums, two_sided) for sums in tests], axis=(0, 2)))
        found += [*(expected := (p * comparisons < 0.05) | (p == 0.001))]
        assert list(significant(tests, two_sided, comparisons)) == list(expected)
    assert 0.1 < np.mean(found) < 0.9


def test_each_scale_has_the_means_of_its_own_rows():
    series = np.random.default_rng(0).normal(size=ROWS)
    for scale, means in with_means(series):
        steps = np.split(series[scale.rows], scale.firsts[1:])
        assert means[:, 0] == pytest.approx([step.mean() for step in steps])


def test_the_critical_score_bounds_the_best_of_many_tests():
    sums = np.random.default_rng(0).standard_t(3, size=(400, 50, 100))
    best = np.abs(sums.sum(axis=1) / np.linalg.norm(sums, axis=1)).max(axis=1)
    assert np.mean(best > critical_score(100)) <= 0.05


def test_the_filter_is_the_one_that_whitens():
    series, history = drift(np.random.default_rng(0), 600, 1, 0.9), np.arange(600) % 200
    surprises, reflections = whiten(series[:, 0], history, 1)
    assert filtered(series, history, reflections)[:, 0] == pytest.approx(surprises)
    plain = lfilter([1, -reflections[0]], 1, series[:, 0]) / np.sqrt(1 - reflections[0] ** 2)
    assert surprises[history > 0] == pytest.approx(plain[history > 0])


@pytest.mark.parametrize("kind", NOISES)
def test_unrelated_series_pass_at_about_the_level(kind):
    random, make = np.random.default_rng(0), NOISES[kind]
    assert np.mean([related(make(random), make(random)) for _ in range(200)]) < 0.09


@pytest.mark.parametrize("kind", NOISES)
def test_a_relation_under_drift_is_found_also_with_a_delay(kind):
    random = np.random.default_rng(0)
    causes = drift(random, ROWS, 20, 0.9).T
    assert np.mean([related(np.roll(x, 6) + NOISES[kind](random), x) for x in causes]) >= 0.9


def test_a_gain_from_matching_a_walk_by_luck_is_seldom_real():
    random, real = np.random.default_rng(0), []
    for _ in range(200):
        target, decoy = random.normal(size=(2, ROWS)).cumsum(axis=1)
        left = target - np.polyval(np.polyfit(decoy, target, 1), decoy)
        each = with_means(target - target.mean(), left)
        real.append(significant(scale.gains(*np.hsplit(means, 2)) for scale, means in each)[0])
    assert np.mean(real) < 0.05

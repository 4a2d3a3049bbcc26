import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import fewer
from fewer.data.preparing import make_dataset
from fewer.screening.labels import group_labels
from fewer.screening.recordings import Cosines, Noise, _deviances, tails_across_recordings
from fewer.screening.timeline import Timeline

UNRELATED = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/screening.py"))["RECORDINGS"]


def tails(X, y, groups):
    data = make_dataset(X, y, groups)
    return tails_across_recordings(data, group_labels(data, data.labelled))


def test_the_anchors_of_the_demo_are_relevant_and_the_broken_one_is_not():
    result = fewer.screen(*fewer.simulate(seed=3)).set_index("name")
    assert result["relevant"].drop(["car_park", "broken", "stuck"]).all()
    assert not result["relevant"]["broken"]


@pytest.mark.parametrize(
    ("task", "useful", "useless"),
    [
        ("ble-flat", ["rssi_2", "rssi_4", "rssi_5"], []),
        ("turbofan", ["s2", "s4", "s7", "s11", "s12", "s21"], ["setting_1", "setting_2"]),
    ],
)
def test_real_recordings(shared, task, useful, useless):
    folder = shared / "data" / "tasks" / task
    table = pd.read_csv(folder / "train.csv")
    y = table[json.loads((folder / "task.json").read_text())["targets"]]
    result = fewer.screen(table[useful + useless], y, table["run"])
    assert result["name"][result["relevant"]].tolist() == useful


@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_recordings_seldom_pass(kind):
    random = np.random.default_rng(0)
    trials = (UNRELATED[kind](random) for _ in range(4))
    assert sum(tails(t[:, 1:], t[:, 0], groups).min() < 0.002 for t, groups in trials) <= 1


def test_wear_is_found_from_few_labels_and_an_age_is_not():
    random = np.random.default_rng(0)
    lives = random.integers(150, 350, 10)
    groups, age = np.repeat(np.arange(10), lives), np.concatenate([np.arange(n) for n in lives])
    left = (lives[groups] - age).clip(max=125.0)
    X = np.column_stack([np.exp(-left / 50), 0 * age, age]) + random.normal(size=(len(age), 3)) / 9
    left[(age % 7 > 0) | (groups == 4)] = np.nan
    assert (tails(X, left, groups) < 0.002).tolist() == [True, False, False]


def test_the_likelihood_is_that_of_generalised_least_squares_on_the_steps():
    lengths = [30, 21, 30]
    starts = np.concatenate([np.arange(n) == 0 for n in lengths])
    x, y = np.random.default_rng(0).normal(size=(2, len(starts), 1)).cumsum(axis=1)
    cosines = Cosines(Timeline.of(starts), np.arange(3))
    levels = linalg.block_diag(*(np.ones((n, 1)) for n in lengths))
    known = np.hstack([levels, np.vstack([np.eye(30)[:n, 1:] for n in lengths])])

    def slowly(floor):
        """A random walk under white noise, from its covariance."""
        walks = linalg.block_diag(*(np.minimum.outer(range(n), range(n)) + 1 for n in lengths))
        root = np.linalg.cholesky(walks + floor * np.eye(len(x)))
        fixed, own, terms = (np.linalg.solve(root, table) for table in (known, x, y))
        cost = 2 * np.log(np.diag(root)).sum() + np.linalg.slogdet(fixed.T @ fixed)[1]
        left = [np.linalg.lstsq(a, own)[1][0] for a in (fixed, np.hstack([fixed, terms]))]
        return cost + (len(x) - known.shape[1]) * np.log(left)

    fast = [
        _deviances(cosines, Noise(cosines, 1, 0, floor), cosines.of(x), [cosines.of(y)])[:, 0]
        for floor in (0, 5)
    ]
    slow = [slowly(0), slowly(5)]
    np.testing.assert_allclose(fast - fast[0][0], slow - slow[0][0], atol=1e-6)

import numpy as np
import pytest
from labelled import NAMES, sensors
from planted import small_blend

from benchmarks import cases
from fewer import ClassSelector


def test_one_recording_per_class_gives_a_model_that_follows_a_change():
    codes = np.repeat([0, 1, 2], 500)
    X = sensors(codes).assign(drift=np.random.default_rng(1).normal(size=len(codes)).cumsum())
    model = ClassSelector(nested=False).fit(X, NAMES[codes], groups=codes)
    result = model.selection_
    assert result.kept == ["level", "shake"]
    assert (result.rows, result.recordings, np.sum(result.confusion)) == (1500, 3, 1500)
    assert "each have only one recording" in result.notes[0]
    assert "'drift': with so few stretches" in result.notes[1]
    stream = np.repeat([0, 1, 2, 1, 0, 2] * 3, 60)
    right = model.predict(sensors(stream, seed=2)) == NAMES[stream]
    assert right.reshape(-1, 60)[:, 30:].mean() > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_short_stretches_and_a_sharp_border_prove_no_useless_input(seed):
    assert ClassSelector(small_blend(trees=40)).fit(*cases.threshold(seed)).selection_.kept == ["c"]
    assert ClassSelector("linear").fit(*cases.unrelated_classes(seed)).selection_.kept == []


def unrelated(kind, seed, rows=1200):
    random, time = np.random.default_rng(seed), np.arange(rows)
    steps = random.normal(size=(rows, 4))
    if kind == "shuffled":
        return steps.cumsum(axis=0), random.permutation(time % 3), None
    if kind == "stretches":
        return steps.cumsum(axis=0), time // 300, None
    if kind == "files":
        return steps.reshape(3, -1, 4).cumsum(axis=1).reshape(rows, 4), time // 400, time // 400
    return steps.cumsum(axis=0), time // 400, time // 100  # one run, cut into sorted files


@pytest.mark.parametrize("kind", ["shuffled", "stretches", "files", "one run"])
def test_unrelated_drift_keeps_nothing(kind):
    model = ClassSelector("linear", n_jobs=1)
    kept = [model.fit(*unrelated(kind, seed)).selection_.kept for seed in range(10)]
    assert sum(map(bool, kept)) <= 1


def test_a_drifting_input_that_jumps_with_the_class_is_kept():
    X, labels, _ = unrelated("stretches", 0)
    X[:, 2] += 60 * labels
    assert ClassSelector("linear").fit(X, labels).selection_.kept == ["x2"]

import numpy as np
import pandas as pd
import pytest
from labelled import activities
from scipy.optimize import minimize

from fewer import InputError
from fewer.data.calibration import calibrate, softmax
from fewer.data.classes import Labelling
from fewer.data.folds import make_folds
from fewer.data.preparing import make_dataset

X, y = activities()


def dataset(labels, groups=None, **options):
    inputs = np.random.default_rng(0).normal(size=(len(labels), 1))
    return make_dataset(inputs, labels, groups, classes=Labelling(**options))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["b", None, "a"], ("a", "b")),
        (pd.Categorical(["b", None, "a"], ["b", "unused", "a"]), ("a", "b")),
        (pd.Categorical([10, None, 9]), (9, 10)),
        ([10.0, np.nan, 9.0], (9, 10)),
        (pd.array([True, None, False]), (False, True)),
    ],
)
def test_classes_are_sorted_and_keep_their_type(labels, classes):
    data = dataset(pd.Series(labels).repeat(4).reset_index(drop=True))
    assert repr(data.task.classes) == repr(classes)
    np.testing.assert_array_equal(data.targets[::4], [[0, 1], [np.nan, np.nan], [1, 0]])


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 20, {}, "only one class, 'a'"),
        (np.arange(3000).astype(str), {}, "3,000 different values"),
        (np.linspace(0, 1, 40), {}, "continuous"),
        (list("abcdefghij"), {}, "never repeat"),
        (pd.DataFrame({"p": y, "q": y}), {}, "one target, not 2"),
        (y, {"per_recording": True}, "must not change within one"),
        (y, {"class_weight": {"swim": 2}}, "The classes are 'idle'"),
    ],
)
def test_what_cannot_be_classes_is_refused(labels, options, message):
    with pytest.raises(InputError, match=message):
        dataset(labels, **options)


def test_errors_are_shares_of_wrong_answers():
    labels = list("aaaaaaaabb")
    answers = np.eye(2)[[0, 0, 0, 0, 0, 0, 0, 0, 0, 1]]
    plain, balanced = dataset(labels), dataset(labels, class_weight="balanced")
    assert plain.task.error(plain.targets, answers) == pytest.approx(0.1)
    assert balanced.task.error(plain.targets, answers) == pytest.approx(0.25)
    assert plain.task.target_errors(plain.targets, answers) == {"a": 0, "b": 0.5}
    assert plain.task.confusion(plain.targets, answers).tolist() == [[8, 0], [1, 1]]


def test_calibration_agrees_with_a_general_optimiser():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 3))
    truth = random.multinomial(1, softmax(2 * scores + [1, 0, -1])).astype(float)

    def chances(p):
        return softmax(p[:3] * scores + p[3:])

    best = minimize(lambda p: -np.sum(truth * np.log(chances(p))), np.zeros(6))
    found = np.concatenate(calibrate(scores, truth, np.ones(len(truth))))
    assert chances(found) == pytest.approx(chances(best.x), abs=0.02)
    assert not calibrate(-scores, truth, np.ones(len(truth)))[0].any()


def test_a_rare_class_with_small_but_plain_scores_is_answered():
    random = np.random.default_rng(0)
    codes = np.r_[np.full(15, 2), random.integers(0, 2, 2985)]
    truth = np.eye(3)[codes]
    scores = truth * [1, 1, 0.3] + random.normal(size=truth.shape) * [1, 1, 0.03]
    sharpness, bias = calibrate(scores, truth, np.ones(len(truth)))
    assert np.mean(((sharpness * scores + bias).argmax(axis=1) == 2) == (codes == 2)) > 0.999


@pytest.mark.parametrize(
    ("recordings", "whole"),
    [
        (["a", "b", "c"], False),
        (["aaabbbccc"], False),
        (["a", "a", "b", "b", "c", "c"], True),
        (["a"] * 5 + ["b"] * 4 + ["c"] * 3, True),
        (["aba", "aba", "aca", "aca"], True),
        (["a"] * 6 + ["b"] * 6 + ["c"], False),
    ],
)
def test_every_training_set_has_every_class(recordings, whole):
    labels = np.repeat([*"".join(recordings)], 40)
    groups = np.repeat(np.arange(len(recordings)), [40 * len(own) for own in recordings])
    folds = make_folds(dataset(labels, groups))
    for plan in folds.plan, *folds.plan.outer():
        for train, _ in plan.splits:
            assert set(labels[folds.rows(train)]) == set("abc")
    apart = [
        {*groups[folds.rows(a)]}.isdisjoint(groups[folds.rows(b)]) for a, b in folds.plan.splits
    ]
    assert all(apart) == whole

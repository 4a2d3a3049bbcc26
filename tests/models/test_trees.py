import lightgbm
import numpy as np
import pytest
from planted import clear_cut

from fewer.data.folds import Plan, make_folds
from fewer.data.preparing import make_dataset
from fewer.models.layer import LayerMember
from fewer.models.trees.member import Effort, TreeMember
from fewer.training.problem import Problem


def problem_of(X, y, run=None, **options):
    data = make_dataset(X, y, run, **options)
    return Problem(data, make_folds(data))


def trees(problem, count=100):
    sources = problem.data.sources_of(problem.data.everything)
    return TreeMember.prepare(problem, sources, Effort.of(count), 14)


def layer(problem):
    return LayerMember(
        problem.data.sources_of(problem.data.everything), 24, (2, 3), 600, 0.02, 0.03
    )


def fit(member, problem, plan=None):
    return member.fit(problem, plan or problem.plan, list(range(len(problem.data.channels))), None)


def predict(part, data):
    table = data.values[:, [data.position[reading] for reading in part.readings]]
    return part.predict(table, data.starts)


def switches(seed, rows=2000):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(rows, 4)), random.random(rows) < 0.03])
    y = (X[:, 0] > 0.5) * (X[:, 1] < 0) + np.sin(X[:, 2]) + 2 * X[:, 4]
    return X, y + 0.1 * random.normal(size=rows)


@pytest.mark.parametrize("seed", range(2))
def test_the_trees_are_as_good_as_a_librarys(seed):
    problem = problem_of(*switches(seed), tabular=True)
    X, truth = problem.data.values, problem.data.scores[:, 0]
    options = {"num_leaves": 12, "learning_rate": 0.16, "min_data_in_leaf": 30, "max_bin": 31}
    options |= {"extra_trees": True, "num_threads": 1, "verbose": -1}
    theirs = np.zeros(len(X))
    for train, test in (map(problem.rows, split) for split in problem.plan.splits):
        booster = lightgbm.train(options, lightgbm.Dataset(X[train], truth[train]), 100)
        theirs[test] = booster.predict(X[test], num_threads=1)
    ours = fit(trees(problem), problem).scores[:, 0]
    assert np.std(ours - truth) < 1.1 * np.std(theirs - truth)


def test_each_leaf_holds_the_mean_of_its_rows_residuals():
    problem = problem_of(*switches(0, rows=500), tabular=True)
    [(_, part)] = fit(trees(problem, 5), problem).parts
    values = part.program.run(problem.data.values[:, [int(r.name[1:]) for r in part.readings]])
    residuals = problem.data.scores[:, 0] - part.intercept
    for tree, leaves in enumerate(part.weights.reshape(5, -1)):
        leaf = np.zeros(len(values), int)
        for s, parent in enumerate(part.parents[tree]):
            above = values[:, part.columns[tree, s]] > part.thresholds[tree, s]
            leaf[(leaf == parent) & above] = s + 1
        means = [0.5 * residuals[leaf == k].mean() for k in np.unique(leaf)]
        np.testing.assert_allclose(leaves[np.unique(leaf)], means, atol=1e-5)
        residuals -= leaves[leaf]


@pytest.mark.parametrize(("member", "within"), [(trees, 0.01), (layer, 1e-9)])
def test_a_stored_part_gives_the_scores_that_validated_it(member, within):
    X, y, run = clear_cut(rows=300)
    problem = problem_of(X, np.column_stack([y, X.b * X.d]), run)
    plan = Plan((0, 1, 2), (), (3,))
    found, held = fit(member(problem), problem, plan), problem.rows((3,))
    assert np.std((predict(found.parts[0][1], problem.data) - found.scores)[held]) < within


def test_the_layer_learns_a_smooth_law_that_no_line_can():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    problem = problem_of(X, X[:, 0] * X[:, 1] + np.abs(X[:, 2]), tabular=True)
    assert np.std(fit(layer(problem), problem).scores - problem.data.scores) < 0.2

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from column import column, sensor
from export.examples import TERMS, every_part, handmade, meter, signals

from fewer import Term
from fewer.data.channels import expand
from fewer.predictor.live import Live
from fewer.predictor.model_file import ModelFile
from fewer.predictor.parts import TermSum
from fewer.terms import Program

STORED = Path(__file__).parents[1] / "stored"
A = Term.of("a")


def summing(terms, weights):
    part = TermSum(Program(terms), np.array(weights, float)[:, None], np.zeros(1))
    return replace(handmade([A], signals()), parts=[(1.0, part)])


@pytest.mark.parametrize(
    ("term", "weight", "least", "most"),
    [
        (A.tanh(), 1, 0, 0),
        (A.lag(3), 1, 2, 3),
        (A.lag(250), 1, 240, 250),
        (A.lag(250), 1e-4, 0, 0),
        (A.smooth(100), 1, 100, 500),
        (A.lag(5000), 1, 990, 1000),
    ],
)
def test_the_memory_is_as_long_as_the_past_matters(term, weight, least, most):
    assert least <= summing([A, term], [1, weight]).memory <= most


def test_a_stored_model_knows_its_memory():
    assert ModelFile.load(STORED / "model-3.json").predictor.memory == 1  # it reads heat[t-1]


@pytest.mark.parametrize(
    "make",
    [
        lambda: (every_part(), signals()),
        lambda: (handmade([*TERMS, A.lag(256), A.mean_so_far()], signals()), signals()),
        meter,
    ],
)
def test_a_peek_answers_as_a_step_and_changes_nothing(make):
    predictor, X = make()
    live, plain = Live(predictor), Live(predictor)
    rows = X.to_dict("records")
    for t, row in enumerate(rows):
        before = live.to_data() if t % 64 == 0 else None
        live.peek(rows[-t])
        assert before is None or live.to_data() == before
        peeked, stepped = live.peek(row).value, plain.step(row).value
        np.testing.assert_array_equal(peeked, stepped)
        np.testing.assert_array_equal(live.step(row).value, stepped)


@pytest.mark.parametrize("share", [0.03, 0.5])
def test_early_rows_are_answered_as_by_peeks(share):
    predictor, (X, y) = sensor().predictor_, column(1, 400, wander=1)
    X.loc[100:140, "heat"] = np.nan
    rng = np.random.default_rng(0)
    starts, early = np.isin(X.index, [0, 200, 203]), rng.random(len(X)) < share
    labels = y.where(rng.random(len(X)) < 0.3).to_numpy()[:, None]
    raw = expand(predictor.arrange(X).inputs, predictor.engine.keys)
    found = predictor.engine.run(raw, starts, 90, labels, 2, early)
    for t, row in enumerate(X.to_dict("records")):
        if starts[t]:
            live = Live(predictor)
        if early[t] and not starts[t]:
            live.peek(row)
        else:
            live.learn(labels[t], 2)
            live.step(row)
        np.testing.assert_allclose(found.table[t], live.answers.table[0], rtol=1e-6)
        np.testing.assert_array_equal(found.flags[t], live.answers.flags[0])

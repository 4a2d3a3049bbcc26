"""The kernels against slow, obvious twins."""

import numpy as np
import pytest
from streaming.streams import feed, law

from fewer import Forecaster
from fewer.streaming import experts
from fewer.streaming.dictionary import target_terms, usual
from fewer.streaming.history import History
from fewer.streaming.stepwise import absorb, move, solve
from fewer.terms import Program, Term


def batch_fit(rows, weights, columns):
    design = np.column_stack([rows[:, list(columns)], np.ones(len(rows))])
    root = np.sqrt(weights)
    fit = np.linalg.lstsq(design * root[:, None], rows[:, 0] * root)[0]
    return fit, weights @ (rows[:, 0] - design @ fit) ** 2


def sums_of(rows):
    width = rows.shape[1]
    sums, means = np.zeros(width * (width + 1) // 2), np.full(width, np.nan)
    for count, row in enumerate(rows):
        absorb(sums, means, row, 1.0, float(count), 1.0)
    return sums


@pytest.mark.parametrize(("period", "horizon"), [(None, 1), (6, 2)])
def test_every_models_weights_equal_a_weighted_batch_fit(monkeypatch, period, horizon):
    lessons, update = [], experts.update_models

    def record(*args):
        *_, time, peak, _, row, weight, _ = args
        lessons.append((time, peak, row.copy(), weight))
        update(*args)

    monkeypatch.setattr(experts, "update_models", record)
    forecaster = Forecaster(period, horizon)
    feed(forecaster, *law(1300, period=period))
    models = forecaster._state.experts
    for expert in models.settings[models.settings["memory"] > 0]:
        for position in range(expert["cycle"]):
            model = expert["first"] + position
            own = [
                (row, weight)
                for time, peak, row, weight in lessons
                if time % expert["cycle"] == position and not (peak and expert["skips_peak"])
            ][-models.models["age"][model] :]
            if own:
                rows, weights = map(np.array, zip(*own, strict=True))
                weights *= (1 - 1 / expert["memory"]) ** np.arange(len(rows))[::-1]
                columns, recursive, intercept = models.equation(model)
                assert len(columns)
                expected, _ = batch_fit(rows, weights, columns)
                np.testing.assert_allclose([*recursive, intercept], expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_a_move_is_the_best_of_all_that_could_be_tried(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(60, 9)) + random.normal(size=(60, 1))
    rows[:, 0] += rows[:, 1:] @ (random.normal(size=8) * (random.random(8) < 0.4))
    start = frozenset(random.permutation(range(1, 9))[: random.integers(5)].tolist())
    fees, bar = random.choice([0.0, 4.0], 9), 8.0

    def evidence(columns):
        return -50 * np.log(batch_fit(rows, np.ones(60), columns)[1])

    prices = {start: 0.0} | {start - {i}: -(bar + fees[i]) / 2 for i in start}
    for j in set(range(1, 9)) - start:
        prices |= {start - {i} | {j}: bar / 4 + fees[j] - fees[i] / 2 for i in start}
        prices |= {start | {j}: bar + fees[j]} if len(start) < 4 else {}
    chosen = np.array([*start, 0, 0, 0, 0][:4])
    size = move(sums_of(rows), chosen, len(start), 50.0, bar, fees)
    assert set(chosen[:size]) == max(prices, key=lambda each: evidence(each) - prices[each])


def test_a_redundant_term_is_let_go():
    rows = np.random.default_rng(0).normal(size=(50, 5))
    rows[:, 3], rows[:, 4] = rows[:, 1] - rows[:, 2], 7.0
    chosen, weights = np.array([1, 2, 3, 4]), np.zeros(4)
    assert solve(sums_of(rows), chosen, 4, weights) == 2
    np.testing.assert_allclose(weights[:2], batch_fit(rows, np.ones(50), [1, 2])[0][:2])


@pytest.mark.parametrize("period", [12, 300])
def test_terms_row_by_row_equal_those_of_the_whole_table_across_restarts(period):
    terms, readings = target_terms("y", period, 3), [Term.of("y"), usual("y")]
    table = np.random.default_rng(0).normal(size=(1500, 2))
    history, values = History(terms, readings, table[:0]), np.empty((len(table), len(terms)))
    for t, row in enumerate(table):
        if t in (1, 20, 700, 1400):
            history = History(terms, readings, history.table())
        history.advance(row, values[t])
    np.testing.assert_array_equal(values, Program(terms, readings).run(table))

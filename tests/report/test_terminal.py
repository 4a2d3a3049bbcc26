import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewer
from fewer import ClassSelector, Selector
from fewer.report import charts, terminal
from fewer.report.effects import Effect
from fewer.report.timeline import TimeAxis
from fewer.selection.result import Entry


def plant(seed, rows=800):
    """Rows ten minutes apart. The level follows the flow 3 rows late, and falls with the heat."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-03-01", periods=rows, freq="10min")
    X = pd.DataFrame(rng.normal(size=(rows, 3)), times, ["flow", "heat", "noise"]).assign(stuck=1.0)
    y = 2 * X.flow.shift(3, fill_value=0) - X.heat + 0.1 * rng.normal(size=rows)
    return X, y.rename("level")


@pytest.fixture(scope="module")
def selector():
    return Selector("dictionary").fit(*plant(0))


@pytest.fixture
def printed(capsys):
    def show(selection):
        terminal.show(selection)
        return re.sub(" +", " ", capsys.readouterr().out)

    return show


def test_the_answer_gives_the_range_what_can_go_and_each_effect_in_real_time(selector, printed):
    result = selector.selection_
    out, (low, high) = printed(result), result.expected_range
    sd, rmse = plant(0)[1].std(ddof=0), result.target_errors["level"]
    lead, likely = out.splitlines()[1:3]
    assert lead.startswith(f"Expected error on new data: {rmse:#.3g}, ")
    assert lead.endswith(f"the mean gives {result.baseline_target_errors['level']:#.3g}.")
    assert f"likely {low * sd:#.3g} to {high * sd:#.3g}" in likely
    assert re.search(rf"\n2 \S+ {rmse:#.3g} chosen", out)
    assert f"on {date.today()} from 800 rows, dated 2024-03-01 to 2024-03-06." in out
    assert "Can go: noise (no sign of use); stuck (constant)." in out
    assert (
        f"flow needed raises level 30 min {result.effects['flow'].error_if_lost * sd:#.3g}" in out
    )
    assert "heat needed lowers level no delay" in out


def test_an_effect_is_told_and_drawn_in_the_users_units(selector):
    flow = Effect.of_each(selector.selection_)["flow"]
    told = re.fullmatch(
        r"A rise of 0.5 raises level by (\S+), after a dead time of 30 min.", flow.sentence
    )
    assert float(told[1]) == pytest.approx(1, abs=0.05)
    [curve] = flow.curve["data"]
    assert "(min)" in flow.curve["layout"]["xaxis"]["title"]["text"]
    np.testing.assert_allclose(np.interp([20, 30], curve["x"], curve["y"]), [0, 1], atol=0.05)


def test_a_surprising_test_error_is_explained_until_the_next_test(selector, printed):
    (X, y), result = plant(1), selector.selection_
    before = list(result.notes)
    for _ in range(2):
        selector.evaluate(X.assign(heat=X.heat + 3), y)
    outside, bias, shift = result.notes[len(before) :]
    assert "outside the expected range" in outside
    assert re.search(r"bias: on average, level is predicted [23]\.\d\d too low", bias)
    assert ("heat (mean +3" in shift, "flow" in shift) == (True, False)
    assert printed(result).count(bias) == 1
    selector.evaluate(X, y + np.random.default_rng(2).normal(size=len(y)))
    assert "No input has shifted much" in result.notes[-1]
    selector.evaluate(X, y)
    assert result.notes == before


def test_charts_use_dates_unless_they_would_show_mostly_pauses(selector):
    result = selector.selection_
    [chart] = charts.predictions(result, result.sample.scored, tabular=False).values()
    assert chart["data"][0]["x"][-1].startswith("2024-03-06T13:10")
    rows = np.arange(600)
    axis = TimeAxis.of(rows, 1.7e9 + rows + 86_400 * (rows >= 300), step=1.0)
    assert axis.places(rows[::300]) == [0, 5]
    assert axis.layout["title"]["text"] == "time recorded (min)"


def test_times_and_categories_from_a_file_reach_the_report(tmp_path):
    X, _ = plant(0)
    mode = np.repeat(np.random.default_rng(0).choice(["boost", "eco", "off"], len(X) // 4), 4)
    X.assign(mode=mode, level=X.heat + 2 * (mode == "boost")).to_csv(
        tmp_path / "log.csv", index_label="time"
    )
    table = fewer.read(tmp_path / "log.csv", "level")
    result = Selector("linear", nested=False).fit(table.X, table.y).selection_
    [chart] = charts.predictions(result, result.sample.scored, tabular=False).values()
    assert chart["data"][0]["x"][:2] == ["2024-03-01T00:00:00.000", "2024-03-01T00:10:00.000"]
    effect = Effect.of_each(result)["mode"]
    assert effect.way == "'boost' raises level"
    assert effect.response.mean() == pytest.approx(2, rel=0.02)


def test_the_table_marks_a_gain_that_may_be_luck_and_states_the_rule(selector, printed):
    result = selector.selection_
    lucky = {"expected_error": result.expected_error / 2, "may_be_luck": True}
    out = printed(replace(result, path=[*result.path[:-1], Entry(result.path[-1] | lucky)]))
    assert re.findall(r"-\d+%, may be luck", out) == ["-50%, may be luck"]
    assert "The chosen set is the smallest that is within 2% of the best." in out


def test_late_labels_are_offered_only_where_they_are_sparse_and_gain(selector, printed):
    result = selector.selection_
    assert "--label-delay" not in printed(result)
    late = Entry(every=12, delay=6, error=result.expected_error / 2)
    assert "--label-delay" not in printed(replace(result, late_labels=late))
    assert "every 2 h, arriving 1 h late" in printed(
        replace(result, late_labels=late, labelled=0.1)
    )


def test_a_forecast_is_compared_with_no_change(printed):
    X, y = plant(0)
    walk = pd.Series(np.random.default_rng(6).normal(size=len(y)).cumsum(), y.index, name="meter")
    result = Selector("linear", horizon="1h").fit(X, walk).selection_
    naive = result.naive_target_errors["meter"]
    first, second, *_ = printed(result).splitlines()
    assert first.startswith('Keep 1 of 5 inputs: meter. Nothing reliably beats "no change"')
    assert second.endswith(f'Predicting "no change" gives {naive:#.3g}.')
    lines = {trace["name"]: trace["y"] for trace in charts.error_curve(result)["data"]}
    assert lines['"no change"'] == pytest.approx([naive] * 2)
    assert "the mean" not in result.to_html().split("</main>")[0]


def test_too_little_data_is_not_called_no_use(printed):
    X, _ = plant(0, rows=60)
    out = printed(Selector("linear").fit(X, plant(1, rows=60)[1]).selection_)
    assert "too little data to tell" in out.splitlines()[0]
    assert "Can go: stuck (constant)." in out
    assert re.search("undecided .*: flow, heat and noise.", out)


def test_classes_are_told_in_plain_words(printed):
    X, _ = plant(0)
    y = pd.Series(np.where(X.flow > 0.7, "occupied", "empty"), X.index, name="room")
    result = ClassSelector("linear").fit(X, y).selection_
    counts = [[594, 6], [8, 192]]
    shares = {"empty": 0.01, "occupied": 0.04}
    told = replace(result, confusion=counts, target_errors=shares, expected_range=None)
    assert printed(replace(told, expected_error=0.02, baseline_error=0.25)).splitlines()[1] == (
        "Expected on new data: 98% right and 2% wrong; it misses 4% of 'occupied' and 1% of "
        "'empty'. Always answering 'empty' is 75% right."
    )


def test_a_result_of_version_1_prints(printed):
    result = fewer.load(Path(__file__).parents[1] / "stored" / "model-1.json").selection_
    assert all(f"\n{name} " in printed(result) for name in result.kept)


def test_several_targets_lead_in_their_own_units_and_a_long_formula_stays_out(printed):
    X, y = plant(0)
    result = (
        Selector("linear").fit(X, pd.DataFrame({"level": y, "mm": 1000 * X.heat + y})).selection_
    )
    out, mm = printed(result), result.baseline_target_errors["mm"]
    assert re.search(rf"data: \S+ in level and \S+ in mm.* {mm:,.0f} in mm", out)
    assert f"{result.expected_error:#.3g} SD chosen" in out
    assert result.formula in out
    assert "The report has the formula" in printed(replace(result, formula="y = " + "a + " * 30))


def test_more_data_is_advised_where_it_helps_and_only_there():
    def advised(seed, rows, inputs):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, inputs))
        y = X.sum(axis=1) + random.normal(size=rows)
        selector = Selector("linear", tabular=True, only=[f"x{i}" for i in range(inputs)])
        return selector.fit(X, y).selection_.with_fewer_rows.more_would_help

    assert sum(advised(seed, 60, 12) for seed in range(10)) >= 9
    assert sum(advised(seed, 1000, 2) for seed in range(10)) <= 1


def test_a_notebook_gets_a_frame_and_a_figure(selector):
    result = selector.selection_
    frame, figure = result.to_frame(), result.plot()
    assert frame.index.tolist() == ["flow", "heat", "noise", "stuck"]
    assert frame.index[frame.kept].tolist() == result.kept
    assert frame.loc["flow", ["verdict", "delay", "stability"]].tolist() == ["needed", 3, 1]
    assert figure.data[-1].y == pytest.approx([result.target_errors["level"]])
    network = fewer.load(Path(__file__).parents[1] / "stored/model-5-network.json").selection_
    assert network.to_frame().error.count() == len(network.estimates)
    assert network.plot().data[-1].y == (network.error,)

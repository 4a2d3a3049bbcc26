"""`predict` on a file, `predict` on a feed and `evaluate` all speak of the same answers."""

import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from planted import drift

import fewer

START, SLOW = pd.Timestamp("2025-03-03 23:45"), 60


def plant(seed, rows):
    """`level` follows `flow` slowly, and `heat` and the `mode` at once."""
    random = np.random.default_rng(seed)
    flow, heat = drift(random, rows, 2, 0.9).T
    mode = np.repeat(random.choice(["+", "-", "unknown"], rows // 5 + 1), 5)[:rows]
    slow = pd.Series(np.r_[0, flow]).ewm(span=2 * SLOW, adjust=False).mean().to_numpy()[1:]
    level = 4 * slow + 0.5 * heat + (mode == "-") + 0.03 * random.normal(size=rows)
    columns = {"flow": 1200 + 90 * flow, "heat": heat, "mode": mode, "level": level}
    return pd.DataFrame({"time": pd.date_range(START, periods=rows, freq="min"), **columns}).round(
        dict.fromkeys(["flow", "heat", "level"], 3)
    )


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    @cache
    def model(step=None):
        log = plant(0, 3000)
        if step:  # `heat` is logged on change
            log["heat"] = log.heat.where(np.random.default_rng(0).random(len(log)) < 0.3)
        log.to_csv(folder / "train.csv", index=False)
        selector = fewer.Selector(
            fewer.Dictionary(max_terms=8), keep=["flow", "heat", "mode"], nested=False
        )
        selector.fit_files(folder / "train.csv", "level", step=step).save(folder / f"{step}.json")
        return folder / f"{step}.json"

    return model


def answers(ran):
    assert ran.code == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out), keep_default_na=False)


def later(log, first, seconds):
    return log.assign(
        time=log.time + pd.to_timedelta(seconds * (np.arange(len(log)) >= first), "s")
    )


def hurried(log, first):
    """Sixty rows come a second apart."""
    saved = 59 * np.clip(np.arange(len(log)) - first, 0, 60)
    return log.assign(time=log.time - pd.to_timedelta(saved, "s"))


def stuck(log, row):
    """One row has the time of the row before."""
    return log.assign(time=log.time.mask(log.index == log.index[row]).ffill())


TROUBLES = {
    "lost rows": lambda log, at: log.drop(log.index[[at, at + 3, at + 4]]),
    "a short pause": lambda log, at: later(log, at, 60 * 25),
    "a long pause": lambda log, at: later(log, at, 60 * 3000),
    "lines sent twice": lambda log, at: log.iloc[np.sort(np.r_[: len(log), at : at + 20])],
    "a repeated time": stuck,
    "a faster pace": hurried,
    "gaps": lambda log, at: log.assign(flow=log.flow.mask((log.index - at) % 40 < 6)),
    "few labels": lambda log, at: log.assign(level=log.level.where((log.index - at) % 3 == 0)),
    "jitter": lambda log, at: log.assign(time=log.time + pd.to_timedelta(log.index * at % 7, "s")),
}  # fmt: skip
TIMES = {
    "iso": lambda t: {"time": t},
    "day first": lambda t: {"time": t.dt.strftime("%d.%m.%Y %H:%M:%S")},
    "month first": lambda t: {"time": t.dt.strftime("%m/%d/%Y %I:%M:%S %p")},
    "zoned": lambda t: {"time": t.dt.tz_localize("Asia/Tokyo")},
    "unix": lambda t: {"time": t.dt.as_unit("ms").astype("int64")},
}
SAVINGS = {
    "plain": lambda log: log.to_csv(index=False),
    "german": lambda log: log.to_csv(index=False, sep=";", decimal=","),
    "titles and totals": lambda log: "Tank 4\n\n" + log.to_csv(index=False) + "Total,1,2,,3\nEnd\n",
    "units": lambda log: log.to_csv(index=False).replace("\n", "\n,-,-,-,-\n", 1),
    "header again": lambda log: log[:50].to_csv(index=False) + log[50:].to_csv(index=False),
    "returns": lambda log: log.to_csv(index=False, lineterminator="\r"),
    "messages": lambda log: log.to_json(orient="records", lines=True),
}  # fmt: skip


@settings(
    phases=[Phase.generate],
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    seed=st.integers(1, 99),
    troubles=st.dictionaries(st.sampled_from([*TROUBLES]), st.integers(20, 150), max_size=4),
    times=st.sampled_from([*TIMES]),
    saving=st.sampled_from([*SAVINGS]),
    step=st.sampled_from([None, None, "5min"]),
    options=st.sampled_from([[], ["--label-delay", 3]]),
)
def test_any_log_gets_the_same_answers(
    models, fewer_cli, seed, troubles, times, saving, step, options
):
    log = plant(seed, 260)
    for name, at in troubles.items():
        log = TROUBLES[name](log, at)
    log = log.sort_values("time", kind="stable")
    written = log.assign(**TIMES[times](log.time))
    written = written.astype({"time": str}) if times != "unix" else written
    Path("log.txt").write_text(text := SAVINGS[saving](written), newline="")
    predict = ["predict", models(step), *options, "--interval", 90, "--status"]
    from_file = answers(fewer_cli(*predict, "log.txt"))
    pd.testing.assert_frame_equal(answers(fewer_cli(*predict, "-", stdin=text)), from_file)

    stated = json.loads(fewer_cli("evaluate", models(step), "log.txt", "--json", *options).out)
    truth = log.level.to_numpy()
    if step:
        means = log.level.groupby(log.time.dt.floor(step)).mean()
        begins = pd.to_datetime(from_file.time, unit="ms" if times == "unix" else None)
        truth = means.reindex(begins.dt.tz_localize(None)).to_numpy()
    error = np.sqrt(np.nanmean((from_file.level - truth) ** 2))
    assert stated["target_errors"]["level"] == pytest.approx(error)


def rmse(table, log):
    return np.sqrt(np.mean((table.level.to_numpy()[-100:] - log.level.to_numpy()[-100:]) ** 2))


@pytest.mark.parametrize("source", ["log.csv", "-"])
@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.drop(range(485, 496)),
        lambda log: log.loc[log.index.repeat(2)],
        lambda log: log.iloc[np.r_[:470, 471:495, 470, 495:600]],
        lambda log: log.assign(time=log.time.mask(log.index == 495, pd.Timestamp(0))),
        lambda log: log.assign(time=log.time.mask(log.index == 495, log.time + pd.Timedelta("1h"))),
        lambda log: log.assign(time=log.time.mask(log.index == 495, pd.Timestamp("2099"))),
        lambda log: log.iloc[np.r_[:495, 460:600]],
    ],
    ids=["lost", "twice", "late", "1970", "ahead", "2099", "sent again"],
)
def test_no_hiccup_wipes_the_memory(change, source, models, fewer_cli):
    clean, errors = plant(1, 600), []
    for log in clean, change(clean):
        log.to_csv("log.csv", index=False)
        ran = fewer_cli("predict", models(), source, "--status", stdin=log.to_csv(index=False))
        errors.append(rmse(table := answers(ran), log))
        assert (table.status[-80:] == "ok").all()
    cold = answers(fewer_cli("predict", models(), "-", stdin=clean[496:].to_csv()))
    assert errors[1] < 4 * errors[0] < rmse(cold, clean) / 2


@pytest.mark.parametrize("source", ["log.csv", "-"])
def test_a_state_outlasts_a_short_pause_and_a_wrong_time(source, models, fewer_cli):
    log = plant(1, 600)
    wrong = log[480:481].assign(time=pd.Timestamp(0))
    for part in log[:480], wrong, log[490:]:
        part.to_csv("log.csv", index=False, date_format="%F %T")
        resume = [source, "--state", "state.json"]
        ran = fewer_cli("predict", models(), *resume, stdin=Path("log.csv").read_text())
    log.drop(range(480, 490)).to_csv("log.csv", index=False)
    whole = answers(fewer_cli("predict", models(), "log.csv"))
    np.testing.assert_allclose(answers(ran).level, whole.level[480:])


def test_the_rows_of_a_faster_pace_are_answered_from_their_own_readings(models, fewer_cli):
    log = plant(1, 600)
    seconds = np.repeat(np.arange(600), np.where(np.arange(600) >= 590, 60, 1))
    fast = log.loc[seconds].reset_index(drop=True)
    fast["time"] += pd.to_timedelta(fast.groupby("time").cumcount(), "s")
    swing = np.random.default_rng(0).normal(size=len(fast)) * (fast.index >= 590)
    fast = fast.assign(heat=fast.heat + swing, level=fast.level + swing / 2)
    fast.to_csv("log.csv", index=False)
    assert rmse(answers(fewer_cli("predict", models(), "log.csv")), fast) < 0.3


def logger(seed, shifts):
    """It writes every minute at idle, and every second at work, where the inputs swing."""
    random = np.random.default_rng(seed)
    working = np.tile(np.arange(400) >= 250, shifts)
    a, b, c = drift(random, len(working), 3, 0.9).T * np.where(working, 1, 0.1)
    seconds = np.cumsum(np.where(working, 1, 60))
    log = pd.DataFrame({"time": START + pd.to_timedelta(seconds, "s"), "a": a, "b": b, "c": c})
    return log.assign(level=3 * a + b * working + 0.1 * random.normal(size=len(log)))


def test_the_working_rows_of_a_logger_count(fewer_cli):
    logger(0, 5).to_csv("train.csv", index=False)
    (new := logger(1, 2)).to_csv("new.csv", index=False)
    fewer_cli("select", "train.csv", "--target", "level", "--model", "dictionary", "--out", "run")
    error = np.sqrt(
        np.mean((answers(fewer_cli("predict", "run", "new.csv")).level - new.level) ** 2)
    )
    stated = json.loads(fewer_cli("evaluate", "run", "new.csv", "--json").out)
    assert (stated["labels"], stated["target_errors"]["level"]) == (len(new), pytest.approx(error))
    assert error < 0.15
    assert stated["expected_error"] == pytest.approx(stated["error"], rel=0.2)


def test_a_copy_of_a_file_promises_no_less_error(fewer_cli):
    log = plant(2, 400).assign(level=lambda own: own.heat + np.sin(own.index**2))
    for name in "a.csv", "copy of a.csv":
        log.to_csv(name, index=False)
    options = ["--target", "level", "--json", "--model", "dictionary"]
    once, twice = (
        fewer_cli("select", *files, *options) for files in (["a.csv"], ["a.csv", "copy of a.csv"])
    )
    assert json.loads(twice.out)["expected_error"] == json.loads(once.out)["expected_error"]


@pytest.mark.parametrize("step", [None, "5min"])
@pytest.mark.parametrize("start", ["2025-03-30 01:00", "2025-10-26 01:30"])
@pytest.mark.parametrize("form", ["%F %T", "%F %T%z", "%T"])
def test_a_clock_change_parts_neither_feeds_nor_files(form, start, step, models, fewer_cli):
    start = "2025-01-01 23:00" if form == "%T" else start
    times = pd.date_range(start, periods=200, freq="min", tz="Europe/Rome")
    log = plant(1, 200).assign(time=times.strftime(form))
    log.to_csv("log.csv", index=False)
    whole = answers(fewer_cli("predict", models(step), "log.csv"))
    piped = fewer_cli("predict", models(step), "-", stdin=log.to_csv(index=False))
    pd.testing.assert_frame_equal(answers(piped), whole)
    for part in log[:150], log[150:]:
        part.to_csv("part.csv", index=False)
        rest = answers(fewer_cli("predict", models(), "part.csv", "--state", "state.json"))
    np.testing.assert_allclose(
        rest.level, answers(fewer_cli("predict", models(), "log.csv")).level[150:]
    )


@pytest.mark.parametrize("step", [None, "5min"])
@pytest.mark.parametrize(
    "junk", ["inf", "9" * 20, "17498604000001749861000000", "2025-06-14T00:00Z"]
)
def test_no_junk_time_stops_a_feed(junk, step, models, fewer_cli):
    log = plant(1, 40)
    for times in log.time.astype(str), log.time.dt.as_unit("s").astype("int64").astype(str):
        for row in 0, 1:
            text = log.assign(time=times.mask(log.index == row, junk)).to_csv(index=False)
            assert (
                len(answers(fewer_cli("predict", models(step), "-", "--zone", "UTC", stdin=text)))
                >= 7
            )


@pytest.mark.parametrize("silent", [range(8), range(20, 40)])
def test_a_row_without_readings_or_a_label_gets_its_answer(silent, models, fewer_cli):
    log = plant(1, 60).drop(columns="time")
    log.iloc[[*silent, 50]] = np.nan
    Path("log.csv").write_text(text := log.to_csv(index=False))
    predict = "predict", models(), "--label-delay", 2
    from_file = answers(fewer_cli(*predict, "log.csv"))
    assert len(from_file) == len(log)
    pd.testing.assert_frame_equal(answers(fewer_cli(*predict, "-", stdin=text)), from_file)


def test_a_feed_names_an_unknown_category_once_as_a_file_does(models, fewer_cli):
    log = plant(1, 60)
    log.loc[20:30, "mode"], log.loc[40, "mode"] = "flood", None
    Path("log.csv").write_text(text := log.to_csv(index=False))
    for source in "log.csv", "-":
        said = " ".join(fewer_cli("predict", models(), source, stdin=text).err.split())
        assert said.count("never saw") == said.count("as no reading: 'flood'.") == 1

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut
from sklearn.linear_model import Ridge

import fewer
from fewer import InputError, Selector, Term
from fewer.predictor.parts import KINDS

pytestmark = pytest.mark.usefixtures("small_models")
STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("model", ["auto", "reservoir", "dictionary", "linear"])
def test_a_saved_model_loads_whole(model, tmp_path):
    X, y, run = clear_cut()
    X = X.assign(kind=np.where(X.a > 0, "up", "down"))
    selector = Selector(model, nested=False, keep=["kind"]).fit(X, y, run)
    selector.save(tmp_path / "model.json")
    loaded = fewer.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X, run), selector.predict(X, run))
    assert loaded.selection_.to_dict() == selector.selection_.to_dict()
    assert loaded.get_support().tolist() == selector.get_support().tolist()
    assert "Keep" in loaded.selection_.to_html()
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_format_version_1_still_predicts_the_same(fewer_cli):
    """A blend with a category, a horizon and a reading recipe, as `fewer select` wrote it."""
    ran = fewer_cli("predict", STORED / "model-1.json", STORED / "model-1-input.csv")
    Path("out.csv").write_text(ran.out)
    expected = pd.read_csv(STORED / "model-1-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, atol=1e-4)
    saved = json.loads((STORED / "model-1.json").read_text())["selection"]
    assert saved.items() <= fewer.load(STORED / "model-1.json").selection_.to_dict().items()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("2-numbers", ["--interval", 90, "--label-delay", 2]),
        ("2-classes", ["--probabilities"]),
        ("3", ["--interval", 90]),
        ("4-states", ["--interval", 90]),
    ],
)
def test_later_formats_still_predict_the_same(name, options, fewer_cli):
    """Tiny blends, on rows with a lost row, a silent sensor and a reading out of range."""
    model = STORED / f"model-{name}.json"
    ran = fewer_cli("predict", model, STORED / "model-2-input.csv", "--status", *options)
    Path("out.csv").write_text(ran.out)
    expected = pd.read_csv(STORED / f"model-{name}-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, atol=1e-4)


def test_format_version_4_still_predicts_the_same(fewer_cli):
    """On rows with a cold start, a dead value, and a sensor that sticks beside its twin."""
    files = STORED / "model-4.json", STORED / "model-4-input.csv"
    Path("out.csv").write_text(fewer_cli("predict", *files, "--status", "--interval", 90).out)
    expected = pd.read_csv(STORED / "model-4-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, atol=1e-4)
    assert {*expected.status} >= {"warming up", "silent: flow", "frozen: flow", "ok"}


@pytest.mark.parametrize("kind", ["forecast", "upkeep", "network"])
def test_format_version_5_still_predicts_the_same(kind, fewer_cli):
    """Angles, horizons and the calendar; spares, sleep and a logarithm; and a network."""
    files = STORED / f"model-5-{kind}.json", STORED / "model-5-input.csv"
    Path("out.csv").write_text(fewer_cli("predict", *files, "--status", "--interval", 90).out)
    expected = pd.read_csv(STORED / f"model-5-{kind}-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, atol=1e-4)


def test_format_version_6_still_predicts_the_same_and_knows_its_training_rows(fewer_cli):
    files = STORED / "model-6.json", STORED / "model-6-input.csv"
    Path("out.csv").write_text(fewer_cli("predict", *files, "--status", "--interval", 90).out)
    expected = pd.read_csv(STORED / "model-6-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, atol=1e-4)
    scored = fewer_cli("evaluate", *files, "--json")
    assert json.loads(scored.out)["training_rows"] == 1


def test_a_stored_table_of_a_lighter_model_stays_as_it_was_and_says_so():
    saved = json.loads((STORED / "model-2-numbers.json").read_text())["selection"]
    loaded = fewer.load(STORED / "model-2-numbers.json").selection_
    assert saved.items() <= loaded.to_dict().items()
    assert "lighter model" in loaded.size_reason


def test_every_kind_of_part_is_in_a_stored_file():
    files = [json.loads(path.read_text()) for path in STORED.glob("model-*.json")]
    assert {p.get("kind") for file in files for p in file["predictor"]["parts"]} >= {*KINDS}


def test_a_file_of_version_1_is_saved_again_without_a_change(tmp_path):
    old = fewer.load(STORED / "model-1.json")
    old.save(tmp_path / "model.json")
    new = fewer.load(tmp_path)
    assert (new.reading_, new.predictor_.timing) == (old.reading_, old.predictor_.timing)


def test_a_model_of_version_1_reads_its_files_by_todays_rules(fewer_cli):
    """A lost row is a gap, where the first release closed it up."""
    rows = pd.read_csv(STORED / "model-1-input.csv")
    model, answers = fewer.load(STORED / "model-1.json"), []
    empty = rows.copy()
    empty.loc[5, model.selection_.kept] = np.nan
    for table in rows.drop(index=5), empty:
        table.to_csv("rows.csv", index=False)
        answers.append(fewer_cli("predict", STORED / "model-1.json", "rows.csv").out.splitlines())
    assert answers[0] == answers[1][:6] + answers[1][7:]


def test_a_tabular_model_from_arrays_takes_a_files_rows_as_they_come(fewer_cli):
    X, y, _ = clear_cut()
    selector = Selector("linear", tabular=True, nested=False).fit(X, y)
    selector.save("model.json")
    seconds = np.cumsum(np.where(X.index < 400, 60, 1))
    X.assign(time=pd.to_datetime(seconds, unit="s")).to_csv("rows.csv", index=False)
    Path("out.csv").write_text(fewer_cli("predict", "model.json", "rows.csv").out)
    np.testing.assert_allclose(pd.read_csv("out.csv").y, selector.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"weight": 0', '"weight": 1', 1), "damaged.*checksum"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer.*Upgrade"),
        (lambda text: "[1, 2]", "not a fewer model"),
        (lambda text: "", "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_message(damage, message, tmp_path):
    (tmp_path / "model.json").write_text(damage((STORED / "model-1.json").read_text()))
    with pytest.raises(InputError, match=message):
        fewer.load(tmp_path)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Ridge(), "Ridge"),
        (fewer.Dictionary([Term.custom("wave", lambda a: np.sin(4 * a), "a")]), r"wave\(a\)"),
    ],
)
def test_what_is_not_data_is_refused_by_name(model, name, tmp_path):
    X, _, run = clear_cut()
    selector = Selector(model, nested=False).fit(X, np.sin(4 * X.a) + X.c, run)
    with pytest.raises(InputError, match=name):
        selector.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"model\.json"):
        fewer.load(STORED / "model-1.json").save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("model.json", "old")]

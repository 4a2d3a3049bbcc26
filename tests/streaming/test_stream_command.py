import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from streaming.streams import feed, law

from fewer import Forecaster
from fewer.storage import locked

Y, X = (np.round(values, 3) for values in law(150))
ROWS = [f"{a},{b},{y}" for y, (a, b, _) in zip(Y, X, strict=True)]
CLEAN = "\n".join(["a,b,y", *ROWS, ""])
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")


def each_row(header, form):
    return "\n".join([header, *(form.format(*row.split(","), n=n) for n, row in enumerate(ROWS))])


@pytest.fixture
def stream(fewer_cli):
    return lambda text, *args: fewer_cli("stream", "--target", "y", *args, stdin=text)


@pytest.fixture
def start(tmp_path):
    """Starts the command as a process of its own, with its state in state.json."""
    started = []

    def launch(stdin=subprocess.PIPE):
        command = [sys.executable, "-m", "fewer", "stream", "--target=y", "--state=state.json"]
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, bufsize=1, **pipes))
        return started[-1]

    yield launch
    for process in started:
        with process:
            process.kill()


def test_prints_the_librarys_forecasts_and_a_summary(stream):
    forecaster = Forecaster(period=3, horizon=2)
    result = stream(CLEAN, "--period", 3, "--horizon", 2, "--formulas")
    assert result.out.split() == ["y", *map(str, feed(forecaster, Y, X[:, :2]))]
    assert all(f"{error:.6g}" in result.err for error in forecaster.errors.values())
    assert all(formula in result.err for formula in forecaster.formulas())


def test_a_quantile_takes_the_forecasts_place_and_the_summary_is_short(stream):
    forecaster, bounds = Forecaster(), []
    for y, (a, b, _) in zip(Y, X, strict=True):
        forecaster.learn_one(y, {"a": a, "b": b})
        bounds.append(forecaster.forecast(quantile=0.9))
    result = stream(CLEAN, "--quantile", 0.9)
    assert result.out.split() == ["y", *map(str, bounds)]
    assert f"{np.mean(Y[1:] > bounds[:-1]):.2%}" in result.err
    assert "y[t+1]" not in result.err


SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": each_row("#  a   b   y", "  {:>8} {:>8} {:>8}"),
    "a mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "quotes": each_row('"a","b","y"', '"{}","{}","{}"'),
    "case and spaces": each_row(" a , b , Y ", "{}, {}, {}"),
    "another order": each_row("y,b,a", "{2},{1},{0}"),
    "time and text": each_row("when,a,b,y,note", '2025-03-11 20:{n},{},{},{},"ok, fine"'),
    "seconds": each_row("Time,a,b,y", "17000{n},{},{},{}"),
    "row numbers": each_row(",a,b,y,", "{n},{},{},{},"),
    "R's row names": each_row('"a","b","y"', '"{n}",{},{},{}'),
    "units and a rule": "\n".join(["a,b,y", "m,1,kg", "---,---,---", *ROWS]),
    "a title of pairs": "Date: 2025-03-11, Tank: 4\nInterval: 10\n" + CLEAN,
    "JSON Lines": each_row("", '{{"a": {}, "b": {}, "y": {}}}'),
    "a title": "Tank 4 export\nInterval,10 min\n\n" + CLEAN,
    "a title with the target": "Log of y today\n" + CLEAN,
    "the header again": "\n".join(["a,b,y", *ROWS[:70], "\ufeffa,b,y", *ROWS[70:]]),
    "a joined file": "\n".join(
        ["a,b,y", *ROWS[:70], "Y;a;b", *each_row("", "{2};{0};{1}").split()[70:]]
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_lines_as_people_save_them_give_the_same_forecasts(stream, form):
    result = stream(SAME[form])
    assert (result.code, result.out) == (0, stream(CLEAN).out)
    assert "Line " not in result.err


def test_options_that_describe_the_lines(stream):
    clean = stream(CLEAN).out
    assert stream("\n".join(ROWS), "--columns", "a,b,y").out == clean
    assert stream(each_row("n,a,b,y", "{n},{},{},{}"), "--ignore", "N").out == clean
    assert stream("1\n2\n-999\n", "--missing", "-999").out == stream("y\n1\n2\n\n").out
    assert stream("y\n1.500\n", "--decimal", ",").out == "y\n1500.0\n"
    assert "--decimal" in stream("y\n7\n1,500\n").err


@pytest.mark.parametrize(
    ("encoding", "options"), [("cp1252", []), ("utf-16", ["--encoding=utf-16"])]
)
def test_other_encodings(fewer_cli, stream, encoding, options):
    Path("in.csv").write_text(each_row("a,b,y °C,note", "{},{},{},café"), encoding)
    result = fewer_cli("stream", "in.csv", "--target", "y °C", *options)
    assert result.out.splitlines() == ["y °C", *stream(CLEAN).out.split()[1:]]


@pytest.mark.parametrize(
    "bad",
    ["oops", "1,2", "1,2,3,4", '"1,2,3', ",,", "x,x,inf", "\0" * 200_000],
    ids=lambda bad: ascii(bad[:8]),
)
def test_a_bad_line_is_reported_and_counts_as_a_row_without_readings(stream, bad):
    result = stream("\n".join(["a,b,y", *ROWS[:90], bad, *ROWS[91:]]))
    y, x = Y.copy(), X[:, :2].copy()
    y[90] = x[90] = np.nan
    assert result.out.split()[1:] == [*map(str, feed(Forecaster(), y, x))]
    assert result.code == 0
    assert "Line 92: " in result.err


def test_a_blank_line_in_a_table_gets_its_line_but_takes_no_time(stream):
    clean = stream(CLEAN).out.split()
    assert stream(CLEAN + "\n").out.split() == [*clean, clean[-1]]


def test_a_lasting_fault_does_not_flood_the_log(stream):
    result = stream("a,y\n1,1\n" + ",2\n" * 100)
    assert result.err.count("'a' is missing") == 5
    assert "unreadable value: 100" in result.err


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "no lines"),
        ("a,y\n", [], "no rows"),
        ("a,yy\n1,2\n", [], "Did you mean 'yy'"),
        ("1,2\n", [], "--columns"),
        ("size\n1\n", [], "No header holds the column 'y'"),
        ("a,a,y\n1,2,3\n", [], "Two columns are named 'a'"),
        ("y\nlow\nhigh\n", [], "holds no numbers"),
        ("\x1f\x08\0\0y", [], "--encoding"),
        ("y\n1\n", ["--ignore", "b"], "no column 'b'"),
        ("y\n1\n", ["--ignore", "y"], "two uses"),
        ("y\n1\n", ["--horizon", 0], "horizon"),
        ("y\n1\n", ["--quantile", 99], "such as 0.99"),
        pytest.param(",".join(f"x{i}" for i in range(2001)) + ",y", [], "limit", id="wide"),
        ("y\n1\n", ["--encoding", "klingon"], "klingon"),
        ("y\n1\n", ["--state", "nowhere/state.json"], "nowhere"),
    ],
)
def test_bad_input_is_named(stream, text, options, message):
    result = stream(text, *options)
    assert result.code == 2
    assert message in result.err


def test_resumes_in_mid_period_on_a_new_file(stream):
    options = ["--period", 4, "--horizon", 2, "--quantile", 0.9]
    first = stream("\n".join(["a,b,y", *ROWS[:101]]), *options, "--state", "s.json")
    rest = "\n".join(["Y;b;a", *each_row("", "{2};{1};{0}").split()[101:]])
    second = stream(rest, *options, "--state", "s.json")
    assert first.out.split() + second.out.split()[1:] == stream(CLEAN, *options).out.split()


@pytest.mark.parametrize(
    "options", [["--period", 4], ["--horizon", 2], ["--target", "a"], ["--ignore", "b"]]
)
def test_a_state_that_does_not_fit_is_refused_and_kept(stream, options):
    stream(CLEAN, "--state", "s.json")
    saved = Path("s.json").read_bytes()
    result = stream(CLEAN, "--state", "s.json", *options)
    assert (result.code, result.out, Path("s.json").read_bytes()) == (2, "", saved)
    assert "s.json was made" in result.err


def test_a_state_that_is_in_use_is_refused(stream):
    with locked("s.json"):
        result = stream(CLEAN, "--state", "s.json")
    assert (result.code, result.out, Path("s.json").exists()) == (2, "", False)
    assert "in use by another" in result.err


def test_another_file_named_as_the_state_is_kept(stream):
    Path("data.csv").write_text(CLEAN)
    assert stream(CLEAN, "--state", "data.csv").code == 2
    assert Path("data.csv").read_text() == CLEAN


@posix
def test_answers_each_row_at_once_and_saves_while_it_waits(start, tmp_path):
    process = start()
    for line in ["a,b,y", *ROWS[:40]]:
        process.stdin.write(line + "\n")
        answer = process.stdout.readline()
    deadline = time.monotonic() + 20
    while Forecaster.load(tmp_path / "state.json").rows < 40 and time.monotonic() < deadline:
        time.sleep(0.1)
    process.kill()
    process.wait()
    assert Forecaster.load(tmp_path / "state.json").forecast() == float(answer)


@posix
@pytest.mark.parametrize(("number", "pause"), [(signal.SIGINT, 0), (signal.SIGTERM, 0.7)])
def test_a_signal_saves_exactly_the_rows_that_were_answered(start, tmp_path, number, pause):
    (tmp_path / "in.csv").write_text("\n".join(["a,b,y", *ROWS * 2000]))
    with (tmp_path / "in.csv").open() as file:
        process = start(file)
    lines = [process.stdout.readline() for _ in range(50)]
    time.sleep(pause)  # long enough to fill the pipe, which must not hold up the exit
    process.send_signal(number)
    assert process.wait(20) == 128 + number
    lines += process.stdout.readlines()
    saved = Forecaster.load(tmp_path / "state.json")
    assert (saved.rows, saved.forecast()) == (len(lines) - 1, float(lines[-1]))
    assert "RMS error" in process.stderr.read()


@posix
def test_a_closed_pipe_ends_it_quietly(start, tmp_path):
    Forecaster().save(tmp_path / "state.json")
    process = start()
    process.stdin.write("y\n1\n")
    assert [process.stdout.readline() for _ in range(2)] == ["y\n", "1.0\n"]
    process.stdout.close()
    process.stdin.write("2\n3\n")
    assert process.wait(60) == 0
    assert [line for line in process.stderr if not line.startswith("Compiling")] == []
    assert Forecaster.load(tmp_path / "state.json").rows == 2


def test_the_example_saves_bandwidth_and_draws_it(tmp_path, monkeypatch, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/video_bandwidth.py"))
    monkeypatch.chdir(tmp_path)
    np.savetxt("trace.txt", example["simulate"](2500, 6))
    monkeypatch.setattr(sys, "argv", ["example", "trace.txt", "--period=6"])
    example["main"]()
    assert 30 < int(capsys.readouterr().out.split()[2].rstrip("%")) < 90
    assert Path("video_bandwidth.png").stat().st_size > 20_000

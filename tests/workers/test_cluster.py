"""Against a real cluster of worker processes on loopback."""

import os
import pickle
import socket
import sys
import threading

import numpy as np
import pytest
from labelled import activities
from long_data import long_table, shrink, write
from planted import clear_cut
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from fewer import ClassSelector, InputError, Selector, StateSpace
from fewer.models import state_space
from fewer.workers.parallel import start_workers

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        # A worker would try to reach one that has died for half a minute.
        pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "3s"}),
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as own,
    ):
        yield own


@pytest.fixture(scope="module")
def alone():
    return Selector(n_jobs=1).fit(*clear_cut())


def assert_same(selector, expected):
    X, _, run = clear_cut()
    assert selector.selection_.to_dict() == expected.selection_.to_dict()
    np.testing.assert_array_equal(selector.predict(X, run), expected.predict(X, run))


@pytest.mark.parametrize("rows", [150, 300])  # with more, the outer folds wait for lessons
def test_two_threads_give_the_same_numbers(rows):
    assert_same(*(Selector(n_jobs=n).fit(*clear_cut(rows=rows)) for n in (2, 1)))


def test_a_state_space_model_gives_the_same_numbers_on_a_cluster(client, monkeypatch):
    for name in "SEARCH", "FINAL":
        rules = getattr(state_space, name)
        monkeypatch.setattr(state_space, name, rules._replace(recipes=rules.recipes[:1]))
    model, (X, y, run) = StateSpace(max_states=1, max_units=0), clear_cut()
    ways = {"n_jobs": 1}, {"scheduler": client}
    assert_same(*(Selector(model, nested=False, **way).fit(X, y, run) for way in ways))


def test_classes_give_the_same_numbers_on_a_cluster(client):
    X, y = activities()
    options = {"model": "reservoir", "nested": False}
    there, here = ClassSelector(**options, scheduler=client), ClassSelector(**options, n_jobs=1)
    assert there.fit(X, y).selection_.to_dict() == here.fit(X, y).selection_.to_dict()


def test_workers_read_their_own_files(client, tmp_path, monkeypatch):
    shrink(monkeypatch)
    folder = write(long_table(), tmp_path / "logs", 12)
    expected = Selector("linear", nested=False, n_jobs=1).fit_files(folder, "y")
    monkeypatch.setattr("fewer.files.gathering.open_file", None)  # so this process reads nothing
    selector = Selector("linear", nested=False, scheduler=client).fit_files(folder, "y")
    assert selector.selection_.to_dict() == expected.selection_.to_dict()
    assert "of 24,000 rows" in selector.selection_.notes[0]


def test_a_selector_with_a_client_can_be_cloned_and_pickled(client):
    selector = Selector("linear", nested=False, scheduler=client)
    twin = clone(make_pipeline(selector))[0].fit(*clear_cut())
    assert (twin.scheduler is client, twin.model, twin.nested) == (True, "linear", False)
    thawed = pickle.loads(pickle.dumps(twin))
    assert thawed.scheduler == client.scheduler.address
    assert_same(thawed, twin)


@pytest.mark.parametrize(
    ("change", "undo", "message"),
    [
        ("fewer.__version__ = '0.0.7'", "del fewer.__version__", "has fewer 0.0.7 .* this machine"),
        ("sys.kept, sys.modules['fewer'] = fewer, None", "sys.modules['fewer'] = sys.kept", "no w"),
    ],
)
def test_a_worker_with_another_fewer_or_none_is_named(client, change, undo, message):
    worker = min(client.nthreads())
    client.run(exec, f"import sys, fewer; {change}", {}, workers=[worker])
    try:
        with pytest.raises(InputError, match=f"worker at {worker} .*{message}"):
            Selector(scheduler=client).fit(*clear_cut())
    finally:
        client.run(exec, f"import sys; fewer = sys.modules['fewer']; {undo}", {}, workers=[worker])


def test_a_cluster_gives_the_same_numbers_though_a_worker_dies(client, alone):
    victims, lock = [next(iter(client.run(os.getpid).values()))], threading.Lock()

    def kill_one(share, trainings):
        with lock:
            if trainings >= 12 and victims:
                os.kill(victims.pop(), 9)

    selector = Selector(scheduler=client.scheduler.address)
    with distributed.get_task_stream(client) as stream:
        assert_same(selector.fit(*clear_cut(), progress=kill_one), alone)
    assert len({task["worker"] for task in stream.data}) >= 2
    assert not victims


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("fewer.workers.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Can't reach a Dask scheduler at {address}"):
            Selector(scheduler=address).fit(*clear_cut())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "fewer.workers.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="extra 'dask'"):
        Selector(scheduler="anywhere").fit(*clear_cut())


def test_a_cluster_may_start_empty_and_one_that_loses_its_workers_says_so(monkeypatch, caplog):
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    options["protocol"] = "tcp://"
    monkeypatch.setattr("fewer.workers.cluster._QUIET_SECONDS", 0.05)
    monkeypatch.setattr("fewer.workers.cluster._WORKER_SECONDS", 0.3)
    with distributed.LocalCluster(n_workers=0, **options) as cluster, cluster.get_client() as own:
        adaptive = cluster.adapt(minimum=0, maximum=1, interval="0.5s")
        with start_workers(scheduler=own) as workers:
            assert workers.map(abs, [(-1,)]) == [1]
            adaptive.stop()
            cluster._adaptive = None
            cluster.sync(cluster.workers[0].close)
            with pytest.raises(InputError, match="has no workers"):
                workers.map(abs, [(-2,)])
    assert "Waiting for one" in caplog.text

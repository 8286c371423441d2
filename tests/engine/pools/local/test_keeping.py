"""The cluster that is kept between runs serves each as a new one would."""

import contextlib
import functools
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask.config
import distributed
import numpy as np
import psutil
import pytest
import toys
from toys import all_gone, assert_same, wait_until

import simkit as sk
from simkit._engine.pools.config import Config
from simkit._engine.pools.local import link
from simkit._engine.pools.local.conditions import current_conditions
from simkit._engine.pools.local.manager import Manager
from simkit._engine.pools.supervision.forked import ForkedChild

TLS_ALERT = b"\x15"

pytestmark = [
    pytest.mark.processes,
    pytest.mark.skipif(sys.platform != "linux", reason="Only Linux keeps its cluster."),
]


def run(estimator=toys.mean, **changes):
    study = toys.study(estimators={"e": estimator}, **changes)
    return sk.run(study, root=None, workers=1, progress=False)


def on_a_worker(function):
    """Return the number that a function gives there. This process never calls it."""
    client = os.getpid()

    def estimator(x):
        return {"seen": 0.0 if os.getpid() == client else float(function())}

    (seen,) = np.unique(run(estimator, volatile=["seen"]).replicates.seen)
    return seen


def dask_worker():
    return psutil.Process(int(on_a_worker(os.getppid)))


def _assert_protected(manager):
    """Assert that every port is on loopback, and that none serves a page or greets in clear."""
    family = [manager, *manager.children(recursive=True)]
    sockets = []
    for process in family:
        with contextlib.suppress(psutil.Error):  # The last run's fork may just be ending.
            sockets += process.net_connections()
    listeners = {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
    assert {address.ip for address in listeners} == {"127.0.0.1"}
    for address in listeners:
        with socket.create_connection(address, 30) as plain, contextlib.suppress(ConnectionError):
            plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            reply = plain.recv(100)
            assert reply.startswith((b"HTTP/1.1 404", TLS_ALERT)) or not reply


def test_a_later_run_has_the_same_worker_but_nothing_that_a_study_left(tmp_path, monkeypatch):
    library = toys.write(tmp_path / "site-packages/dial/__init__.py", "VALUE = 1")
    monkeypatch.syspath_prepend(library.parents[1])
    environment, settings = dict(os.environ), repr(dask.config.config)

    def dial():
        import dial

        return dial.VALUE

    def meddle():
        np.left_behind = os.environ["LEFT_BEHIND"] = "yes"
        os.chdir("/")
        return dial()

    def traces():
        return (
            hasattr(np, "left_behind") + ("LEFT_BEHIND" in os.environ) + (Path.cwd() == Path("/"))
        )

    worker = dask_worker()
    assert on_a_worker(meddle) == 1
    assert on_a_worker(traces) == 0
    library.write_text("VALUE = 22")
    assert on_a_worker(dial) == 22
    _assert_protected(worker.parent().parent())
    assert on_a_worker(lambda: distributed.get_worker().state.nthreads) == 1

    def with_its_own_fork_server():
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            return pool.apply(abs, [-3])

    assert on_a_worker(functools.cache(with_its_own_fork_server)) == 3
    client = os.getpid()

    def crash(x):
        if x[0] > 1.5 and os.getpid() != client:
            os.kill(os.getpid(), signal.SIGKILL)
        return x.mean()

    crashed = run(crash).replicates.status != 0
    first_draws = sk.run(toys.study(estimators={"e": lambda x: x[0]}), root=None, workers=0)
    assert crashed.any()
    assert crashed.equals(first_draws.replicates.estimate > 1.5)
    assert dask_worker() == worker
    assert (dict(os.environ), repr(dask.config.config)) == (environment, settings)
    with pytest.raises(ValueError, match="No clients found"):
        distributed.default_client()

    toys.write(tmp_path / "site-packages/installed.py", "")
    assert dask_worker() != worker
    wait_until(lambda: all_gone([worker]), 30)


def test_a_cluster_is_replaced_when_it_is_outdated_interrupted_or_killed(monkeypatch):
    monkeypatch.setenv("DIAL", "1")
    assert on_a_worker(lambda: "DIAL" in os.environ)
    monkeypatch.delenv("DIAL")
    assert not on_a_worker(lambda: "DIAL" in os.environ)

    worker, client = dask_worker(), os.getpid()
    with pytest.raises(KeyboardInterrupt):
        on_a_worker(lambda: os.kill(client, signal.SIGINT) or threading.Event().wait())
    wait_until(lambda: all_gone([worker]), 30)

    expected = run()
    manager = dask_worker().parent().parent()  # Workers are children of its fork server.
    family = manager.children(recursive=True)
    manager.kill()
    wait_until(lambda: all_gone(family), 30)
    assert_same(run(), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda patch, folder: patch.chdir(folder),
        lambda patch, folder: patch.syspath_prepend(folder),
        lambda patch, folder: patch.setenv("DIAL", "1"),
        lambda patch, folder: patch.setitem(dask.config.config, "temporary-directory", str(folder)),
    ],
)
def test_the_conditions_of_a_start_show_each_change(change, monkeypatch, tmp_path):
    before = current_conditions(Config(), 1)
    assert current_conditions(Config(), 1) == before
    assert current_conditions(Config(), 2) != before
    assert current_conditions(Config(local={"memory_limit": "1GB"}), 1) != before
    change(monkeypatch, tmp_path)
    assert current_conditions(Config(), 1) != before


def test_the_conditions_of_a_start_show_a_new_limit():
    process, before = psutil.Process(), current_conditions(Config(), 1)
    soft, hard = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (soft - 1, hard))
    try:
        assert current_conditions(Config(), 1) != before
    finally:
        process.rlimit(psutil.RLIMIT_NOFILE, (soft, hard))


def test_a_cluster_whose_folder_is_gone_is_not_used(tmp_path):
    with contextlib.ExitStack() as files:
        manager = Manager(time.time(), files, descriptor=-1)
        manager._folder = str(tmp_path)
        assert manager.begin_run() == (str(tmp_path), True)
        tmp_path.rmdir()
        assert manager.begin_run() == (None, False)


def test_workers_start_with_the_variables_of_dasks_settings(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    with dask.config.set({"distributed.nanny.pre-spawn-environ.PYTHONHASHSEED": 7}):
        assert on_a_worker(lambda: os.environ["PYTHONHASHSEED"]) == 7


def test_an_idle_cluster_ends():
    worker = dask_worker()
    for each in link.links:
        with contextlib.suppress(link.ManagerLostError):  # It is one that an earlier test ended.
            each.ask("__setattr__", "patience", 0.01)
    wait_until(lambda: all_gone([worker]), 30)


SCRIPT = """
    import os, sys, time, warnings
    import simkit as sk

    study = sk.Study("s", grid={}, dgp=lambda rng: {"x": rng.random()})
    sk.run(study, root=None, workers=1, progress=False)
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    if os.fork() == 0:  # It outlives its parent, and must not keep the cluster alive.
        os.closerange(1, 3)
        sys.stdin.read()
        os._exit(0)
    print("ran", flush=True)
    try:
        time.sleep(600)
    except KeyboardInterrupt:
        pass
"""


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_kept_cluster_ends_silently_with_its_process_and_leaves_no_file(tmp_path_factory, stop):
    script = toys.write(tmp_path_factory.mktemp("home") / "script.py", SCRIPT)
    temporary = tmp_path_factory.mktemp("t")
    with subprocess.Popen(
        [sys.executable, script],
        env=os.environ | {"TMPDIR": str(temporary)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout.readline() == "ran\n"
        children = psutil.Process(process.pid).children()
        (manager,) = (child for child in children if child.children())
        family = [manager, *manager.children(recursive=True)]
        process.send_signal(signal.Signals[stop])
        wait_until(lambda: all_gone(family), 30)
        assert process.stdout.read() == ""
    assert list(temporary.iterdir()) == []


def test_a_fork_that_starts_as_its_cluster_ends_prints_nothing(tmp_path, capfd):
    child = ForkedChild(str(tmp_path / "removed"), prepare=lambda: None)
    with child.stdin, child.stdout:
        assert child.wait() == 0
    assert capfd.readouterr().err == ""

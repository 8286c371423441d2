"""Runs finish, within their limits, and leave nothing behind."""

import dataclasses
import io
import logging
import multiprocessing.process
import os
import pathlib
import socket
import ssl
import time
import types
import urllib.error
import urllib.request
import warnings
from collections import Counter

import numpy as np
import psutil
import pytest
import toys
from distributed import Client
from toys import run

import simkit as sk
from simkit._engine.pools import cluster
from simkit._engine.pools.config import Config


@pytest.mark.processes
def test_dask_is_quiet_until_the_cluster_has_closed(tmp_path, monkeypatch):
    def close_and_log(client_or_cluster):
        close(client_or_cluster)
        logging.getLogger("distributed.batched").warning("late")

    close, log = cluster._close, io.StringIO()
    monkeypatch.setattr(cluster, "_close", close_and_log)
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [logging.StreamHandler(log)])
    run(toys.study(), tmp_path, workers=1)
    logging.getLogger("distributed.batched").warning("after")
    assert log.getvalue() == "after\n"


@pytest.mark.processes
def test_a_worker_that_is_slow_to_end_does_not_fail_the_run(tmp_path, monkeypatch):
    join = multiprocessing.process.BaseProcess.join

    def late(self, timeout=None):
        join(self, timeout)
        time.sleep(0.5)

    monkeypatch.setattr(multiprocessing.process.BaseProcess, "join", late)
    assert run(toys.study(), tmp_path, workers=1).summary.completed.sum() == 40


def test_an_unexpected_error_does_not_exit_as_a_refuted_claim(tmp_path, simkit, monkeypatch):
    toys.write(tmp_path / "s.py", "import toys\nstudy = toys.study()")
    for error in (TimeoutError(), SystemExit(1)):

        def fail(*_, error=error, **__):
            raise error

        monkeypatch.setattr("simkit._api.simulating.assemble", fail)
        done = simkit("run", "s.py", "--workers", 0)
        assert (done.exit_code, type(error).__name__ in done.stderr) == (3, True)


@pytest.mark.parametrize(
    "workers",
    [pytest.param(0, marks=pytest.mark.slow), pytest.param(2, marks=pytest.mark.processes)],
)
def test_each_worker_makes_each_slow_setup_once(tmp_path, workers):
    def design(p):
        with (tmp_path / "calls").open("a") as log:
            print(os.getpid(), p, file=log)
        time.sleep(0.05)
        return p

    def draw(rng, setup, sigma):
        time.sleep(0.0002)
        return setup + sigma * rng.normal()

    study = sk.Study(
        "s",
        grid={"sigma": [1, 2], "p": [1, 2, 3]},
        dgp=sk.DGP(draw, setup=design),
        replicates=sk.until(mcse={"estimate": 0.05}),
    )
    assert run(study, tmp_path, workers=workers).summary.completed.max() > 1000
    # The second time is in the fresh copy of the program that checks it.
    assert max(Counter((tmp_path / "calls").read_text().splitlines()).values()) == 2


def test_a_slow_setup_that_sets_a_variable_is_the_latest_whenever_it_is_used(tmp_path):
    model = types.SimpleNamespace(beta=None)

    def prepare(beta):
        time.sleep(0.05)
        model.beta = beta

    dgp = sk.DGP(lambda setup: model.beta, setup=prepare)
    study = sk.Study("s", grid={"beta": [1, 2]}, dgp=dgp, replicates=5)
    run(study, tmp_path)
    estimates = run(study, tmp_path, replicates=50).replicates.estimate
    assert (estimates == estimates.beta).all()


@pytest.mark.processes
def test_the_memory_limit_holds_after_the_first_kill(tmp_path, monkeypatch):
    def greedy(x):
        if x[0] > 1:
            held = np.ones(100_000_000)
            time.sleep(60)
            return held[0]
        return 0.5

    monkeypatch.chdir(tmp_path)
    toys.write(tmp_path / "dask_config.yaml", "simkit: {local: {workers: 1, memory_limit: 500MB}}")
    estimators = {"greedy": greedy, "first": lambda x: x[0]}
    results = sk.run(toys.study(grid={"n": [3]}, estimators=estimators, replicates=12))
    crashed = results.replicates.status.sel(estimator="greedy") == sk.Status.CRASH
    assert crashed.any()
    assert (crashed == (results.replicates.estimate.sel(estimator="first") > 1)).all()
    assert results.failures.message.tolist() == ["stopped at the memory limit of 500 MB"]


@pytest.mark.processes
def test_the_processes_that_components_start_end_with_the_run(tmp_path):
    toys.write(
        tmp_path / "s.py",
        """
        import joblib, psutil, simkit as sk
        def fit(x):
            total = sum(joblib.Parallel(2)(joblib.delayed(abs)(value) for value in x))
            with open("children", "a") as log:
                print(*(child.pid for child in psutil.Process().children()), file=log)
            return total
        study = sk.Study("s", grid={}, dgp=lambda rng: rng.random(3), estimators={"e": fit},
                         replicates=3)
        """,
    )
    process = toys.start("run", "s.py", "--workers", 1, "--no-report", cwd=tmp_path)
    said = process.communicate(timeout=120)[0]
    assert (process.returncode, "Warning" in said) == (0, False), said
    children = set(map(int, (tmp_path / "children").read_text().split()))
    assert len(children) >= 2
    toys.wait_until(
        lambda: toys.all_gone(p for p in psutil.process_iter() if p.pid in children), 30
    )


def test_a_message_that_is_not_utf8_is_counted_like_any_other(tmp_path):
    name = os.fsdecode(b"donn\xe9es.csv")

    def fit(x):
        if x[0] > 1:
            raise ValueError(f"cannot parse {name}")
        warnings.warn(f"odd {name}", stacklevel=1)
        return x[0]

    run(toys.study(estimators={"e": fit}), tmp_path)
    assert sorted(sk.load(tmp_path / "toy").failures.message) == [
        r"UserWarning: odd donn\udce9es.csv",
        r"ValueError: cannot parse donn\udce9es.csv",
    ]


def with_a_claim():
    claim = sk.claims.less_than("small", lambda s: s.estimate, 2)
    return dataclasses.replace(toys.study(), claims=[claim], replicates=200)


def test_a_table_that_is_moved_away_or_held_open_costs_no_verdict(tmp_path, monkeypatch):
    run(with_a_claim(), tmp_path)
    (tmp_path / "toy/summary.csv").unlink()
    assert sk.load(tmp_path / "toy").verdicts.verdict.tolist() == ["holds"]
    replace = pathlib.Path.replace

    def as_on_windows(self, target):
        if target.name == "summary.csv":
            raise PermissionError(13, "Access is denied", str(self), None, str(target))
        return replace(self, target)

    monkeypatch.setattr(pathlib.Path, "replace", as_on_windows)
    with pytest.raises(sk.RunError, match="summary.csv: Access is denied"):
        run(with_a_claim(), tmp_path, replicates=300)
    loaded = sk.load(tmp_path / "toy")
    assert (loaded.verdicts.verdict.tolist(), loaded.replicates.replicate.size) == (["holds"], 300)
    (tmp_path / "toy/summary.nc").unlink()
    assert "lacks summary.nc" in sk.load(tmp_path / "toy").notes[0]


@pytest.mark.processes
def test_the_local_cluster_admits_nobody_without_the_runs_certificate(tmp_path):
    with cluster.configured(Config()), cluster.local_client(Config(), 1, str(tmp_path)) as client:
        scheduler = client.cluster.scheduler
        (worker,) = client.scheduler_info()["workers"].values()
        (worker_address,) = client.scheduler_info()["workers"]
        for address in (scheduler.address, worker_address, worker["nanny"]):
            assert address.startswith("tls://127.0.0.1:")
            stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
            port = int(address.rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port), 30) as plain:
                try:
                    with stranger.wrap_socket(plain) as connection:
                        greeting = connection.recv(1)
                except (ssl.SSLError, ConnectionError):
                    greeting = b""
            assert greeting == b""  # dask greets whomever it admits.
        with pytest.raises(OSError, match="Timed out|closed"):
            Client(scheduler.address.replace("tls", "tcp"), timeout=1, set_as_default=False)
        for port in (scheduler.http_server.port, worker["services"]["dashboard"]):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{port}/health"
                )

import ctypes
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest
import toys
from toys import run

import simkit as sk
from simkit._engine.replicate import execute

Status = sk.Status
TIMEOUT = 1  # The calls that must meet it take microseconds, and those that must not never end.


def fragile(x):
    if x[0] > 0.5:
        raise ValueError("too big")
    if x[0] < -0.5:
        warnings.warn("did not converge", stacklevel=1)
    return x[0]


def first(x):
    return x[0]


def firsts(results):
    return results.replicates.estimate.sel(estimator="first", drop=True)


def status(results, label):
    return results.replicates.status.sel(estimator=label, drop=True)


def test_errors_and_warnings_mark_one_estimator_on_one_replicate(tmp_path):
    study = toys.study(estimators={"fragile": fragile, "first": first}, replicates=200)
    results = run(study, tmp_path)
    x = firsts(results)
    expected = np.select([x > 0.5, x < -0.5], [Status.ERROR, Status.WARNED], Status.OK)
    assert (status(results, "fragile") == expected).all()
    assert (status(results, "first") == Status.OK).all()
    failures = results.failures.set_index("kind")
    assert failures["count"].to_dict() == {"error": (x > 0.5).sum(), "warning": (x < -0.5).sum()}
    error = failures.loc["error"]
    assert 'raise ValueError("too big")' in error.traceback
    assert "_engine" not in error.traceback
    with pytest.raises(ValueError, match="too big"):
        sk.replay(study, error.replicate, **error.cell)


def test_a_failure_of_the_dgp_or_its_truth_marks_every_estimator(tmp_path):
    def draw(rng, n):
        x = rng.normal()
        if x >= 1:
            sys.exit("no data")
        return np.full(n, x)

    def truth(data):
        if data[0] <= -1:
            raise ValueError("no truth")
        return 1

    dgp = sk.DGP(draw, truth=truth)
    results = run(toys.study(dgp=dgp, estimators={"first": first, "mean": toys.mean}), tmp_path)
    assert (status(results, "first") == status(results, "mean")).all()
    assert (abs(firsts(results)) < 1).sum() == (status(results, "first") == Status.OK).sum() < 40
    assert {message.split(":")[0] for message in results.failures.message} == {
        "in dgp 'draw'",
        "in the truth of dgp 'draw'",
    }


def test_a_batched_failure_marks_its_block(tmp_path):
    @sk.batched
    def block(x):
        if x[0, 0] >= 0:
            raise ValueError("the block starts with a positive value")
        return x[:, 0]

    results = run(
        toys.study(estimators={"block": block, "first": first}, replicates=1500), tmp_path
    )
    leader = firsts(results).values[:, ::256].repeat(256, axis=1)[:, :1500]
    assert ((status(results, "block") == Status.ERROR) == (leader > 0)).all()


def test_an_estimator_that_never_succeeds_stops_early_with_its_traceback(tmp_path, capsys):
    estimators = {"broken": lambda x: x.maen(), "small": lambda x: x[4], "first": first}
    summary = run(toys.study(estimators=estimators, replicates=5000), tmp_path).summary
    assert summary.failed.values.tolist() == [[50, 5000, 0], [50, 0, 0]]
    assert summary.completed.values.tolist() == [[0, 0, 5000], [0, 5000, 5000]]
    assert "x.maen()" in capsys.readouterr().err


@pytest.mark.processes
def test_a_timeout_stops_c_code_and_a_retry_runs_only_those(tmp_path):
    flag = toys.write(tmp_path / "hang", "")

    @sk.sweeps("k")
    def hangs(x, k):
        if x[0] > 1 and 2 in k and flag.exists():
            toys.hang()
        return x[0] + 0 * k

    grid, estimators = {"n": [3], "k": [1, 2]}, {"hangs": hangs, "first": first}
    study = toys.study(grid=grid, estimators=estimators, timeout=TIMEOUT, replicates=12)
    results = run(study, tmp_path)
    expected = (firsts(results) > 1) & (results.replicates.k == 2)
    assert expected.any()
    assert (status(results, "hangs") == np.where(expected, Status.TIMEOUT, Status.OK)).all()
    flag.unlink()
    assert run(study, tmp_path).summary.failed.sum() == expected.sum()
    retried = run(study, tmp_path, retry=True)
    assert (retried.replicates.estimate == firsts(results)).all()
    assert retried.failures.empty


@pytest.mark.processes
def test_imports_and_compilation_are_not_timed(tmp_path, monkeypatch):
    import numba

    # As an installed library, so that fingerprinting does not import it beforehand.
    source = f"import time\ntime.sleep({1.5 * TIMEOUT})\nVALUE = 1.5"
    library = toys.write(tmp_path / "site-packages/slow_to_import.py", source)
    monkeypatch.syspath_prepend(library.parent)

    @numba.njit
    def compiled(x):
        return np.sort(x)[0]

    def imports(x):
        import slow_to_import

        return slow_to_import.VALUE

    study = toys.study(estimators={"compiled": compiled, "imports": imports}, timeout=TIMEOUT)
    assert run(study, tmp_path).failures.empty


@pytest.mark.processes
def test_a_crash_is_traced_to_its_replicate_and_a_stray_kill_blames_nothing(tmp_path):
    def crashes(x):
        if x[0] > 1.5 and toys.WINDOWS:
            os.abort()  # There, ctypes turns a bad address into an exception.
        return ctypes.string_at(0) if x[0] > 1.5 else x[0]

    def killed_once(x):
        if x[0] < -1 and not Path(tmp_path / "killed").exists():
            Path(tmp_path / "killed").touch()
            psutil.Process().kill()
        time.sleep(0.001)
        return x[0]

    estimators = {"crashes": crashes, "first": first, "killed": killed_once}
    results = run(toys.study(estimators=estimators), tmp_path, workers=2)
    expected = firsts(results) > 1.5
    assert (status(results, "crashes") == expected * Status.CRASH).all()
    assert (tmp_path / "killed").exists()
    assert results.summary.failed.sum() == expected.sum() > 0
    cause = "aborted" if toys.WINDOWS else "SIGSEGV"
    assert results.failures.message.tolist() == [f"the process crashed ({cause})"]


@pytest.mark.processes
def test_a_traceback_from_a_worker_shows_the_users_line(tmp_path):
    results = run(toys.study(estimators={"fragile": fragile}, timeout=60), tmp_path)
    assert 'raise ValueError("too big")' in "".join(results.failures.traceback)


def test_a_setup_that_raises_stops_the_run_at_the_users_line(tmp_path):
    dgp = sk.DGP(lambda setup: setup, setup=lambda n: 1 / (n - 5))
    with pytest.raises(sk.StudyError, match=r"(?s)setup of dgp.* raised at n=5.*1 / \(n - 5\)"):
        run(toys.study(dgp=dgp, estimators=None), tmp_path)


@pytest.mark.processes
def test_a_timeout_stops_the_processes_that_a_call_started(tmp_path):
    def forks(x):
        sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
        if child := subprocess.Popen(sleep).pid if toys.WINDOWS else os.fork():
            (tmp_path / "child").write_text(str(child))
        time.sleep(600)

    study = toys.study(grid={"n": [3]}, estimators={"e": forks}, timeout=TIMEOUT, replicates=1)
    assert run(study, tmp_path).summary.failed == 1
    child = int((tmp_path / "child").read_text())
    toys.wait_until(lambda: toys.all_gone(p for p in psutil.process_iter() if p.pid == child), 30)


def test_giving_up_on_one_estimator_does_not_stop_until(tmp_path):
    estimators = {"broken": lambda x: 1 / 0, "first": first}
    study = toys.study(estimators=estimators, replicates=sk.until(mcse={"estimate": 0.04}))
    assert (run(study, tmp_path).summary.estimate_mcse.sel(estimator="first") <= 0.04).all()


def test_an_interrupt_that_a_component_swallows_stops_the_run_and_is_not_stored(tmp_path):
    flag = toys.write(tmp_path / "interrupt", "")

    def stubborn(x):
        try:
            if x[0] > 1 and flag.exists():
                flag.unlink()
                signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return 0
        return 1.5

    study = toys.study(estimators={"e": stubborn})
    with pytest.raises(KeyboardInterrupt):
        run(study, tmp_path)
    assert (run(study, tmp_path).summary.estimate == 1.5).all()


@pytest.mark.slow
def test_a_slow_estimator_beside_a_batched_one_is_saved_as_it_goes(tmp_path):
    def slow(x):
        time.sleep(0.05)
        if len(list(tmp_path.glob("call *"))) > 50:
            raise KeyboardInterrupt
        (tmp_path / f"call {x[0]}").touch()
        return 2

    estimators = {"slow": slow, "block": sk.batched(lambda x: x[:, 0])}
    with pytest.raises(KeyboardInterrupt):
        run(toys.study(grid={"n": [3]}, estimators=estimators, replicates=1000), tmp_path)
    assert sk.load(tmp_path / "toy").summary.completed.sel(estimator="slow") > 20


@pytest.mark.parametrize("chunk", [1, 1024])
def test_a_scored_truth_that_fails_counts_once_whatever_the_chunks(chunk, tmp_path, monkeypatch):
    def small(data):
        if data[0] > 1:
            raise ValueError("large")
        return 0.0

    monkeypatch.setattr(execute, "_CHUNK_REPLICATES", chunk)
    study = toys.study(
        dgp=sk.DGP(toys.normal, truth=small),
        estimators={"first": first, "fails too": small},
        score=lambda estimate, truth: {"error": estimate - truth},
        replicates=100,
    )
    results = run(study, tmp_path)
    failed = results.summary.failed.sel(estimator="first").sum().item()
    assert failed > 0
    assert sorted(results.failures[["estimator", "message", "count"]].values.tolist()) == [
        ["fails too", "ValueError: large", failed],
        ["first", "in the truth of dgp 'normal': ValueError: large", failed],
    ]

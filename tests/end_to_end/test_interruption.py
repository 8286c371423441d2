"""Real processes, stopped with real signals."""

import contextlib
import os
import random
import runpy
import signal
import time

import psutil
import pytest
import toys
from toys import all_gone, assert_same, run, wait_until

import simkit as sk

KILLS = int(os.environ.get("SIMKIT_KILLS", 4))

STUDY = """
    import ctypes, os, time
    import simkit as sk

    def slow(x):
        if os.getenv("SLOW"):
            time.sleep(0.002)
            if os.path.exists("hang"):
                open(f"hanging {os.getpid()}", "w").close()
                if os.name == "nt":
                    ctypes.PyDLL("kernel32").Sleep(600_000)
                ctypes.PyDLL(None).sleep(600)
        return x.mean()

    study = sk.Study(
        "s", grid={"n": [3, 4]}, dgp=lambda rng, n: rng.normal(size=n),
        estimators={"slow": slow, "first": lambda x: x[0]}, replicates=REPLICATES,
    )
"""


@pytest.fixture
def launch(tmp_path):
    """Start the command on the study. If a test fails, its run must not be left hanging."""
    started = []

    def start(workers, replicates):
        file = toys.write(tmp_path / "s.py", STUDY.replace("REPLICATES", str(replicates)))
        arguments = "run", file, "--workers", workers, "--no-report"
        started.append(toys.start(*arguments, cwd=tmp_path, env=os.environ | {"SLOW": "1"}))
        return started[-1], runpy.run_path(str(file), run_name="__main__")["study"]

    yield start
    for process in started:
        process.kill()


def completed(folder):
    try:
        return int(sk.load(folder / "outputs/s").summary.completed.sum())
    except FileNotFoundError:
        return 0


@pytest.mark.parametrize("attempt", range(KILLS))
@pytest.mark.processes
def test_a_killed_run_resumes_to_the_uninterrupted_result(tmp_path, launch, attempt):
    process, study = launch(workers=2 if attempt % 2 else 0, replicates=800)
    wait_until((tmp_path / "outputs/s/journal.sqlite").exists)
    time.sleep(random.Random(attempt).uniform(0, 4))
    with contextlib.suppress(psutil.NoSuchProcess):
        family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    wait_until(lambda: all_gone(family), 30)
    assert_same(run(study, tmp_path / "outputs"), run(study, tmp_path / "fresh"))


CTRL_C = pytest.param("Ctrl-C", marks=toys.not_on_windows("Ctrl-C needs a console there."))


@pytest.mark.parametrize("stop", [CTRL_C, "kill"])
@pytest.mark.processes
def test_stopping_keeps_what_is_done_and_leaves_no_process(tmp_path, launch, simkit, stop):
    process, _ = launch(workers=2, replicates=100_000)
    wait_until(lambda: completed(tmp_path) > 100)
    done = completed(tmp_path)
    assert "s: running" in simkit("status").output
    family = psutil.Process(process.pid).children(recursive=True)
    if not toys.WINDOWS:  # Listing connections hangs Wine.
        sockets = [c for p in (psutil.Process(process.pid), *family) for c in p.net_connections()]
        assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    (tmp_path / "hang").touch()
    wait_until(lambda: list(tmp_path.glob("hanging *")))
    # A terminal sends Ctrl-C to the whole group; a kill reaches the client alone.
    if stop == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    said = process.communicate(timeout=30)[0]
    wait_until(lambda: all_gone(family), 30)
    if stop == "Ctrl-C":
        assert (process.returncode, "Traceback" in said) == (130, False), said
    partial = sk.load(tmp_path / "outputs/s")
    assert done <= partial.summary.completed.sum() == partial.replicates.estimate.count() < 400_000
    assert "has not finished" in partial.notes[0]
    assert "s: stopped" in simkit("status", "s").output


def test_until_stops_at_the_same_counts_after_an_interruption(tmp_path):
    def interrupted_once(x):
        if x[0] > 3.2 and not (tmp_path / "done").exists():
            (tmp_path / "done").touch()
            raise KeyboardInterrupt
        return x.mean()

    rule = sk.until(mcse={"estimate": 0.01})
    study = toys.study(grid={"n": [3, 50]}, estimators={"e": interrupted_once}, replicates=rule)
    with pytest.raises(KeyboardInterrupt):
        run(study, tmp_path / "outputs")
    assert sk.load(tmp_path / "outputs/toy").summary.completed.sum() > 0
    resumed = run(study, tmp_path / "outputs")
    assert_same(resumed, run(study, tmp_path / "fresh"))
    hard, easy = resumed.summary.completed.values.ravel()
    assert hard > 4 * easy

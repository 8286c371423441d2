import enum
import json
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress

import pandas as pd
import psutil
import pytest
import toys
import xarray as xr
from distributed import Client, LocalCluster
from toys import assert_same, run, wait_until

import simkit as sk
from simkit._engine.plan.work import Task
from simkit._engine.pools import dispatch, program_store
from simkit._engine.pools.cluster_pool import ClusterPool
from simkit._engine.pools.dask_carrier import DaskCarrier
from simkit._engine.shipping import packing

pytestmark = pytest.mark.processes

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "processes": False,
    "protocol": "tcp",
}

STUDY = """
    import os, time
    import simkit as sk
    import sibling

    def slow(x):
        from late import twice
        if os.getenv("WORKER"):
            open(os.getenv("WORKER"), "w").close()
            time.sleep(0.002 if os.path.exists("hurry") else 0.2)
        return twice(sibling.centre(x))

    study = sk.Study("s", grid={"n": [3, 4]}, dgp=sibling.Draw(2.0), estimators={"e": slow},
                     replicates=500)
"""
SIBLING = """
    import dataclasses

    def centre(x):
        return x.mean()

    @dataclasses.dataclass
    class Draw:
        scale: float
        def __call__(self, rng, n):
            return rng.normal(scale=self.scale, size=n)
"""


def kill(process):
    for member in [*psutil.Process(process.pid).children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):  # It may have ended with its parent.
            member.kill()
    process.wait()


def test_a_separate_cluster_runs_a_study_while_workers_leave_and_join(tmp_path, simkit):
    home, away = tmp_path / "home", tmp_path / "away"
    away.mkdir()
    for name, source in {"s": STUDY, "sibling": SIBLING, "late": "twice = lambda x: 2 * x"}.items():
        toys.write(home / f"{name}.py", source)
    with ExitStack() as stack:

        def dask(*arguments, name=""):
            options = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
            command = [sys.executable, "-m", "dask", *arguments, *options.split()]
            command += ["--scheduler-file", "scheduler.json"]
            env = os.environ | {"WORKER": name}
            process = subprocess.Popen(command, cwd=away, env=env, stderr=subprocess.DEVNULL)
            stack.callback(lambda: process.poll() is None and kill(process))
            return process

        dask("scheduler", "--port", "0")
        leaving = dask("worker", "--nthreads", "1", name="first")
        dask("worker", "--nthreads", "2", name="second")
        file = away / "scheduler.json"
        address = json.loads(wait_until(lambda: file.exists() and file.read_text()))["address"]
        client = toys.start("run", "s.py", "--scheduler", address, "--no-report", cwd=home)
        stack.callback(client.kill)
        wait_until(lambda: (away / "first").exists() and (away / "second").exists())
        kill(leaving)
        dask("worker", "--nthreads", "1", "--no-nanny", name="third")
        wait_until((away / "third").exists)
        (away / "hurry").touch()
        said = client.communicate(timeout=120)[0]
        assert client.returncode == 0, said
    assert simkit("run", home / "s.py", "--workers", 0, "--no-report").exit_code == 0
    assert_same(sk.load(home / "outputs/s"), sk.load("outputs/s"))
    assert sk.load(home / "outputs/s").failures.empty


def test_a_script_needs_no_test_for_main_and_its_files_open_in_plain_xarray(tmp_path):
    script = toys.write(
        tmp_path / "coverage.py",
        """
        import simkit as sk
        print("once")
        study = sk.Study("s", grid={"n": [3, 5]}, dgp=lambda rng, n: rng.normal(size=n),
                         estimators={"mean": lambda x: x.mean()}, replicates=20)
        sk.run(study)
        """,
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "once\n"), done.stderr
    assert done.stderr == "s: computing 40 results in 2 cells\n"
    with xr.open_dataset(tmp_path / "outputs/s/replicates.nc") as stored:
        assert stored.estimate.equals(run(toys.study(), tmp_path).replicates.estimate)


def test_a_cluster_with_no_workers_says_so_and_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "_SECONDS_BEFORE_WARNING", 0.1)
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        said = []

        def warn(_progress, text):
            said.append(text)
            cluster.scale(1)

        monkeypatch.setattr("simkit._engine.progress.Progress.warn", warn)
        assert run(toys.study(), tmp_path, client=client, progress=False).failures.empty
    assert said == ["The cluster has no workers that can take work. Waiting for some."]


def test_a_worker_with_other_libraries_is_refused(tmp_path, monkeypatch):
    real = packing.library_version
    monkeypatch.setattr(packing, "library_version", lambda n: "0.1" if n == "scipy" else real(n))
    with (
        LocalCluster(n_workers=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
        pytest.raises(sk.RunError, match=r"is refused.*scipy 0.1 \(here"),
    ):
        run(toys.study(), tmp_path, client=client)


def test_a_large_program_is_in_no_task_and_reaches_every_worker(tmp_path, monkeypatch):
    sizes = []
    submit = Client.submit

    def measure_and_submit(client, call, **options):
        sizes.append(len(pickle.dumps(call)))
        return submit(client, call, **options)

    monkeypatch.setattr(Client, "submit", measure_and_submit)
    table = list(range(100_000))
    study = toys.study(estimators={"e": lambda x: table[-1]})
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        assert (run(study, tmp_path, client=client).summary.estimate == 99_999).all()
    assert max(sizes) < len(table) / 10


def test_the_scheduler_keeps_a_program_until_its_run_ends_or_its_client_leaves():
    first, second = (
        packing.PickledProgram(name, {}, [], True, None, name.encode() * 200_000) for name in "ab"
    )
    with LocalCluster(n_workers=1, **LOOPBACK) as cluster, Client(cluster) as client:
        (worker,) = cluster.workers.values()
        pool = ClusterPool(DaskCarrier(client, first, timeout=None))
        with Client(cluster) as other:
            uploaded = program_store.upload(other, second)
            assert program_store.with_payload(worker, uploaded) == second
        wait_until(lambda: other.id not in cluster.scheduler.clients)
        with pytest.raises(program_store.FetchingError):
            program_store.with_payload(worker, uploaded)
        assert program_store.with_payload(worker, first._replace(payload=None)) == first
        pool.close()
        pool.submit(Task((), 1.0, {}))
        _, outcome = wait_until(lambda: pool.finished(wait=1))
        assert "could not fetch the study" in outcome.death.incident.message


def test_names_may_be_members_of_a_string_enum_that_workers_cannot_import():
    class Name(enum.StrEnum):
        CENTRE = "centre"
        NORMAL = "normal"
        FIRST = "first"
        NOISE = "noise"
        VALUE = "value"
        TABLE = "table"

    def estimator(x):
        table = pd.DataFrame(x.reshape(2, 2), index=[Name.FIRST, Name.NOISE], columns=["a", "b"])
        return {Name.VALUE: x[0], Name.TABLE: table.to_xarray().to_dataarray()}

    def score(value, table, dgp, estimator):
        are_members = dgp is Name.NORMAL and estimator is Name.FIRST
        return {Name.VALUE: value, Name.TABLE: table, "are_members": are_members}

    normal = sk.DGP(
        lambda rng, centre: rng.normal(centre, size=4), known={Name.NOISE: lambda data: data[1]}
    )
    study = sk.Study(
        "named",
        grid={Name.CENTRE: [0, 1]},
        dgp={Name.NORMAL: normal},
        estimators={Name.FIRST: estimator},
        score=score,
        replicates=20,
    )
    on_a_worker = sk.run(study, root=None, workers=1, progress=False)
    assert (on_a_worker.replicates.are_members == 1).all()
    assert_same(on_a_worker, sk.run(study, root=None, workers=0, progress=False))

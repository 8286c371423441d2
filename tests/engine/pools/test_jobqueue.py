"""Jobs go to shell scripts named sbatch and scancel, which log their calls and start nothing."""

import gc
import os
import sys

import pytest
import toys

import simkit as sk
from simkit._engine.pools.cluster import configured
from simkit._engine.pools.config import read_config
from simkit._engine.pools.jobqueue import Jobs, jobqueue_client

pytestmark = pytest.mark.processes

PROFILE = """
    simkit:
      clusters:
        c: {kind: slurm, jobs: 2, cores: %d, memory: 1GB, scheduler_options: {host: 127.0.0.1}}
"""
# A job's id is the process id of its sbatch.
SBATCH = 'cp "$1" "script-$$"; echo $$ >> submitted; echo "Submitted batch job $$"'


def write_command(folder, name, body):
    toys.write(folder / "bin" / name, f"#!/bin/sh\n{body}\n").chmod(0o755)


def logged(folder, name):
    file = folder / name
    return file.read_text().split() if file.exists() else []


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    write_command(tmp_path, "sbatch", SBATCH)
    write_command(tmp_path, "scancel", 'echo "$1" >> cancelled')
    return tmp_path


def config_with(folder, cores):
    return read_config(toys.write(folder / "c.yaml", PROFILE % cores))


def test_jobs_are_submitted_at_once_and_cancelled_at_the_end(folder):
    config = config_with(folder, cores=3)
    with configured(config), jobqueue_client(config, "c") as client:
        submitted = logged(folder, "submitted")
        assert len(submitted) == 2
        assert logged(folder, "cancelled") == []
        script = (folder / f"script-{submitted[0]}").read_text()
        (keys,) = folder.glob(".simkit-*")
        assert keys.stat().st_mode & 0o077 == 0
        for part in (client.scheduler.address, "tls://127.0.0.1", "--nworkers 3", str(keys)):
            assert part in script
    assert set(logged(folder, "cancelled")) == set(submitted)
    assert not keys.exists()


def test_a_refusal_by_the_batch_system_stops_the_run_with_its_message(folder):
    write_command(folder, "sbatch", "echo 'invalid partition' >&2; exit 1")
    config = config_with(folder, cores=1)
    with (
        pytest.raises(sk.RunError, match="(?s)'c' did not start.*invalid partition"),
        configured(config),
        jobqueue_client(config, "c"),
    ):
        pass
    assert not list(folder.glob(".simkit-*"))


def test_a_cluster_that_is_collected_after_the_run_prints_no_traceback(folder, monkeypatch):
    ignored = []
    monkeypatch.setattr(sys, "unraisablehook", lambda error: ignored.append(error.exc_type))
    config = config_with(folder, cores=1)
    with configured(config), jobqueue_client(config, "c"):
        pass
    gc.collect()
    assert FileNotFoundError not in ignored


@pytest.mark.parametrize(("cores", "suffix"), [(1, ""), (2, "-1")])
def test_a_job_is_replaced_once_its_workers_have_come_and_stayed_away(
    folder, monkeypatch, cores, suffix
):
    monkeypatch.setattr("simkit._engine.pools.jobqueue._CHECK_SECONDS", 3600)
    config = config_with(folder, cores)
    with configured(config), jobqueue_client(config, "c") as client:
        cluster = client.cluster
        jobs = Jobs(cluster, 2)
        started, _still_queued = cluster.worker_spec
        job_id = cluster.workers[started].job_id
        connected = cluster.scheduler_info["workers"]
        connected["an address"] = {"name": started + suffix}
        jobs.replace_ended(now=0)
        jobs.replace_ended(now=1000)
        connected.clear()
        jobs.replace_ended(now=1029)
        assert logged(folder, "cancelled") == []
        for now in (1031, 9000):  # The new job has not started by the second time.
            jobs.replace_ended(now)
            assert logged(folder, "cancelled") == [job_id]
            assert len(logged(folder, "submitted")) == 3

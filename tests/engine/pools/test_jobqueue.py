"""Jobs go to shell scripts named sbatch and scancel, which log their calls."""

import os
from contextlib import suppress

import psutil
import pytest
import toys

import simkit as sk
from simkit._engine.pools.cluster import configured
from simkit._engine.pools.config import read_config
from simkit._engine.pools.dask_carrier import DaskCarrier
from simkit._engine.pools.jobqueue import jobqueue_client
from simkit._engine.shipping.packing import PickledProgram

pytestmark = [
    pytest.mark.processes,
    toys.not_on_windows("The batch systems, and their stand-ins here, need a POSIX shell."),
]

PROFILE = """
    simkit:
      clusters:
        c: {memory: 1GB, interface: lo, %s}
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
    folder = tmp_path / "Ann's study; $HOME"
    write_command(folder, "sbatch", SBATCH)
    write_command(folder, "scancel", 'echo "$1" >> cancelled')
    write_command(folder, "squeue", "exit 1")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    monkeypatch.setattr("simkit._engine.pools.jobqueue._CHECK_SECONDS", 0.02)
    monkeypatch.setattr("simkit._engine.pools.batch.keeping._DELAYS", (0.0,))
    return folder


def write_profile(folder, entries):
    return toys.write(folder / "dask_config.yaml", PROFILE % entries)


def test_jobs_are_submitted_at_once_and_cancelled_at_the_end(folder):
    config = read_config(write_profile(folder, "kind: slurm, jobs: 2, cores: 3"))
    with configured(config), jobqueue_client(config, "c") as client:
        toys.wait_until(lambda: len(logged(folder, "submitted")) == 2)
        assert logged(folder, "cancelled") == []
        script = (folder / f"script-{logged(folder, 'submitted')[0]}").read_text()
        (keys,) = folder.glob(".simkit-*")
        assert keys.stat().st_mode & 0o077 == 0
        for part in (client.scheduler.address, "tls://127.0.0.1", "--nworkers 3", keys.name):
            assert part in script
    assert sorted(logged(folder, "cancelled")) == sorted(logged(folder, "submitted"))
    assert not keys.exists()


@pytest.mark.parametrize(("kind", "command"), [("slurm", "sbatch"), ("lsf", "bsub")])
def test_refusals_at_the_start_stop_the_run_with_their_message(folder, kind, command):
    write_command(folder, command, "echo 'no such queue' >&2; exit 1")
    write_profile(folder, f"kind: {kind}, cores: 1")
    with pytest.raises(sk.RunError, match=r"'c' did not start.*in a row: no such queue$"):
        sk.run(toys.study(), cluster="c")
    assert not list(folder.glob(".simkit-*"))


def test_jobs_that_always_die_end_even_a_wait_for_the_workers_files(folder):
    write_command(folder, "sbatch", f'sh "$1" >/dev/null 2>&1; {SBATCH}')
    config = read_config(write_profile(folder, "kind: slurm, cores: 1, python: /no/python"))
    program = PickledProgram("id", {}, [], is_whole=True, environment=None, payload=b"")
    with (
        configured(config),
        jobqueue_client(config, "c") as client,
        pytest.raises(sk.RunError, match=r"(?s)'c' cannot go on.*/no/python.*exit status 127"),
    ):
        DaskCarrier(client, program, timeout=None).states_on_workers([])
    assert len(logged(folder, "submitted")) == 3


@pytest.mark.slow
def test_a_run_outlasts_a_death_and_a_refusal_and_its_workers_can_start_processes(folder, capsys):
    def in_a_daemon(x):
        import multiprocessing

        return float(multiprocessing.current_process().daemon)

    write_command(
        folder,
        "sbatch",
        f"""echo x >> calls
        case $(( $(wc -l < calls) )) in
          1) BROKEN=1 sh "$1" >/dev/null 2>&1;;
          2) echo "Socket timed out" >&2; exit 1;;
          *) cp "$1" job; sh job >/dev/null 2>&1 </dev/null & echo $! > started
        esac; {SBATCH}""",
    )
    prologue = """'[ -z "$BROKEN" ] || exit 7'"""
    write_profile(folder, f"kind: slurm, cores: 1, job_script_prologue: [{prologue}]")
    try:
        results = sk.run(toys.study(estimators={"daemon": in_a_daemon}), cluster="c")
    finally:  # This scancel ends nothing.
        for job in logged(folder, "started"):
            with suppress(psutil.NoSuchProcess):
                for process in psutil.Process(int(job)).children(recursive=True):
                    process.kill()
    assert (results.replicates.estimate == 0).all()
    said = capsys.readouterr().err
    assert "ended before a worker connected" in said
    assert "exit status 7" in said
    assert "will be submitted again: Socket timed out" in said
    assert len(logged(folder, "submitted")) == 2

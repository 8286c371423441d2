"""Each command is a script that prints a table laid out as that batch system's is."""

import os

import pytest
import toys

from simkit._engine.pools.batch.listing import listed_jobs

pytestmark = [
    pytest.mark.processes,
    toys.not_on_windows("The batch systems, and their stand-ins here, need a POSIX shell."),
]

PBS = """
Job ID    Username Queue Jobname SessID NDS TSK Memory Time  S Time
--------- -------- ----- ------- ------ --- --- ------ ----- - -----
11.server ann      workq dask        --   1   8   15gb 12:00 Q    --
12.server ann      workq dask      4321   1   8   15gb 12:00 C 00:01
"""
SGE = """
job-ID  prior   name user state submit/start at     queue slots
---------------------------------------------------------------
     11 0.00000 dask ann  qw    01/04/2027 10:00:00       8
     12 0.55500 dask ann  Eqw   01/04/2027 10:00:00       8
"""
LSF = """
JOBID USER STAT QUEUE  FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME
11    ann  PEND normal login               dask     Jan  4 10:00
12    ann  EXIT normal login     node1     dask     Jan  4 10:00
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return lambda name, body: toys.write(tmp_path / name, f"#!/bin/sh\n{body}\n").chmod(0o755)


@pytest.mark.parametrize(
    ("kind", "name", "table"),
    [
        ("slurm", "squeue", "11   PENDING\n12   NODE_FAIL"),
        ("pbs", "qstat", PBS),
        ("sge", "qstat", SGE),
        ("lsf", "bjobs", LSF),
        ("htcondor", "condor_q", "11.0 1\n12.0 5"),
    ],
    ids=lambda value: value.split()[0],
)
def test_a_waiting_job_is_told_from_one_that_will_not_run(command, kind, name, table):
    command(name, f"echo '{table}'")
    assert listed_jobs(kind) == {"11": True, "12": False}


def test_a_command_that_fails_is_not_an_empty_list(command):
    command("squeue", "exit 1")
    assert listed_jobs("slurm") is None

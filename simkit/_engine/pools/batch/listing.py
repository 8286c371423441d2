"""Asks a batch system for the user's jobs, which dask-jobqueue never does."""

from __future__ import annotations

import getpass
import re
import subprocess
from typing import NamedTuple

_TIMEOUT_SECONDS = 30


class _Table(NamedTuple):
    """A command that prints a line for each job, beginning with its id."""

    command: str
    state_column: int = 0
    final_states: str = ""
    """Those of a job that is still listed, but will not run."""


_TABLES = {
    "slurm": _Table(
        "squeue --noheader --all --user={user} --states=all --Format=JobID:32,State:32",
        1,
        "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT",
    ),
    "pbs": _Table("qstat -u {user}", -2, "C F"),
    "sge": _Table("qstat -u {user}", 4, "Eqw"),
    "lsf": _Table("bjobs -a", 2, "DONE EXIT"),
    # Removed, completed and held. HTCondor holds a job that it cannot start.
    "htcondor": _Table("condor_q {user} -af:j JobStatus", 1, "3 4 5"),
    "oar": _Table("oarstat -u {user}"),
    "moab": _Table("showq -u {user}"),
}


def job_number(job_id: str) -> str | None:
    """Return the number with which an id such as 123.server begins."""
    match = re.match(r"\d+", job_id)
    return match.group() if match else None


def listed_jobs(kind: str) -> dict[str, bool] | None:
    """Return whether each listed job may yet run, by its number, or None if there is no answer."""
    table = _TABLES[kind]
    try:
        command = [word.format(user=getpass.getuser()) for word in table.command.split()]
        output = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_TIMEOUT_SECONDS,
        ).stdout
    except (OSError, KeyError, subprocess.SubprocessError):  # KeyError: the user has no name.
        return None
    jobs = {}
    for words in map(str.split, output.decode(errors="replace").splitlines()):
        if len(words) > abs(table.state_column) and (number := job_number(words[0])):
            jobs[number] = words[table.state_column] not in table.final_states.split()
    return jobs

"""Submits, lists and cancels the jobs of one cluster."""

from __future__ import annotations

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simkit._engine.pools.batch.listing import listed_jobs
from simkit._engine.pools.batch.logs import JobLog
from simkit._engine.pools.batch.scripts import JobScripts

_COMMAND_SECONDS = 120


class RefusedError(Exception):
    """The batch system did not accept a job."""


@dataclass
class Job:
    """A job that the batch system has accepted."""

    id: str
    """The batch system's."""
    name: str
    """Its workers have this name, followed by a number if there are several."""
    log: JobLog
    handle: Any
    """dask-jobqueue's object."""
    was_listed: bool = False
    last_connected: float | None = None


class BatchSystem:
    """Runs the batch system's commands itself, one job at a time.

    A dask-jobqueue cluster that is asked to scale hides a refusal in a log, and from then on
    counts the refused job as one that is waiting.
    """

    def __init__(self, kind: str, cluster: Any, scripts: JobScripts, folder: Path) -> None:
        self.folder = folder
        self._kind = kind
        self._cluster = cluster
        self._scripts = scripts
        self._numbers = itertools.count()

    def submit(self) -> Job:
        """Submit one job, or raise `RefusedError`."""
        # No name is used twice, since a job may run although its submission seemed to fail.
        number = next(self._numbers)
        name = f"{self._cluster.name}-{number}"
        log = JobLog(self.folder / f"job-{number}.log")
        try:
            handle = self._scripts.job(self._cluster, name, log)
            asyncio.run(asyncio.wait_for(handle.start(), _COMMAND_SECONDS))
        except TimeoutError:
            raise RefusedError(f"it gave no answer in {_COMMAND_SECONDS} seconds") from None
        except (OSError, RuntimeError, ValueError) as error:
            raise RefusedError(_reason_in(str(error))) from error
        return Job(handle.job_id, name, log, handle)

    def cancel(self, job: Job) -> None:
        """Cancel a job, which may have ended. If that fails, it ends with the scheduler."""
        with suppress(OSError, ValueError):
            asyncio.run(asyncio.wait_for(job.handle.close(), _COMMAND_SECONDS))
        job.log.remove()

    def listed(self) -> dict[str, bool] | None:
        """Return whether each listed job may yet run, or None if there is no answer."""
        return listed_jobs(self._kind)

    def connected(self) -> set[str]:
        """Return names, among which are those of the jobs that have a worker connected."""
        workers = list(self._cluster.scheduler_info["workers"].values())
        names = {str(worker["name"]) for worker in workers}
        return names | {name.rpartition("-")[0] for name in names}


def _reason_in(message: str) -> str:
    """Return what a command printed, from dask-jobqueue's long account of its failure."""
    printed = message.partition("\nstdout:\n")[2].replace("\nstderr:\n", "\n", 1)
    return " ".join((printed.strip() or message).split())

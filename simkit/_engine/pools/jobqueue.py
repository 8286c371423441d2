"""Starts workers through a batch system, and replaces the jobs that end."""

from __future__ import annotations

import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client

from simkit._engine.patches.dask_key_files import close_key_files
from simkit._engine.pools.cluster import STARTING_ERRORS
from simkit._engine.pools.config import Config
from simkit._engine.pools.profiles import read_profile
from simkit._spec.errors import RunError, describe

# A job has ended if its workers are gone for this long, which is more than a restart takes.
_ABSENCE_SECONDS = 30.0
_CHECK_SECONDS = 2.0


@contextmanager
def jobqueue_client(config: Config, name: str) -> Iterator[Any]:
    """Keep a profile's jobs submitted, and cancel them afterwards."""
    profile = read_profile(config, name)
    with ExitStack() as stack:
        try:
            # The run's TLS key goes where the jobs can read it and other users cannot.
            shared = profile.arguments["shared_temp_directory"] or Path.cwd()
            keys = stack.enter_context(tempfile.TemporaryDirectory(prefix=".simkit-", dir=shared))
            arguments = {"silence_logs": logging.CRITICAL} | profile.arguments
            cluster = profile.cluster_class(**arguments | {"shared_temp_directory": keys})
            stack.callback(close_key_files, cluster)
            stack.callback(_close, cluster)
            jobs = Jobs(cluster, profile.jobs)
            jobs.submit()
        except STARTING_ERRORS as error:
            raise RunError(f"The cluster {name!r} did not start: {describe(error)}") from error
        stopping = threading.Event()
        threading.Thread(target=_keep_replacing, args=(jobs, stopping), daemon=True).start()
        stack.callback(stopping.set)
        yield stack.enter_context(Client(cluster, set_as_default=False))  # type: ignore[no-untyped-call]


class Jobs:
    """Keeps a number of jobs in a dask-jobqueue cluster, whose ``worker_spec`` lists them."""

    def __init__(self, cluster: Any, count: int) -> None:
        self._cluster = cluster
        self._count = count
        self._last_seen: dict[str, float] = {}
        """For each job that has started, when one of its workers was last connected."""

    def submit(self) -> None:
        """Submit the jobs that are lacking, and raise if the batch system refuses one."""
        while len(self._cluster.worker_spec) < self._count:
            self._cluster.worker_spec.update(self._cluster.new_worker_spec())
        self._apply_worker_spec()

    def replace_ended(self, now: float) -> None:
        """Submit a job for each whose workers came and went, as they do at its walltime."""
        workers = list(self._cluster.scheduler_info["workers"].values())
        connected = {worker["name"] for worker in workers}
        for job, spec in list(self._cluster.worker_spec.items()):
            suffixes = spec.get("group") or [""]  # Only a job of several workers has a group.
            if any(f"{job}{suffix}" in connected for suffix in suffixes):
                self._last_seen[job] = now
            elif job in self._last_seen and now > self._last_seen[job] + _ABSENCE_SECONDS:
                self._cancel(job)  # First, since the new job may be given the same name.
                self.submit()

    def _cancel(self, job: str) -> None:
        del self._cluster.worker_spec[job]
        del self._last_seen[job]
        self._apply_worker_spec()

    def _apply_worker_spec(self) -> None:
        """Have dask submit and cancel jobs to match, which it does when a cluster is awaited.

        Its ``scale`` would do that in the background, and hide a refusal in a log.
        """

        async def await_cluster() -> None:
            await self._cluster

        self._cluster.sync(await_cluster)


def _keep_replacing(jobs: Jobs, stopping: threading.Event) -> None:
    while not stopping.wait(_CHECK_SECONDS):
        jobs.replace_ended(time.monotonic())


def _close(cluster: Any) -> None:
    with suppress(AssertionError):  # dask asserts that it closed even a job that never started.
        cluster.close()

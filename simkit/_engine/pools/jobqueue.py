"""Starts a profile's scheduler, and a thread that looks after its jobs."""

from __future__ import annotations

import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from simkit._engine.pools.batch.keeping import Jobs
from simkit._engine.pools.batch.scripts import JobScripts
from simkit._engine.pools.batch.system import BatchSystem
from simkit._engine.pools.cluster import STARTING_ERRORS, WatchedClient, settings_of
from simkit._engine.pools.config import Config
from simkit._engine.pools.profiles import read_profile
from simkit._engine.progress import Progress
from simkit._spec.errors import RunError, describe

_CHECK_SECONDS = 1.0


@contextmanager
def jobqueue_client(config: Config, name: str) -> Iterator[Any]:
    """Keep a profile's jobs submitted, and cancel them afterwards."""
    profile = read_profile(config, name)
    with ExitStack() as stack:
        try:
            # The run's TLS key goes where the jobs can read it and other users cannot.
            temporary = tempfile.TemporaryDirectory(
                prefix=".simkit-", dir=profile.shared_folder, ignore_cleanup_errors=True
            )
            folder = Path(stack.enter_context(temporary))
            scripts = JobScripts(
                profile.kind, settings_of(config), folder, uses_tls=profile.uses_tls
            )
            arguments = {"silence_logs": logging.CRITICAL} | profile.arguments
            cluster = profile.cluster_class(security=scripts.security, **arguments)
            stack.callback(cluster.close)
        except STARTING_ERRORS as error:
            raise RunError(f"The cluster {name!r} did not start: {describe(error)}") from error
        system = BatchSystem(profile.kind, cluster, scripts, folder)
        jobs = Jobs(system, profile.jobs, Progress(f"cluster {name!r}").warn)
        client = WatchedClient(cluster, set_as_default=False)  # type: ignore[no-untyped-call]
        stack.enter_context(client)
        stopping = threading.Event()
        keeper = threading.Thread(target=_keep, args=(jobs, client, name, stopping), daemon=True)
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(stopping.set)
        yield client


def _keep(jobs: Jobs, client: WatchedClient, name: str, stopping: threading.Event) -> None:
    """Submit and replace jobs until the run stops, and then cancel them."""
    try:
        while not stopping.is_set():
            while not stopping.is_set() and jobs.submit_one(time.monotonic()):
                pass
            if not stopping.wait(_CHECK_SECONDS):
                jobs.remove_ended(time.monotonic())
    except Exception as error:  # Whatever ends this thread, the run must not wait for it.
        cause = str(error) if isinstance(error, RunError) else describe(error)
        if jobs.has_started:
            client.failure = (
                f"The cluster {name!r} cannot go on: {cause}\n"
                "Finished work is kept: run again to continue."
            )
        else:
            client.failure = f"The cluster {name!r} did not start: {cause}"
    finally:
        jobs.cancel_all()

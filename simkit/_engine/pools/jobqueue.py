"""Starts workers through a batch system, from a profile in dask_config.yaml."""

from __future__ import annotations

import inspect
import logging
import shlex
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client

from simkit._engine.pools.cluster import LOOPBACK
from simkit._engine.pools.config import Config
from simkit._spec.errors import RunError, describe, did_you_mean

_ABSENCE = 30.0  # Seconds without a job's workers; longer than a nanny takes to restart one.
_KINDS = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "htcondor": "HTCondorCluster",
    "oar": "OARCluster",
    "moab": "MoabCluster",
}


def profile_arguments(config: Config, name: str) -> tuple[Any, int, dict[str, Any]]:
    """Return a profile's dask-jobqueue class, its number of jobs, and the class's arguments."""
    where = f"simkit.clusters.{name}"
    profile = config.clusters[name]
    kind = str(profile.get("kind")).lower()
    if kind not in _KINDS:
        raise config.error(
            f"{where} needs a 'kind', one of {', '.join(_KINDS)}, not {profile.get('kind')!r}."
            + did_you_mean(kind, _KINDS)
        )
    try:
        import dask_jobqueue
    except ImportError:
        raise config.error(
            f"{where} needs dask-jobqueue. In simkit's checkout: pip install '.[jobqueue]'."
        ) from None
    cluster_class = getattr(dask_jobqueue, _KINDS[kind])
    allowed = {"kind", "jobs"} | {
        parameter.name
        for cls in (dask_jobqueue.JobQueueCluster, *cluster_class.job_cls.__mro__[:-1])
        for parameter in inspect.signature(cls).parameters.values()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    } - {"scheduler", "job_cls", "loop", "asynchronous", "n_workers"}
    given = config.section(profile, where, allowed)
    jobs = given.pop("jobs", 1)
    if type(jobs) is not int or jobs < 1:
        raise config.error(f"{where}.jobs must be a positive whole number, not {jobs!r}.")
    for needed in ("cores", "memory"):
        if needed not in given:
            raise config.error(f"{where} needs {needed!r}: what one job asks for.")
    for key in ("job_script_prologue", "job_extra_directives", "worker_extra_args"):
        if not isinstance(given.get(key), list | None):
            raise config.error(f"{where}.{key} must be a list, as in [{given[key]}].")
    if not isinstance(given["memory"], str):
        raise config.error(f"{where}.memory needs a unit, as in '{given['memory']}GB'.")
    del given["kind"]
    # The scheduler has to listen on the cluster's network, so by default it demands a certificate
    # made for this run. The web servers have no such protection, and stay on loopback.
    web = f"{LOOPBACK}:0"
    defaults = {
        "processes": given["cores"],
        "security": True,
        "python": shlex.quote(sys.executable),
    }
    arguments = defaults | given
    arguments["security"] = arguments["security"] or None

    def setting(key: str) -> Any:
        return given.get(key) or dask.config.get(f"jobqueue.{kind}.{key}", None)

    scheduler = config.section(setting("scheduler_options"), f"{where}.scheduler_options")
    arguments["shared_temp_directory"] = setting("shared_temp_directory")
    no_pause = "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"
    arguments["job_script_prologue"] = [no_pause, *(setting("job_script_prologue") or [])]
    arguments["scheduler_options"] = {"dashboard_address": web, "dashboard": False} | scheduler
    extra = setting("worker_extra_args") or []
    arguments["worker_extra_args"] = ["--no-dashboard", "--dashboard-address", web, *extra]
    return cluster_class, jobs, arguments


def _submit(cluster: Any, jobs: int) -> None:
    """Cancel the jobs that left the cluster's specification, and submit up to `jobs`."""
    # The public `scale` would hide a refusal by the batch system in a log.
    cluster.sync(cluster._correct_state)
    while len(cluster.worker_spec) < jobs:
        cluster.worker_spec.update(cluster.new_worker_spec())
    cluster.sync(cluster._correct_state)


def _replace_ended_jobs(cluster: Any, jobs: int, done: threading.Event) -> None:
    """Submit a job for each whose workers came and went, as they do at its walltime."""
    seen: dict[str, float] = {}
    while not done.wait(2):
        connected = {worker["name"] for worker in list(cluster.scheduler_info["workers"].values())}
        now = time.monotonic()
        for job, spec in list(cluster.worker_spec.items()):
            if any(f"{job}{suffix}" in connected for suffix in spec.get("group") or [""]):
                seen[job] = now
            elif now > seen.get(job, now) + _ABSENCE:
                del cluster.worker_spec[job], seen[job]
                _submit(cluster, jobs)


def _close(cluster: Any) -> None:
    with suppress(AssertionError):  # dask asserts that it closed even a job that never started.
        cluster.close()


@contextmanager
def jobqueue_client(config: Config, name: str) -> Iterator[Any]:
    """Keep a profile's jobs submitted, and cancel them afterwards."""
    cluster_class, jobs, arguments = profile_arguments(config, name)
    with ExitStack() as stack:
        try:
            # The run's TLS key, where the jobs can read it and other users cannot.
            shared = arguments.get("shared_temp_directory") or Path.cwd()
            keys = stack.enter_context(tempfile.TemporaryDirectory(prefix=".simkit-", dir=shared))
            quiet = {"silence_logs": logging.CRITICAL}
            cluster = cluster_class(**quiet | arguments | {"shared_temp_directory": keys})
            stack.callback(_close, cluster)
            _submit(cluster, jobs)
        except (OSError, ValueError, RuntimeError, TypeError, ImportError) as error:
            raise RunError(f"The cluster {name!r} did not start: {describe(error)}") from error
        done = threading.Event()
        threading.Thread(
            target=_replace_ended_jobs, args=(cluster, jobs, done), daemon=True
        ).start()
        stack.callback(done.set)
        yield stack.enter_context(Client(cluster, set_as_default=False))  # type: ignore[no-untyped-call]

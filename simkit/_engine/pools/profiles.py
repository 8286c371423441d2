"""Checks a cluster's profile in dask_config.yaml, and turns it into dask-jobqueue's arguments."""

from __future__ import annotations

import inspect
import shlex
import sys
from typing import Any, NamedTuple

import dask.config

from simkit._engine.pools.cluster import ANY_LOOPBACK_PORT
from simkit._engine.pools.config import Config

_CLUSTER_CLASSES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "htcondor": "HTCondorCluster",
    "oar": "OARCluster",
    "moab": "MoabCluster",
}
"""For each kind of batch system, the name of its class in dask-jobqueue."""
_SET_BY_SIMKIT = {"scheduler", "job_cls", "loop", "asynchronous", "n_workers"}
_LIST_ARGUMENTS = ("job_script_prologue", "job_extra_directives", "worker_extra_args")
# A paused worker would never resume, since it holds nothing that dask could free.
_NEVER_PAUSE = "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"


class Profile(NamedTuple):
    """How to start a cluster through a batch system."""

    cluster_class: Any
    jobs: int
    arguments: dict[str, Any]
    """For `cluster_class`."""


def read_profile(config: Config, name: str) -> Profile:
    """Return one of a file's profiles, or raise a `StudyError` for a mistake in it."""
    where = f"simkit.clusters.{name}"
    kind = config.clusters[name].get("kind")
    if isinstance(kind, str):
        kind = kind.lower()
    config.require_one_of(f"{where}.kind", kind, _CLUSTER_CLASSES)
    try:
        import dask_jobqueue
    except ImportError:
        raise config.error(
            f"{where} needs dask-jobqueue. In simkit's checkout: pip install '.[jobqueue]'."
        ) from None
    cluster_class = getattr(dask_jobqueue, _CLUSTER_CLASSES[str(kind)])
    # A cluster hands the arguments that it does not know to its job's class, and that to its bases.
    job_classes = [cls for cls in cluster_class.job_cls.__mro__ if cls is not object]
    parameters = _parameters_of([dask_jobqueue.JobQueueCluster, *job_classes]) - _SET_BY_SIMKIT
    given = config.section(config.clusters[name], where, parameters | {"kind", "jobs"})
    del given["kind"]
    jobs = given.pop("jobs", 1)
    if type(jobs) is not int or jobs < 1:
        raise config.error(f"{where}.jobs must be a positive whole number, not {jobs!r}.")
    _check_arguments(config, where, given)
    return Profile(cluster_class, jobs, _with_defaults(config, where, str(kind), given))


def _parameters_of(classes: list[type]) -> set[str]:
    names = set()
    for cls in classes:
        for parameter in inspect.signature(cls).parameters.values():
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                names.add(parameter.name)
    return names


def _check_arguments(config: Config, where: str, given: dict[str, Any]) -> None:
    for key in ("cores", "memory"):
        if key not in given:
            raise config.error(f"{where} needs {key!r}: what one job asks for.")
    for key in _LIST_ARGUMENTS:
        if not isinstance(given.get(key), list | None):
            raise config.error(f"{where}.{key} must be a list, as in [{given[key]}].")
    if not isinstance(given["memory"], str):
        raise config.error(f"{where}.memory needs a unit, as in '{given['memory']}GB'.")


def _with_defaults(config: Config, where: str, kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """Add simkit's choices to a profile's arguments.

    The scheduler has to listen on the cluster's network, so by default it demands a certificate
    made for this run. The web servers have no such protection, and stay on loopback.
    """

    def setting(key: str) -> Any:
        """Return a value from the profile, or else from dask's settings, which it would hide."""
        return given.get(key) or dask.config.get(f"jobqueue.{kind}.{key}", None)

    scheduler_options = config.section(setting("scheduler_options"), f"{where}.scheduler_options")
    no_dashboard = {"dashboard_address": ANY_LOOPBACK_PORT, "dashboard": False}
    no_worker_dashboard = ["--no-dashboard", "--dashboard-address", ANY_LOOPBACK_PORT]
    return {
        "processes": given["cores"],
        "python": shlex.quote(sys.executable),
        **given,
        "security": given.get("security", True) or None,  # dask-jobqueue spells "off" as None.
        "shared_temp_directory": setting("shared_temp_directory"),
        "job_script_prologue": [_NEVER_PAUSE, *(setting("job_script_prologue") or [])],
        "scheduler_options": no_dashboard | scheduler_options,
        "worker_extra_args": [*no_worker_dashboard, *(setting("worker_extra_args") or [])],
    }

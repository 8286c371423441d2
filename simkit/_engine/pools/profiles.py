"""Checks a cluster's profile in dask_config.yaml, and turns it into dask-jobqueue's arguments."""

from __future__ import annotations

import inspect
import re
import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple

import dask.config

from simkit._engine.patches.dask_jobs import import_jobqueue
from simkit._engine.pools.batch.directives import (
    lsf_walltime,
    sge_directives,
    without_condor_macros,
)
from simkit._engine.pools.batch.paths import expanded_here, expanded_in_job, unset_variables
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
_FORMER_NAMES = {
    "job_script_prologue": "env_extra",
    "job_extra_directives": "job_extra",
    "job_directives_skip": "header_skip",
    "worker_extra_args": "extra",
}
"""The arguments that are lists, with the names that dask-jobqueue still accepts for them."""
_SINGLE_WORDS = ("name", "interface", "protocol", "death_timeout")
"""dask-jobqueue puts these in the worker's command as they are."""
_MEMORY = re.compile(r"(\d+\.?\d*|\.\d+)(e\d+)? *([kmgtp]i?b?|b)", re.IGNORECASE)


class Profile(NamedTuple):
    """How to start a cluster through a batch system."""

    kind: str
    cluster_class: Any
    jobs: int
    uses_tls: bool
    shared_folder: Path
    """One that the jobs can see too."""
    arguments: dict[str, Any]
    """For `cluster_class`."""


def read_profile(config: Config, name: str) -> Profile:
    """Return one of a file's profiles, or raise a `StudyError` for a mistake in it."""
    where = f"simkit.clusters.{name}"
    kind: Any = config.clusters[name].get("kind")
    if isinstance(kind, str):
        kind = kind.lower()
    config.require_one_of(f"{where}.kind", kind, _CLUSTER_CLASSES)
    try:
        dask_jobqueue = import_jobqueue()
    except ImportError:
        raise config.error(
            f"{where} needs dask-jobqueue. In simkit's checkout: pip install '.[jobqueue]'."
        ) from None
    cluster_class = getattr(dask_jobqueue, _CLUSTER_CLASSES[kind])
    # A cluster hands the arguments that it does not know to its job's class, and that to its bases.
    job_classes = [cls for cls in cluster_class.job_cls.__mro__ if cls is not object]
    parameters = _parameters_of([dask_jobqueue.JobQueueCluster, *job_classes]) - _SET_BY_SIMKIT
    given = config.section(config.clusters[name], where, parameters | {"kind", "jobs"})
    del given["kind"]
    arguments = {"jobs": 1, "security": True} | _with_dasks_settings(kind, given, parameters)
    _check_resources(config, where, arguments)
    _check_lists(config, where, kind, arguments)
    _check_texts(config, where, arguments)
    jobs, uses_tls = arguments.pop("jobs"), bool(arguments.pop("security"))
    shared = _folder(config, f"{where}.shared_temp_directory", arguments["shared_temp_directory"])
    if not Path(shared).is_dir():
        raise config.error(f"{where}.shared_temp_directory must be a folder, and {shared} is none.")
    if logs := arguments["log_directory"]:
        arguments["log_directory"] = _folder(config, f"{where}.log_directory", logs)
    options = config.section(arguments["scheduler_options"], f"{where}.scheduler_options")
    arguments = _for_the_system(kind, arguments | {"scheduler_options": options})
    return Profile(kind, cluster_class, jobs, uses_tls, Path(shared).absolute(), arguments)


def _parameters_of(classes: list[type]) -> set[str]:
    names = set()
    for cls in classes:
        for parameter in inspect.signature(cls).parameters.values():
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                names.add(parameter.name)
    return names


def _with_dasks_settings(kind: str, given: dict[str, Any], parameters: set[str]) -> dict[str, Any]:
    """Fill in a profile from dask's ``jobqueue`` settings, so that those are treated alike."""
    section = dask.config.get(f"jobqueue.{given.get('config_name') or kind}", None) or {}
    settings = {key.replace("-", "_"): value for key, value in section.items()}
    settings["job_name"] = settings.pop("name", None)
    arguments = {key: value for key, value in settings.items() if key in parameters}
    for key in ("shared_temp_directory", "log_directory", "scheduler_options"):
        arguments.setdefault(key, None)
    arguments |= {key: value for key, value in given.items() if value is not None}
    for key, former in _FORMER_NAMES.items():
        under_former_name = arguments.pop(former, None)
        arguments[key] = given.get(key) or under_former_name or arguments.get(key) or []
    return arguments


def _check_resources(config: Config, where: str, arguments: dict[str, Any]) -> None:
    for key in ("cores", "memory"):
        if arguments.get(key) is None:
            raise config.error(f"{where} needs {key!r}: what one job asks for.")
    for key in ("jobs", "cores", "processes"):
        value = arguments.get(key)
        if value is not None and (type(value) is not int or value < 1):
            raise config.error(f"{where}.{key} must be a positive whole number, not {value!r}.")
    if (arguments.get("processes") or 1) > arguments["cores"]:
        raise config.error(f"{where} has more processes than cores.")
    if not _MEMORY.fullmatch(str(arguments["memory"]).strip()):
        raise config.error(
            f"{where}.memory needs a unit after a number, as in 16GB, not {arguments['memory']!r}."
        )


def _check_lists(config: Config, where: str, kind: str, arguments: dict[str, Any]) -> None:
    for key in _FORMER_NAMES:
        value = arguments[key]
        if kind == "htcondor" and key == "job_extra_directives":
            config.section(value or None, f"{where}.{key}")
        elif not isinstance(value, list):
            raise config.error(f"{where}.{key} must be a list, as in [{value}].")
        else:
            for item in value:
                if not isinstance(item, str | int | float):
                    raise config.error(f"{where}.{key} holds {item!r}. Put that line in quotes.")
    if kind == "htcondor" and any("\n" in str(line) for line in arguments["job_script_prologue"]):
        raise config.error(f"{where}.job_script_prologue needs one line an item for HTCondor.")


def _check_texts(config: Config, where: str, arguments: dict[str, Any]) -> None:
    """Refuse the texts that a job's script would take for commands."""
    for key, value in arguments.items():
        if isinstance(value, str) and "\n" in value:
            raise config.error(f"{where}.{key} must be one line, not {value!r}.")
        if key in _SINGLE_WORDS and value and shlex.quote(str(value)) != str(value):
            raise config.error(f"{where}.{key} must be one plain word, not {value!r}.")
    if re.search(r"\b(t?csh|fish)\b", str(arguments.get("shebang"))):
        raise config.error(f"{where}.shebang must name a shell like sh, such as bash or zsh.")


def _folder(config: Config, where: str, path: object) -> str:
    """Return a folder that this process uses, by default its working directory."""
    text = str(path or ".")
    if unset := unset_variables(text):
        raise config.error(f"{where} names {unset[0]}, which is not set.")
    return expanded_here(text)


def _for_the_system(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """Add simkit's choices to a profile's arguments, and spell them as the batch system needs.

    The web servers ask for no certificate, and so stay on loopback.
    """
    no_dashboard = {"dashboard_address": ANY_LOOPBACK_PORT, "dashboard": False}
    no_worker_dashboard = ["--no-dashboard", "--dashboard-address", ANY_LOOPBACK_PORT]
    escape = without_condor_macros if kind == "htcondor" else str
    arguments = given | {
        "processes": given.get("processes") or given["cores"],
        "python": escape(_python_command(given.get("python"))),
        "scheduler_options": no_dashboard | given["scheduler_options"],
        "job_script_prologue": [str(line) for line in given["job_script_prologue"]],
        "worker_extra_args": [*no_worker_dashboard, *given["worker_extra_args"]],
    }
    if given.get("local_directory"):
        arguments["local_directory"] = escape(expanded_in_job(str(given["local_directory"])))
    if kind == "lsf":
        arguments["walltime"] = lsf_walltime(given.get("walltime"))
    if kind == "sge":
        arguments["job_extra_directives"] = sge_directives(given)
    return arguments


def _python_command(python: str | None) -> str:
    """Return shell code for a profile's Python: a file, or a command such as ``srun python``."""
    if not python:
        return shlex.quote(sys.executable)
    if Path(expanded_here(python)).is_file():
        return expanded_in_job(python)
    return python

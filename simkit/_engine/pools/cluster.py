"""Starts a dask cluster on this machine, or reaches one that is running."""

from __future__ import annotations

import asyncio
import copy
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import dask.config
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from simkit._engine.patches.spawning import workers_without_main_script
from simkit._engine.patches.tls_errors import keep_tls_errors_apart
from simkit._engine.pools import lifetime
from simkit._engine.pools.config import Config
from simkit._spec.errors import RunError, describe
from simkit._spec.platforms import ONE_THREAD_VARIABLES

LOOPBACK = "127.0.0.1"
ANY_LOOPBACK_PORT = f"{LOOPBACK}:0"
STARTING_ERRORS = (OSError, ValueError, RuntimeError, TypeError, ImportError)
"""What dask raises for a cluster that is wrongly described, or that cannot start."""

_SIMKIT_DEFAULTS = {
    "distributed": {
        # simkit finds the cause of a worker's death itself, and needs to hear of the first.
        "scheduler": {"allowed-failures": 0},
        # Components may start processes of their own, which a daemon cannot.
        # A paused worker would never resume, since it holds nothing that dask could free.
        "worker": {"daemon": False, "memory": {"pause": False}},
        # Handing memory back after every free slows array code by up to half.
        "nanny": {"pre-spawn-environ": {"MALLOC_TRIM_THRESHOLD_": None, **ONE_THREAD_VARIABLES}},
        "admin": {
            # A program may hold large data, and the user could do nothing about dask's advice.
            "large-graph-warning-threshold": "2GB",
            # The scheduler would keep its last 1,000 messages to every worker, with their tasks.
            "low-level-log-length": 0,
        },
    }
}
_LOCAL_SETTINGS: dict[str, Any] = {
    # A local worker that falls silent is in a long compiled call, and not on a lost machine.
    "distributed.scheduler.worker-ttl": None,
    # dask always starts its web servers, which ask for no certificate. These leave them no pages.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These watch the processes for those pages, and would keep an idle cluster busy.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}
_CLOSING_SECONDS = 120  # A process takes long to end if it is large or the machine is busy.
_SECONDS_BETWEEN_KILLS = 0.01


class WatchedClient(Client):
    """The client of a cluster whose workers another thread provides."""

    failure: str | None = None
    """Why no worker will ever come, once that thread has given up."""


def settings_of(config: Config) -> dict[str, Any]:
    """Return simkit's dask settings, with a file's over them."""
    return dask.config.merge(_SIMKIT_DEFAULTS, _without_empty_sections(config.dask))


def _without_empty_sections(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Leave out each heading with no lines under it, which would erase that section's defaults."""
    kept = {}
    for name, value in section.items():
        if isinstance(value, dict):
            kept[name] = _without_empty_sections(value, f"{prefix}{name}.")
        elif value is not None or not isinstance(dask.config.get(f"{prefix}{name}", None), dict):
            kept[name] = value
    return kept


@contextmanager
def configured(config: Config) -> Iterator[None]:
    """Return a context in which a file's dask settings hold, over simkit's and dask's defaults."""
    keep_tls_errors_apart()
    # Setting a section would drop the rest of that section, so whole sections are merged first.
    settings = settings_of(config)
    merged = dask.config.merge(copy.deepcopy(dask.config.config), settings)
    with dask.config.set({name: section for name, section in merged.items() if name in settings}):
        yield


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    """Connect to a scheduler that someone else started."""
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise RunError(f"Cannot reach a dask scheduler at {address}: {describe(error)}") from error
    with client:
        yield client


def private_folder() -> tempfile.TemporaryDirectory[str]:
    """Make a folder for a local cluster's files.

    Workers import from their folder, which by default lies in one that all users share.
    """
    parent = dask.config.get("temporary-directory", None)
    return tempfile.TemporaryDirectory(prefix="simkit-", dir=parent, ignore_cleanup_errors=True)


@contextmanager
def local_client(
    config: Config, workers: int | None, folder: str, preload: Sequence[str] = ()
) -> Iterator[Any]:
    """Run single-threaded worker processes on this machine, which only this process can reach.

    Every user of the machine can connect to loopback, so a connection needs a certificate that is
    made for this cluster and is held in memory. Workers keep their files in `folder`, and set
    themselves up with the modules of `preload`.
    """
    with ExitStack() as stack:
        # The cluster silences dask's log, but stops before its last send has ended. That send
        # would print a traceback about its closed connection.
        for handler in logging.getLogger("distributed").handlers:
            stack.callback(handler.setLevel, handler.level)
            handler.setLevel(logging.CRITICAL)
        stack.enter_context(workers_without_main_script())
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        # dask hands variables to its workers by setting them in this process.
        stack.callback(_restore_environment, dict(os.environ))
        # The scheduler makes a folder of its own there too, and would leave it behind.
        stack.enter_context(dask.config.set({"temporary-directory": folder}))
        cluster = _start_local_cluster(config, workers, folder, preload)
        stack.callback(_close, cluster)
        stack.callback(cluster.sync, _kill_workers, cluster)
        client = Client(cluster, set_as_default=False)  # type: ignore[no-untyped-call]
        stack.callback(_close, client)
        yield client


def _start_local_cluster(
    config: Config, workers: int | None, folder: str, preload: Sequence[str]
) -> Any:
    """Start single-threaded workers that listen on loopback, and keep their files in `folder`."""
    try:
        return LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=workers or CPU_COUNT,
            threads_per_worker=1,
            host=LOOPBACK,
            security=True,
            dashboard_address=ANY_LOOPBACK_PORT,
            worker_dashboard_address=ANY_LOOPBACK_PORT,
            scheduler_kwargs={"dashboard": False},
            local_directory=folder,
            memory_limit=config.local.get("memory_limit", 0),
            preload=[lifetime.__name__, *preload, *dask.config.get("distributed.worker.preload")],
            silence_logs=logging.CRITICAL,
        )
    except STARTING_ERRORS as error:
        raise RunError(f"The local cluster did not start: {describe(error)}") from error


def _restore_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def _close(client_or_cluster: Any) -> None:
    # The results are safe by this time, and the workers end with this process in any case.
    with suppress(TimeoutError, OSError):
        client_or_cluster.close(timeout=_CLOSING_SECONDS)


async def _kill_workers(cluster: Any) -> None:
    """Kill the workers. They hold nothing worth waiting for, and may be in a long call."""
    await asyncio.gather(*map(_kill_worker_of, list(cluster.workers.values())))


async def _kill_worker_of(nanny: Any) -> None:
    """Close a nanny, which is dask's keeper of one worker, and kill that worker meanwhile."""
    closing = asyncio.ensure_future(nanny.close(timeout=_CLOSING_SECONDS))
    await asyncio.wait([closing], timeout=_SECONDS_BETWEEN_KILLS)
    # A nanny that is just replacing its worker has no process yet, so this keeps trying.
    while not closing.done():
        if nanny.pid:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(nanny.pid).kill()
        await asyncio.wait([closing], timeout=_SECONDS_BETWEEN_KILLS)
    with suppress(TimeoutError, OSError):
        await closing

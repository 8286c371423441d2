"""Starts or reaches a dask cluster."""

from __future__ import annotations

import asyncio
import copy
import logging
import multiprocessing.spawn
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest import mock

import dask
import dask.config
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from simkit._engine.pools.config import Config
from simkit._spec.errors import RunError, describe

LOOPBACK = "127.0.0.1"

_OWN_DEFAULTS = {
    "distributed": {
        # simkit finds the cause of a worker's death itself, and needs to hear of the first.
        "scheduler": {"allowed-failures": 0},
        # Components may start processes of their own, which a daemon cannot.
        # A paused worker would never resume, since it holds nothing that dask could free.
        "worker": {"daemon": False, "memory": {"pause": False}},
        # Handing memory back after every free slows array code by up to half.
        "nanny": {"pre-spawn-environ": {"MALLOC_TRIM_THRESHOLD_": None}},
        "admin": {"large-graph-warning-threshold": "2GB"},
    }
}
_LOCAL_SETTINGS: dict[str, Any] = {
    # A local worker that falls silent is in a long compiled call, and not on a lost machine.
    "distributed.scheduler.worker-ttl": None,
    # dask always starts its web servers, which ask for no certificate. These leave them no pages.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_PATIENCE = (
    120  # Seconds for a process to end, which takes long if it is large or the machine busy.
)


@contextmanager
def configured(config: Config) -> Iterator[None]:
    """Apply a file's dask settings. Merged first, since setting a section drops its defaults."""
    merged = dask.config.merge(copy.deepcopy(dask.config.config), _OWN_DEFAULTS, config.dask)
    with dask.config.set(
        {key: merged[key] for key in merged if key in ("distributed", *config.dask)}
    ):
        yield


@contextmanager
def _without_main_script() -> Iterator[None]:
    """Keep spawned workers from running the user's script, also when one is restarted."""
    prepare = multiprocessing.spawn.get_preparation_data

    def prepare_without_main(name: str) -> dict[str, Any]:
        data = prepare(name)
        if not name.startswith("Dask Worker"):
            return data
        return {key: value for key, value in data.items() if not key.startswith("init_main_from")}

    with mock.patch.object(multiprocessing.spawn, "get_preparation_data", prepare_without_main):
        yield


@contextmanager
def local_client(config: Config, workers: int | None) -> Iterator[Any]:
    """Run single-threaded worker processes on this machine, which only this process can reach.

    Every user of the machine can connect to loopback, so a connection needs a certificate that is
    made for this run and is held in memory.
    """
    with ExitStack() as stack:
        stack.enter_context(_without_main_script())
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        stack.enter_context(mock.patch.dict(os.environ))  # dask's nannies write to it.
        # Workers import from their folder, which by default lies in one that all users share.
        scratch = tempfile.TemporaryDirectory(
            prefix="simkit-",
            dir=dask.config.get("temporary-directory", None),
            ignore_cleanup_errors=True,
        )
        try:
            cluster = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=workers or CPU_COUNT,
                threads_per_worker=1,
                host=LOOPBACK,
                security=True,
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                local_directory=stack.enter_context(scratch),
                memory_limit=config.local.get("memory_limit", 0),
                preload=[
                    "simkit._engine.pools.lifeline",
                    *dask.config.get("distributed.worker.preload"),
                ],
                silence_logs=logging.CRITICAL,
            )
        except (OSError, ValueError, RuntimeError, TypeError, ImportError) as error:
            raise RunError(f"The local cluster did not start: {describe(error)}") from error
        stack.callback(_close, cluster)
        stack.callback(cluster.sync, _stop_workers, cluster)
        client = Client(cluster, set_as_default=False)  # type: ignore[no-untyped-call]
        stack.callback(_close, client)
        yield client


def _close(part: Any) -> None:
    # The results are safe by now, and the workers end with this process in any case.
    with suppress(TimeoutError, OSError):
        part.close(timeout=_PATIENCE)


async def _stop_workers(cluster: Any) -> None:
    """Kill the workers. They hold nothing worth waiting for, and may be in a long call."""

    async def stop(nanny: Any) -> None:
        closing = asyncio.ensure_future(nanny.close(timeout=_PATIENCE))
        # A nanny that is just replacing its worker has no process yet, so this keeps trying.
        while not (await asyncio.wait([closing], timeout=0.01))[0]:
            if nanny.pid:
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(nanny.pid).kill()
        with suppress(TimeoutError, OSError):
            await closing

    await asyncio.gather(*map(stop, list(cluster.workers.values())))


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    """Connect to a scheduler that someone else started."""
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise RunError(f"Cannot reach a dask scheduler at {address}: {describe(error)}") from error
    with client:
        yield client

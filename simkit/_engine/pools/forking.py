"""Has a worker of the kept cluster call components only in a fork of itself, a new one each run.

Whatever a study does to its process, such as patching a library, filling a cache or holding a large
setup, ends with that fork. The worker stays as it started, but for importing the core libraries
that its forks have needed, so that later forks begin with them.
"""

from __future__ import annotations

import asyncio
import functools
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from simkit._engine.fingerprints.libraries import CORE
from simkit._engine.isolation.threads import one_thread
from simkit._engine.patches.dask_fork import stand_in_for
from simkit._engine.patches.dask_random import keep_dask_off_the_global_generator
from simkit._engine.patches.dask_waits import shorten_waits
from simkit._engine.pools.supervision.forked import ForkedChild
from simkit._engine.pools.supervision.supervisor import Supervisor

supervisors: dict[object, Supervisor] = {}
"""That of this process's worker, if it is one that forks."""
_modules_reported: set[str] = set()


def dask_setup(worker: Any) -> None:
    """Is called by dask in each worker that preloads this module."""
    shorten_waits()
    launch = functools.partial(_fork_from_another_thread, worker, asyncio.get_running_loop())
    supervisors[worker] = Supervisor(launch, scratch=worker.local_directory)


def _fork_from_another_thread(
    worker: Any, loop: asyncio.AbstractEventLoop, shared_file: str
) -> ForkedChild:
    """Have the event loop's thread fork, while the thread of the tasks waits for it.

    A lock that a thread holds during a fork stays locked in the child. The loop's thread could be
    holding any, such as OpenSSL's, unless it is the one that forks.
    """

    def prepare() -> None:
        gc.freeze()  # A collection would write to every page of the worker's, and so copy it.
        stand_in_for(worker)

    async def fork() -> ForkedChild:
        return ForkedChild(shared_file, prepare)

    return asyncio.run_coroutine_threadsafe(fork(), loop).result()


async def renew(dask_worker: Any) -> list[str]:
    """Replace a worker's fork. Return the files of the code that it has loaded since last time."""
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(dask_worker.executor, _renew, supervisors[dask_worker])


def _renew(supervisor: Supervisor) -> list[str]:
    supervisor.close()
    _import_core(supervisor.imported)
    supervisor.imported.clear()
    # Each fork would otherwise search for libraries, and patch dask, for itself.
    with one_thread():
        keep_dask_off_the_global_generator()
    supervisor.start()
    new = sys.modules.keys() - _modules_reported
    _modules_reported.update(new)
    files = (getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in new)
    return [file for file in files if isinstance(file, str) and os.path.isfile(file)]  # noqa: PTH113


def _import_core(names: Iterable[str]) -> None:
    """Import those of some modules that belong to the core libraries.

    Importing any other library may read a file, patch something, or start threads that a fork would
    lack. So each run imports those anew.
    """
    with warnings.catch_warnings(action="ignore"):
        for name in names:
            if name.partition(".")[0] in CORE:
                with suppress(ImportError):  # It was put in sys.modules by other means.
                    importlib.import_module(name)

"""Starts the fork server of multiprocessing as a fork of this process.

dask's workers then begin with all that this process has imported. multiprocessing starts the server
only as a new Python, which would spend as long again on the same imports.
"""

import multiprocessing.forkserver
import multiprocessing.resource_tracker
import multiprocessing.util
import os
from collections.abc import Callable, Sequence

import distributed.utils


def start_fork_server(prepare: Callable[[], None]) -> None:
    """Start the server, which first calls `prepare`. No other thread may be holding a lock."""
    original = multiprocessing.util.spawnv_passfds

    def fork(_python: str, arguments: Sequence[str], _descriptors: Sequence[int]) -> int:
        pid = os.fork()
        if pid == 0:
            try:
                # Workers are copies of this process, and their components may start processes too.
                multiprocessing.util.spawnv_passfds = original
                vars(multiprocessing.forkserver)["_forkserver"]._lock.release()
                prepare()
                exec(arguments[arguments.index("-c") + 1], {})
            finally:
                os._exit(0)
        return pid

    multiprocessing.resource_tracker.ensure_running()  # This one has to be a new Python.
    multiprocessing.forkserver.set_forkserver_preload([])
    distributed.utils._forkserver_preload_set = True  # Or dask would import pandas for it.
    # Python 3.11.0 would listen where any user can connect, and not in a private folder.
    vars(multiprocessing.util)["abstract_sockets_supported"] = False
    vars(multiprocessing.util)["spawnv_passfds"] = fork
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        multiprocessing.util.spawnv_passfds = original

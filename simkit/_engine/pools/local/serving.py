"""The program of the manager's process: it answers requests, and then ends the whole cluster.

Its imports are light, so that it can end at once even while dask is being imported.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any

from simkit._engine.pools.lifetime import RESOURCE_TRACKER_FILTER


def main(descriptor: int) -> None:
    """Serve the process at the other end of a socket, until it closes that or stays away."""
    started_at = time.time()
    os.set_inheritable(descriptor, False)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.warnoptions.append(RESOURCE_TRACKER_FILTER)  # multiprocessing passes these options on.
    files = ExitStack()
    threading.Thread(target=_end_at_hang_up, args=(descriptor, files), daemon=True).start()
    gc.disable()  # Collecting would take much of the imports' time, and find nothing.
    from simkit._engine.pools.local.manager import Manager

    gc.freeze()
    gc.enable()
    manager, connection = Manager(started_at, files, descriptor), Connection(descriptor)
    try:
        with suppress(EOFError, OSError):
            while connection.poll(manager.patience):
                connection.send(_answer(connection.recv(), manager))
    finally:
        _end(files)


def _answer(request: Callable[[Any], Any], manager: object) -> tuple[Any, Exception | None]:
    """Return what a request returns, or else what it raises."""
    try:
        return request(manager), None
    except Exception as error:
        return None, error


def _end_at_hang_up(descriptor: int, files: ExitStack) -> None:
    """Wait for the other end to close, which it does even if its process is killed."""
    poller = select.poll()
    poller.register(descriptor, select.POLLHUP)
    poller.poll()
    _end(files)


_ending = threading.Lock()


def _end(files: ExitStack) -> None:
    """Kill the workers, remove the cluster's files, and end this process with all that it started.

    The resource tracker of multiprocessing ignores SIGTERM, and so stays for just long enough to
    remove the cluster's semaphores.
    """
    with _ending:
        try:
            for worker in multiprocessing.active_children():
                worker.kill()
            files.close()
        finally:
            os.killpg(0, signal.SIGTERM)

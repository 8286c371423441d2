"""Ties a worker process to the process that started it, and its own children to itself."""

import ctypes
import os
import signal
import subprocess
import sys

_PR_SET_PDEATHSIG = 1
_undertakers: list[subprocess.Popen[bytes]] = []


def attach() -> None:
    """Leave Ctrl-C to the parent and, on Linux, die with it even inside a C call."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.name == "posix":
        _take_children_along()


def _take_children_along() -> None:
    """Have the processes that components start, such as joblib's, end when this one does.

    A process that is killed can do nothing more. So a shell waits on a pipe that only this process
    holds open, and ends their whole group when it closes.
    """
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    reading, writing = os.pipe()
    command = ["/bin/sh", "-c", "read _; kill 0"]
    quiet = subprocess.DEVNULL
    _undertakers.append(subprocess.Popen(command, stdin=reading, stdout=quiet, stderr=quiet))
    os.close(reading)
    # The helper process that then clears their semaphores away would complain of having to.
    quieter = (os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker:UserWarning")
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, quieter))
    null = os.open(os.devnull, os.O_WRONLY)
    os.register_at_fork(after_in_child=lambda: os.dup2(null, writing, inheritable=False))


def dask_setup(worker: object) -> None:
    """Attach a dask worker that preloads this module."""
    attach()

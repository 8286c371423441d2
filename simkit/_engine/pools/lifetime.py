"""Has a worker process end with the process that started it, and its own children end with it."""

import ctypes
import os
import signal
import subprocess
import sys

_PR_SET_PDEATHSIG = 1  # From Linux's prctl.h.
RESOURCE_TRACKER_FILTER = "ignore:resource_tracker:UserWarning"
"""Keeps multiprocessing from warning when it clears away the semaphores of killed children."""
_shells: list[subprocess.Popen[bytes]] = []
"""Kept because Python warns when it collects a process that is still running."""


def dask_setup(worker: object) -> None:
    """Is called by dask in each worker that preloads this module."""
    end_with_parent()


def end_with_parent() -> None:
    """Leave Ctrl-C to the parent and, on Linux, die with it even inside a C call."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()
    if os.name == "posix":
        _end_children_with_this_process()
        _silence_resource_tracker()


def die_with_parent() -> None:
    """On Linux, have this process killed when the thread that started it ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _end_children_with_this_process() -> None:
    """Have the processes that components start, such as joblib's, end when this one does.

    A process that is killed can do nothing more. So a shell waits on a pipe that only this process
    holds open, and ends their whole group when the pipe closes.
    """
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # The group must not include the parent.
    read_end, write_end = os.pipe()
    shell = subprocess.Popen(
        ["/bin/sh", "-c", "read _; kill 0"],
        stdin=read_end,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _shells.append(shell)
    os.close(read_end)
    # A forked child would hold the pipe open too, so it gets the null device in its place.
    null = os.open(os.devnull, os.O_WRONLY)
    os.register_at_fork(after_in_child=lambda: os.dup2(null, write_end, inheritable=False))


def _silence_resource_tracker() -> None:
    filters = [os.environ.get("PYTHONWARNINGS"), RESOURCE_TRACKER_FILTER]
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))

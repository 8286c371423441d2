"""Has a worker process end with the process that started it, and its own children end with it."""

import os
import signal

from simkit._spec import platforms

RESOURCE_TRACKER_FILTER = "ignore:resource_tracker:UserWarning"
"""Keeps multiprocessing from warning when it clears away the semaphores of killed children."""


def dask_setup(worker: object) -> None:
    """Is called by dask in each worker that preloads this module."""
    end_with_parent()


def end_with_parent() -> None:
    """Leave Ctrl-C to the parent, and die with it even inside a C call."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    platforms.die_with_parent()
    platforms.end_children_with_this_process()
    platforms.crash_without_a_dialog()
    # What a component prints must not fail it here, when it would not in the command's process.
    platforms.let_output_take_any_text()
    _silence_resource_tracker()


def _silence_resource_tracker() -> None:
    filters = [os.environ.get("PYTHONWARNINGS"), RESOURCE_TRACKER_FILTER]
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))

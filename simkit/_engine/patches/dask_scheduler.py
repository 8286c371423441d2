"""Asks a dask scheduler a question for which the client has no method."""

from typing import Any


def running_threads(client: Any) -> int:
    """Count the threads of the workers that can take a task.

    ``Client.nthreads`` also counts workers that are paused for lack of memory.
    ``Client.scheduler_info`` tells them apart, but fetches every worker's metrics to do so.
    """
    threads_by_worker: dict[str, int] = client.sync(client.scheduler.ncores_running)
    return sum(threads_by_worker.values())

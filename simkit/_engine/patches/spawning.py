"""Keeps dask's worker processes from running the user's script.

``multiprocessing`` has each process that it spawns import the main script. A study without an
``if __name__ == "__main__"`` would then run again in every worker. Neither it nor dask has an
option against that, so the script is taken out of the instructions that the new process is sent.
"""

import multiprocessing.spawn
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_WORKER_PROCESS_NAME = "Dask Worker"
_MAIN_SCRIPT_KEYS = ("init_main_from_name", "init_main_from_path")


@contextmanager
def workers_without_main_script() -> Iterator[None]:
    """Return a context that must last as long as the cluster, since workers may be restarted."""
    original = multiprocessing.spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        instructions = original(name)
        if name.startswith(_WORKER_PROCESS_NAME):
            for key in _MAIN_SCRIPT_KEYS:
                instructions.pop(key, None)
        return instructions

    multiprocessing.spawn.get_preparation_data = get_preparation_data
    try:
        yield
    finally:
        multiprocessing.spawn.get_preparation_data = original

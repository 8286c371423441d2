"""Lets code in a fork of a dask worker ask which worker it is on, as it can in a task.

``get_worker`` looks in a private variable that is set only during a task, and that differs between
dask's releases. So the function itself is replaced.
"""

from typing import Any, NoReturn

import distributed.worker


def stand_in_for(worker: Any) -> None:
    """Have ``get_worker`` return a worker in this process, but have ``get_client`` find no client.

    The worker's event loop does not run in a fork, so a client would wait for ever. Without one,
    dask's collections are computed within the process.
    """
    for module in (distributed, distributed.worker):
        vars(module)["get_worker"] = lambda: worker
    worker._get_client = _refuse_client


def _refuse_client(timeout: object = None) -> NoReturn:
    raise ValueError("A component cannot send tasks to the local cluster that runs it.")

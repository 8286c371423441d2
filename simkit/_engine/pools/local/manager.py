"""Holds the scheduler of a local cluster and its dask client, on behalf of the user's process."""

from __future__ import annotations

import multiprocessing.util
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import dask.config

from simkit._engine.patches.dask_waits import shorten_waits
from simkit._engine.patches.fork_server import start_fork_server
from simkit._engine.pools import cluster, forking
from simkit._engine.pools.dask_carrier import DaskCarrier
from simkit._engine.pools.local.conditions import Conditions
from simkit._engine.shipping.packing import PickledProgram
from simkit._engine.usercode.modules import is_installed
from simkit._spec.platforms import die_with_parent

IDLE_SECONDS = 300.0
"""How long a cluster waits for another run: time to look at results and to edit a study."""
_START_METHOD = "distributed.worker.multiprocessing-method"


class Manager:
    """The methods that a `Link` calls. What must be removed at the end is put in `files`.

    `descriptor` is that of its connection, which no other process may hold.
    """

    def __init__(self, started_at: float, files: ExitStack, descriptor: int) -> None:
        self.patience: float | None = IDLE_SECONDS
        """The seconds to wait for the next request. During a run there is no limit."""
        self._started_at = started_at
        self._files = files
        self._descriptor = descriptor
        self._folder: str | None = None
        self._contexts = ExitStack()
        """Never closed, since ending the processes is quicker."""
        self._client: Any = None
        self._carrier: DaskCarrier | None = None
        # Installing or removing a library changes the folder that holds it.
        self._code_paths = {path for path in sys.path if Path(path).exists() and is_installed(path)}

    def start(self, conditions: Conditions) -> None:
        """Start the cluster."""
        sys.argv[:] = conditions.arguments  # Workers are given these.
        dask.config.update(dask.config.config, conditions.dask_settings)
        shorten_waits()
        self._contexts.enter_context(cluster.configured(conditions.config))
        if _can_fork_workers():
            self._fork_workers_from_here()
        else:  # The variables that were added for forks would override dask's settings.
            os.environ.clear()
            os.environ.update(conditions.variables)
        folder = self._folder = self._files.enter_context(cluster.private_folder())
        self._client = self._contexts.enter_context(
            cluster.local_client(conditions.config, conditions.workers, folder, [forking.__name__])
        )

    def _fork_workers_from_here(self) -> None:
        """Spare the workers their imports."""

        def prepare_server() -> None:
            os.close(self._descriptor)
            die_with_parent()

        self._files.callback(shutil.rmtree, multiprocessing.util.get_temp_dir(), ignore_errors=True)
        with suppress(OSError):  # The temporary folder's path is too long for a socket.
            start_fork_server(prepare_server)
            dask.config.set({_START_METHOD: "forkserver"})

    def open_carrier(self, pickled: PickledProgram, timeout: float | None) -> None:
        """Make the carrier for one study."""
        self._carrier = DaskCarrier(self._client, pickled, timeout)

    def on_carrier(self, call: Callable[[DaskCarrier], Any]) -> Any:
        """Call a method of that carrier."""
        assert self._carrier is not None
        return call(self._carrier)

    def begin_run(self) -> tuple[str | None, bool]:
        """Return the folder of the cluster's files, and whether it is as good as a new cluster."""
        self.patience = None
        if self._folder is None or not Path(self._folder).is_dir():  # Temporary files were cleared.
            return None, False
        try:
            # No program can set this time back, as an installer may do with that of modification.
            changed_at = max(os.stat(path).st_ctime for path in self._code_paths)  # noqa: PTH116
        except OSError:
            return self._folder, False
        return self._folder, changed_at < self._started_at

    def end_run(self) -> None:
        """Clear away all that a run has left."""
        self._carrier = None
        self.patience = IDLE_SECONDS
        try:
            files_by_worker = self._client.run(forking.renew)
        except Exception:  # A worker has just died, say. The next run starts another cluster.
            raise SystemExit from None
        self._code_paths.update(*files_by_worker.values())


def _can_fork_workers() -> bool:
    """Whether a fork of this process has all that dask's settings ask for in a worker."""
    variables = dask.config.get("distributed.nanny.pre-spawn-environ")
    return dask.config.get(_START_METHOD) == "spawn" and all(
        value is None or os.environ.get(name) == str(value) for name, value in variables.items()
    )

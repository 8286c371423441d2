"""Where and how studies run. One session can run several studies on one cluster."""

from __future__ import annotations

import importlib
import numbers
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simkit._engine.pools.config import read_config
from simkit._spec.errors import StudyError
from simkit._spec.names import file_name
from simkit._spec.platforms import FORKING_IS_SAFE

if TYPE_CHECKING:
    from simkit._engine.plan.plan import Plan
    from simkit._engine.pools.cluster_pool import Carrier
    from simkit._engine.pools.local.link import Link
    from simkit._engine.pools.pools import Pool
    from simkit._engine.shipping.packing import PickledProgram


class Session(ExitStack):
    """A context that starts its cluster only when there is work for it."""

    def __init__(
        self,
        root: str | os.PathLike[str] | None = "outputs",
        *,
        workers: int | None = None,
        client: Any = None,
        scheduler: str | None = None,
        cluster: str | None = None,
        config: str | os.PathLike[str] | None = None,
        progress: bool = True,
        retry: bool = False,
    ) -> None:
        super().__init__()
        _check_where_to_run(workers, client, scheduler, cluster)
        self.root = None if root is None else Path(root).expanduser()
        self.progress = progress
        self.place = ""
        """Which of several studies is running, such as "2/7". Progress begins with it."""
        self.retry = retry
        self.is_local = client is None and scheduler is None and cluster is None
        """Whether components see the files and environment that this process sees."""
        self.slow_imports: list[str] = []
        """Modules that will be needed later, to import while a cluster starts."""
        self._config = read_config(None if config is None else Path(config))
        if cluster is not None:
            self._config.require_one_of("the cluster", cluster, self._config.clusters)
        if workers is None and self.is_local:
            workers = self._config.local.get("workers")
        self._workers = workers
        self._client = client
        self._scheduler = scheduler
        self._cluster = cluster
        self._link: Link | None = None
        self._loan = self.enter_context(ExitStack())

    def folder(self, study: str) -> Path | None:
        """Return the folder of a study's results, or None if nothing is kept on disk."""
        return None if self.root is None else self.root / file_name(study)

    @property
    def _uses_kept_cluster(self) -> bool:
        return self.is_local and self._workers != 0 and FORKING_IS_SAFE

    @property
    def holds_kept_cluster(self) -> bool:
        """Whether a study has needed the local cluster, which leaves this process fit to fork."""
        return self._link is not None

    def start_cluster_for_new(self, study: str) -> None:
        """Begin to start the local cluster if a study has no results, and so is sure to need it."""
        folder = self.folder(study)
        if self._uses_kept_cluster and not (folder and os.path.exists(folder)):  # noqa: PTH110
            from simkit._engine.pools.local.conditions import current_conditions
            from simkit._engine.pools.local.keeping import start_early

            start_early(current_conditions(self._config, self._workers))

    def pool(self, plan: Plan) -> Pool:
        """Return a pool for one study's tasks."""
        # These are imported late, so that a cluster can start meanwhile.
        from simkit._engine.pools.cluster_pool import ClusterPool
        from simkit._engine.pools.pools import InProcessPool
        from simkit._engine.shipping.packing import pack

        if self._workers == 0:
            return InProcessPool(plan)
        pickled = pack(plan.program, plan.versions, with_environment=self.is_local)
        if self._uses_kept_cluster:
            return ClusterPool(self._carrier_to_kept_cluster(pickled, plan.study.timeout))
        from simkit._engine.pools.dask_carrier import DaskCarrier  # dask is slow to import.

        if self._client is None:
            self._client = self._connect()
            self._import_meanwhile()
        return ClusterPool(DaskCarrier(self._client, pickled, plan.study.timeout))

    def _carrier_to_kept_cluster(self, pickled: PickledProgram, timeout: float | None) -> Carrier:
        from simkit._engine.pools.local.conditions import current_conditions
        from simkit._engine.pools.local.keeping import local_cluster
        from simkit._engine.pools.local.link import LocalCarrier

        if self._link is None:
            conditions = current_conditions(self._config, self._workers)
            self._link = self._loan.enter_context(local_cluster(conditions, self._import_meanwhile))
        return LocalCarrier(self._link, pickled, timeout)

    def return_cluster(self) -> None:
        """Give back the kept cluster early, so that it gets ready for another run meanwhile."""
        self._loan.close()
        self._link = None

    def _import_meanwhile(self) -> None:
        for name in self.slow_imports:
            importlib.import_module(name)

    def _connect(self) -> Any:
        """Start or reach the cluster, and return a client that lasts until the session ends."""
        from simkit._engine.pools import cluster, jobqueue

        self.enter_context(cluster.configured(self._config))
        if self._scheduler is not None:
            return self.enter_context(cluster.remote_client(self._scheduler))
        if self._cluster is not None:
            return self.enter_context(jobqueue.jobqueue_client(self._config, self._cluster))
        folder = self.enter_context(cluster.private_folder())
        return self.enter_context(cluster.local_client(self._config, self._workers, folder))


def _check_where_to_run(workers: Any, client: Any, scheduler: Any, cluster: Any) -> None:
    choices = {"workers": workers, "client": client, "scheduler": scheduler, "cluster": cluster}
    chosen = [name for name, value in choices.items() if value is not None]
    if len(chosen) > 1:
        raise StudyError(f"Choose one of {' and '.join(chosen)}: each says where to run.")
    if workers is not None and not (isinstance(workers, numbers.Integral) and int(workers) >= 0):
        raise StudyError(f"workers must be a whole number, 0 or more, not {workers!r}.")
    if client is not None and not hasattr(client, "nthreads"):
        raise StudyError(f"client must be a dask.distributed.Client, not {type(client).__name__}.")

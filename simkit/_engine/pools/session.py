"""Where and how studies run. One session can run several studies on one cluster."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from simkit._engine.plan.plan import Plan
from simkit._engine.pools.config import read_config
from simkit._engine.pools.pools import InProcessPool, Pool
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.names import file_name


class Session(ExitStack):
    """A context that starts its cluster only when there is work for it."""

    def __init__(
        self,
        root: str | os.PathLike[str] = "outputs",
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
        choices = {"workers": workers, "client": client, "scheduler": scheduler, "cluster": cluster}
        chosen = [name for name, value in choices.items() if value is not None]
        if len(chosen) > 1:
            raise StudyError(f"Choose one of {' and '.join(chosen)}: each says where to run.")
        if workers is not None and not (isinstance(workers, numbers.Integral) and workers >= 0):
            raise StudyError(f"workers must be a whole number, 0 or more, not {workers!r}.")
        if client is not None and not hasattr(client, "nthreads"):
            raise StudyError(
                f"client must be a dask.distributed.Client, not {type(client).__name__}."
            )
        self.root, self.progress, self.retry = Path(root).expanduser(), progress, retry
        self.chores: list[Callable[[], object]] = []
        """Things to do, once, while this process first waits for a cluster."""
        self._config = read_config(None if config is None else Path(config))
        if cluster is not None and cluster not in self._config.clusters:
            known = self._config.clusters
            advice = did_you_mean(cluster, known) or f" Its clusters: {', '.join(known) or 'none'}."
            raise self._config.error(f"there is no cluster {cluster!r}.{advice}")
        self._workers = workers if chosen else self._config.local.get("workers")
        self._client, self._scheduler, self._cluster = client, scheduler, cluster
        self.is_local = client is None and scheduler is None and cluster is None
        """Whether components see the files and environment that this process sees."""

    def folder(self, study: str) -> Path:
        """Return the folder of a study's results."""
        return self.root / file_name(study)

    def pool(self, plan: Plan) -> Pool:
        """Return a pool for one study's tasks."""
        if self._workers == 0:
            return InProcessPool(plan)
        from simkit._engine.pools import cluster, dask_pool, jobqueue

        if self._client is None:
            self.enter_context(cluster.configured(self._config))
            if self._scheduler is not None:
                opening = cluster.remote_client(self._scheduler)
            elif self._cluster is not None:
                opening = jobqueue.jobqueue_client(self._config, self._cluster)
            else:
                opening = cluster.local_client(self._config, self._workers)
            self._client = self.enter_context(opening)
        return dask_pool.DaskPool(self._client, plan, self.chores, is_local=self.is_local)

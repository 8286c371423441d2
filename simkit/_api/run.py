"""`sk.run`. Its imports are light, so that a cluster can start before the slow ones."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

from simkit._engine.garbage import collector_paused
from simkit._engine.pools.session import Session
from simkit._engine.usercode.modules import StopLoading, loading_file
from simkit._spec.declaring.study import Study
from simkit._spec.declaring.until import Until

if TYPE_CHECKING:
    from simkit._analysis.results import Results

_SIMULATING = "simkit._api.simulating"


def run(
    study: Study,
    *,
    root: str | os.PathLike[str] | None = "outputs",
    workers: int | None = None,
    client: Any = None,
    replicates: int | Until | None = None,
    progress: bool = True,
    cluster: str | None = None,
    retry: bool = False,
) -> Results:
    """Run whatever a study lacks, and return all its results.

    Parameters
    ----------
    study : Study
    root : path or None
        Results go in the folder ``root/<study name>``. With None, nothing is kept on disk, and so
        nothing is reused.
    workers : int, optional
        Worker processes of a local dask cluster; by default one for each core. With 0, the study
        runs in this process.
    client : distributed.Client, optional
        A cluster of your own to run on.
    replicates : int or until, optional
        Replaces the study's count.
    progress : bool
        Whether to show progress on standard error.
    cluster : str, optional
        A profile in ``dask_config.yaml`` to start workers from.
    retry : bool
        Run stored errors, time-outs and crashes again, and do not give up on an estimator early.

    Raises
    ------
    StudyError
        For a mistake in the study.
    RunError
        For a fault of the disk, the journal or the cluster. Finished work is kept.

    Examples
    --------
    >>> import simkit as sk
    >>> def toss(rng, p):
    ...     return {"heads": rng.random() < p}
    >>> study = sk.Study("coin", grid={"p": [0.1, 0.5]}, dgp=toss)
    >>> results = sk.run(study, root=None, workers=0, progress=False)
    >>> results.summary.heads.round(1).values
    array([0.1, 0.5])
    """
    if loading_file.get():  # The command is reading the study's file, and will do the running.
        raise StopLoading(study)
    with Session(
        root, workers=workers, client=client, cluster=cluster, progress=progress, retry=retry
    ) as session:
        if _SIMULATING not in sys.modules and isinstance(study, Study):
            session.start_cluster_for_new(study.name)  # It starts during these slow imports.
        with collector_paused():
            from simkit._api.simulating import simulate

        return simulate(study, session, replicates, export=True, is_last=True)

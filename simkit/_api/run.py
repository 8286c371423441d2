"""The loop of a run: fill the journal, assemble, analyse, and decide the next counts."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import numpy as np

from simkit._analysis.analyse import analyse
from simkit._analysis.io.exports import save
from simkit._analysis.results import Results
from simkit._analysis.stopping import next_counts, planned_looks
from simkit._engine.engine import ChangedMeanwhileError, Engine
from simkit._engine.plan.plan import Plan
from simkit._engine.pools.session import Session
from simkit._engine.progress import Progress
from simkit._engine.store.assemble import assemble
from simkit._engine.store.journal import Journal, open_journal
from simkit._engine.store.limits import check_size
from simkit._engine.store.lock import locked
from simkit._engine.usercode.modules import StopLoading, loading_file
from simkit._spec.errors import RunError, StudyError
from simkit._spec.record import Status
from simkit._spec.study import Study
from simkit._spec.until import Until


def hopeless(results: Results) -> dict[str, str]:
    """Return, for each estimator that never succeeded, a message with its commonest failure."""
    summary, messages = results.summary, {}
    for label in summary.estimator.values.tolist() if "estimator" in summary.dims else [""]:
        own = summary.sel(estimator=label) if label else summary
        if own.failed.sum() and not own.completed.sum():
            failures = results.failures[results.failures.kind != "warning"]
            first = (failures[failures.estimator == label] if label else failures).iloc[:1]
            shown = "".join(f"\n{row.traceback or row.message!s}" for row in first.itertuples())
            blamed = label and not first.message.str.startswith("in dgp").any()
            title = f"estimator {label!r}" if blamed else "the dgp"
            early = (results.replicates.status == Status.PENDING).any()
            stopped = ", so it was stopped early (--retry runs it to the end)" if early else ""
            messages[label] = f"{title} failed on every replicate that was tried{stopped}:{shown}"
    return messages


def _fill_and_analyse(plan: Plan, journal: Journal, engine: Engine, start: int) -> Results:
    study, rule = plan.study, plan.study.replicates
    levels = {
        name: dict(zip(factor.labels, factor.values, strict=True))
        for name, factor in study.design.factors.items()
    }
    looks = planned_looks(rule) if isinstance(rule, Until) else 1
    counts = np.full(len(plan.data_cells), start)
    while True:
        engine.fill(counts.tolist())
        if not isinstance(rule, Until):
            engine.confirm()
        record = assemble(journal, engine.manifest)
        results = analyse(
            record, metrics=study.metrics, claims=study.claims, levels=levels, looks=looks
        )
        if not isinstance(rule, Until):
            return results
        counts, before = next_counts(results, record, rule, counts), counts
        if np.array_equal(counts, before):
            engine.confirm()
            return results
        del record, results


def simulate(
    study: Study,
    session: Session,
    replicates: int | Until | None = None,
    *,
    export: bool = False,
    file: str | None = None,
) -> Results:
    """Run what a study lacks. With `export`, the results also become its folder's current ones."""
    if not isinstance(study, Study):
        raise StudyError(f"Expected an sk.Study, not {type(study).__name__}.")
    if replicates is not None:
        study = dataclasses.replace(study, replicates=replicates)
    rule, folder = study.replicates, session.folder(study.name)
    start = int(rule.start if isinstance(rule, Until) else rule)
    check_size(study.name, folder, int(np.prod([*map(len, study.cell_coords.values())])), start, 1)
    plan, progress = Plan(study), Progress(study.name, enabled=session.progress)
    with locked(folder), open_journal(folder, create=True) as journal:

        def attempt(plan: Plan) -> Results:
            with Engine(plan, journal, session, publish=export, file=file) as engine:
                return _fill_and_analyse(plan, journal, engine, start)

        try:
            results = attempt(plan)
        except ChangedMeanwhileError as error:
            progress.warn(f"{error.what} changed during the run, which starts again.")
            results = attempt(Plan(study))
        if not export:
            return results
        for message in (*dict.fromkeys(hopeless(results).values()), *results.notes):
            progress.warn(message)
        try:
            save(results, folder)
        except OSError as error:
            raise RunError(
                f"Cannot write the exports to {error.filename2 or folder}: {error.strerror}. "
                "The journal has every result: fix that and run again."
            ) from error
    return dataclasses.replace(results, folder=folder)


def run(
    study: Study,
    *,
    root: str | os.PathLike[str] = "outputs",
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
    root : path
        Results go in the folder ``root/<study name>``.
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
    >>> import tempfile, simkit as sk
    >>> def toss(rng, p):
    ...     return {"heads": rng.random() < p}
    >>> study = sk.Study("coin", grid={"p": [0.1, 0.5]}, dgp=toss)
    >>> with tempfile.TemporaryDirectory() as root:
    ...     results = sk.run(study, root=root, workers=0, progress=False)
    >>> results.summary.heads.round(1).values
    array([0.1, 0.5])
    """
    if loading_file.get():
        raise StopLoading(study)
    with Session(
        root, workers=workers, client=client, cluster=cluster, progress=progress, retry=retry
    ) as session:
        return simulate(study, session, replicates, export=True)

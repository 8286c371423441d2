"""Runs a study: the engine fills its journal, and the analysis makes `Results` of that."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simkit._analysis.analyse import analyse
from simkit._analysis.io.exports import save
from simkit._analysis.results import Results
from simkit._analysis.stopping import next_counts, notes_on_targets, planned_looks
from simkit._api import hopeless
from simkit._api.other_levels import shelf_for, with_notes_on_levels, without_targets_set_aside
from simkit._engine.patches.xarray_imports import spare_xarray_importing_dask
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.simulated import AllRepeats
from simkit._engine.pools.session import Session
from simkit._engine.progress import Progress
from simkit._engine.running.checking import ChangedDuringRunError
from simkit._engine.running.limits import check_size
from simkit._engine.running.order import complete
from simkit._engine.running.simulating import simulate_values
from simkit._engine.running.state import Run, open_run
from simkit._engine.store.assembling.assemble import Assembled, assemble
from simkit._engine.store.inventory import Counts
from simkit._engine.store.journal import journal_for_a_run
from simkit._spec.declaring.study import Study
from simkit._spec.declaring.until import Until
from simkit._spec.errors import RunError, StudyError


class _Analysed(NamedTuple):
    """The results at some counts, and what they were made from."""

    results: Results
    assembled: Assembled


def simulate(
    study: Study,
    session: Session,
    replicates: int | Until | None = None,
    *,
    export: bool = False,
    file: str | None = None,
    repeats: AllRepeats | None = None,
    is_last: bool = False,
) -> Results:
    """Run what a study lacks. With `export`, the results also become its folder's current ones.

    `repeats` are those of its simulated values, if they are at hand already. With `is_last`, the
    session has no further work.
    """
    if not isinstance(study, Study):
        raise StudyError(f"Expected an sk.Study, not {type(study).__name__}.")
    if replicates is not None:
        study = dataclasses.replace(study, replicates=replicates)
    spare_xarray_importing_dask()
    folder = session.folder(study.name)
    progress = Progress(study.name, enabled=session.progress)
    # This comes before the plan, since a study may have too many cells even to list.
    cells = math.prod(map(len, study.cell_coords.values()))
    check_size(study.name, folder, cells, _first_count(study), numbers=1, exports=export)
    plan = Plan(study)  # Its mistakes are raised before a folder is made or anything is computed.
    with journal_for_a_run(folder) as journal:

        def attempt(plan: Plan) -> _Analysed:
            if simulated := repeats or simulate_values(study, journal, session):
                plan = Plan(study, simulated)
            with open_run(plan, journal, session, publish=export, file=file) as run:
                return _complete_and_analyse(run)

        analysed = None
        try:
            analysed = attempt(plan)
        except ChangedDuringRunError as error:
            progress.warn(f"{error.files} changed during the run, which starts again.")
        # Within the handler, the user's own errors would show simkit's in their tracebacks.
        results, assembled = analysed or attempt(Plan(study))
        if is_last:
            session.return_cluster()
        if not export:
            return results
        for message in (*hopeless.explanations(results, assembled.failures), *results.notes):
            progress.warn(message)
        if folder is not None:
            _export(results, folder)
    return dataclasses.replace(results, folder=folder)


def _first_count(study: Study) -> int:
    rule = study.replicates
    return int(rule.start if isinstance(rule, Until) else rule)


def _complete_and_analyse(run: Run) -> _Analysed:
    """Compute what a run lacks, and analyse it.

    With `until`, each round is analysed to decide the next one's counts, until none has to grow.
    """
    rule = run.plan.study.replicates
    first_counts = [_first_count(run.plan.study)] * len(run.plan.data_cells)
    if not isinstance(rule, Until):
        complete(run, first_counts, next_counts=lambda _: None)
        return _analyse(run, looks=1)

    # Only the last round's analysis is kept, since two of them may not fit in memory.
    last_round: list[_Analysed] = []

    def grow_until_satisfied(counts: Counts) -> Counts | None:
        analysed = _analyse(run, looks=planned_looks(rule))
        in_force = without_targets_set_aside(rule, analysed.results)
        wanted = next_counts(
            analysed.results, analysed.assembled.record, in_force, np.array(counts)
        )
        if np.array_equal(wanted, counts):
            notes = (*analysed.results.notes, *notes_on_targets(analysed.results, rule))
            results = dataclasses.replace(analysed.results, notes=notes)
            last_round.append(analysed._replace(results=results))
            return None
        return [int(count) for count in wanted]

    complete(run, first_counts, grow_until_satisfied)
    return last_round.pop()


def _analyse(run: Run, looks: int) -> _Analysed:
    """Turn what the journal holds into `Results`, with the study's own metrics and claims.

    `looks` is how many times the run may analyse its results before it stops.
    """
    study = run.plan.study
    levels = {
        name: dict(zip(factor.labels, factor.values, strict=True))
        for name, factor in study.design.factors.items()
    }
    assembled = assemble(run.journal, run.manifest, run.plan.versions.project.folder)
    shelf = shelf_for(study, assembled.record.series)
    results = analyse(
        assembled.record,
        transform=study.transform,
        metrics=study.metrics,
        derived=study.derived,
        claims=study.claims,
        levels=levels,
        coords=study.coords,
        looks=looks,
        shelf=shelf,
    )
    return _Analysed(with_notes_on_levels(results, study, shelf), assembled)


def _export(results: Results, folder: Path) -> None:
    try:
        save(results, folder)
    except OSError as error:
        raise RunError(
            f"Cannot write the exports to {error.filename2 or folder}: {error.strerror}. "
            "The journal has every result: fix that and run again."
        ) from error

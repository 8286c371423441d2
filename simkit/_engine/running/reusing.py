"""Decides which of the results of earlier runs can be used."""

from __future__ import annotations

import math
from contextlib import closing, suppress

from simkit._engine.checks.staleness import Staleness, StoredResultsCheck
from simkit._engine.fingerprints.inputs import listing, states_of
from simkit._engine.plan.repeats_plan import RepeatsPlan
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.pools.pools import InProcessPool
from simkit._engine.running import storing
from simkit._engine.running.state import Run
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.manifest import series_in, simulated_series_in
from simkit._engine.store.origins import Survey
from simkit._engine.store.series_table import NO_ID
from simkit._spec.errors import StudyError

_SECONDS_IN_THIS_PROCESS = 3.0  # About what it would take to start a cluster instead.


def verify_in_this_process(run: Run) -> bool:
    """Return whether this process can quickly show that all the stored results still hold.

    If it cannot, it changes nothing. This machine may lack the data files that the pool has, so
    only the pool can show results to be stale.
    """
    check = _check_of_stored_results(run, states_of)
    if check.inputs_are_unchanged and _repeats_the_latest_run(run):
        seconds = _SECONDS_IN_THIS_PROCESS  # Nothing is in doubt, so a partial check will do.
    elif not check.outdated and check.estimated_seconds() < _SECONDS_IN_THIS_PROCESS:
        seconds = math.inf
    else:
        return False
    with closing(InProcessPool(run.plan, leave_traces=False)) as pool, suppress(StudyError):
        staleness = check.verify(Dispatcher(run.plan, pool, run.progress), seconds)
        if not staleness.stale and not staleness.errors_gone:
            _warn(run, staleness)
            _record(run, staleness)
            return True
    return False


def _repeats_the_latest_run(run: Run) -> bool:
    latest = run.journal.manifest()
    if latest is None or latest["whole_floats"] != run.manifest["whole_floats"]:
        return False
    if isinstance(run.plan, RepeatsPlan):
        return series_in(run.manifest) <= simulated_series_in(latest)
    return series_in(latest) == series_in(run.manifest)


def verify_on_the_pool(run: Run) -> None:
    """Set aside the stored results that are stale, and bring back earlier ones that hold again."""
    if run.inventory.is_journal_empty:
        return
    survey = states_of if run.session.is_local else run.workers().pool.states_on_workers
    check = _check_of_stored_results(run, survey)
    if doubtful := set().union(*check.doubtful_inputs.values()):
        run.progress.say(f"verifying the stored results, since {listing(doubtful)} changed")
    staleness = check.verify(run.workers().dispatcher)
    _warn(run, staleness)
    _record(run, staleness)
    run.why_set_aside = check.outdated | staleness.stale
    stale_ids = {run.inventory.ids[number] for number in run.why_set_aside}
    storing.set_aside(run, run.why_set_aside)
    _bring_back(run, stale_ids)


def _check_of_stored_results(run: Run, survey: Survey) -> StoredResultsCheck:
    run.origins.survey(run.journal.origins().values(), survey)
    return StoredResultsCheck(run.inventory, run.origins)


def _warn(run: Run, staleness: Staleness) -> None:
    for warning in staleness.warnings:
        run.progress.warn(warning)


def _record(run: Run, staleness: Staleness) -> None:
    # A piece from an interrupted run is not marked, since it has yet to pass the other checks.
    verified = [(stored, origin) for stored, origin in staleness.verified if stored.is_confirmed]
    if verified:
        run.journal.mark_verified(verified)
    run.retry_from |= dict.fromkeys(staleness.errors_gone, 0)


def _bring_back(run: Run, stale_ids: set[int]) -> None:
    """For the series that have no results, use the newest that were set aside and reproduce."""
    candidates = _set_aside_earlier(run.inventory)
    brought_back: dict[int, int] = {}
    for age in range(max(map(len, candidates.values()), default=0)):
        ids = [NO_ID] * len(run.plan.wanted)
        for number, newest_first in candidates.items():
            is_worth_trying = age < len(newest_first) and newest_first[age] not in stale_ids
            if is_worth_trying and number not in brought_back:
                ids[number] = newest_first[age]
        inventory = Inventory(run.plan, run.journal, ids)
        check = StoredResultsCheck(inventory, run.origins, doubt_all=True)
        staleness = check.verify(run.workers().dispatcher)
        _record(run, staleness)
        verified_ids = {stored.series for stored, _ in staleness.verified}
        brought_back |= {number: id_ for number, id_ in enumerate(ids) if id_ in verified_ids}
    if brought_back:
        storing.set_aside(run, brought_back.keys(), bringing_back=brought_back.values())
        run.progress.say("results that were set aside reproduce again, and are used")


def _set_aside_earlier(inventory: Inventory) -> dict[int, list[int]]:
    """For each series without results, return the ids it was set aside under, newest first."""
    ids: dict[tuple[str, str], list[int]] = {}
    for row in reversed(inventory.journal.series.rows()):
        if row.is_set_aside:
            ids.setdefault((row.key, row.digest), []).append(row.id)
    return {
        number: ids.get((wanted.key, wanted.version.digest), [])
        for number, wanted in enumerate(inventory.plan.wanted)
        if not inventory.stored[number]
    }

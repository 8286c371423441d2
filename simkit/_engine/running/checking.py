"""The steps of a run that check its new work, before the bulk of it and after."""

from __future__ import annotations

import functools
import math
from collections import Counter

from simkit._engine.checks.confirming import (
    BegunEarly,
    NewResultsCheck,
    Unconfirmed,
    expected_repeats,
    unconfirmed_in,
)
from simkit._engine.checks.file_writing import may_write_files
from simkit._engine.checks.fixed_values import check_fixed_values
from simkit._engine.checks.known_names import check_known_names, unseen_known_names
from simkit._engine.checks.shared_draws import series_to_test, share_a_draw
from simkit._engine.checks.trials import run_trials
from simkit._engine.checks.volatile import check_volatile_names, unseen_volatile_names
from simkit._engine.fingerprints.inputs import listing
from simkit._engine.plan.work import Work
from simkit._engine.running import storing
from simkit._engine.running.rounds import for_estimators, missing
from simkit._engine.running.state import Run
from simkit._engine.store.inventory import Counts
from simkit._engine.store.series_table import SharedDrawTest
from simkit._spec.errors import RunError

# An estimator is given up after so many calls with no success: in all, and in every cell.
_ATTEMPTS = 100
_ATTEMPTS_PER_CELL = 10
# A run that is longer than this confirms the first few replicates of every cell before the rest.
_LONG_RUN_SECONDS = 120.0
_EARLY_REPLICATES = 3
_FEWEST_FOR_AN_EARLY_CHECK = 10 * _EARLY_REPLICATES  # With fewer, it is too much of the work.


class ChangedDuringRunError(RunError):
    """A file changed during the run, so that its results come from different contents."""

    def __init__(self, files: str) -> None:
        super().__init__(
            f"While the study was running, {files} changed. Run it again once that has stopped: "
            "what came from other contents is then computed anew."
        )
        self.files = files


def work_beside_the_checks(run: Run, counts: Counts) -> None:
    """Let idle workers begin what is missing, and then the calls that will confirm it.

    Nothing is begun for code that may write files. Its first call has to finish any cache before
    others look for it, and a replicate and its repeat could use the same scratch file at once.
    """
    dispatcher = run.workers().dispatcher
    writes_files = functools.cache(lambda: may_write_files(run.plan))  # Most runs never ask.

    def work() -> list[Work]:
        return [] if writes_files() else missing(run, counts)

    def repeats() -> list[Work]:
        to_come = work()
        return (
            expected_repeats(run.inventory, to_come, run.next_check.fresh_copy) if to_come else []
        )

    def call_the_originals() -> None:
        own_calls = run.next_check.own_calls
        if (examples := own_calls.still_to_call(run.plan, dispatcher.slow_examples)) and work():
            own_calls.call(run.plan, examples)

    dispatcher.expect([work, repeats], once_all_is_begun=call_the_originals)


def try_components(run: Run, counts: Counts) -> None:
    """Try each producer on its first missing replicate, and check the outputs that it returns."""
    first_missing: dict[int, int] = {}
    for work in missing(run, counts):
        for series in work.series:
            first_missing.setdefault(series.number, work.start)
    dispatcher = run.workers().dispatcher
    storing.store(run, run_trials(run.plan, dispatcher, first_missing, run.inventory))
    storing.check_fit(run, counts)
    run.shapes.dimensions()  # This raises if the outputs' dimensions conflict.
    if unseen_volatile_names(run.inventory) or unseen_known_names(run.inventory):
        # Only some cells may return such an output, so each has to show what it returns.
        storing.store(run, dispatcher.run(missing(run, [1] * len(counts))))
        check_volatile_names(run.inventory)
        check_known_names(run.inventory)


def give_up_on_hopeless_estimators(run: Run, counts: Counts) -> None:
    """Give each estimator that has only failed some more attempts, and then no more work."""
    if run.session.retry:
        return
    for label in _never_completed(run):
        cells = sum(w.series.estimator == label and not w.series.known for w in run.plan.wanted)
        calls_per_cell = max(_ATTEMPTS_PER_CELL, math.ceil(_ATTEMPTS / cells))
        replicates = calls_per_cell * run.plan.program.replicates_per_call
        attempts = run.inventory.missing([min(count, replicates) for count in counts])
        # Alone, it would run its steps on replicates on which the others then run them again.
        stages, *_ = run.plan.program.stages.values()
        labels = stages.sharing_steps_with([label]) - run.given_up
        storing.store(run, run.workers().dispatcher.run(for_estimators(attempts, labels)))
        if label in _never_completed(run):
            run.given_up.add(label)


def _never_completed(run: Run) -> list[str]:
    """Return the estimators that have been tried, and have failed every time."""
    completed: Counter[str] = Counter()
    for wanted, stored_pieces in zip(run.plan.wanted, run.inventory.stored, strict=True):
        if stored_pieces and wanted.series.known is None:
            completed[wanted.series.estimator] += sum(stored.completed for stored in stored_pieces)
    return [label for label, count in completed.items() if count == 0]


def confirm_early_if_long(run: Run, counts: Counts) -> None:
    """Spare a long run from being refused only at its end, where that costs little."""
    dispatcher = run.workers().dispatcher
    # Confirming has every worker make its setups again, which is too dear if they are slow.
    if min(counts) <= _FEWEST_FOR_AN_EARLY_CHECK or dispatcher.slow_setups:
        return
    if dispatcher.seconds_for(missing(run, counts)) > _LONG_RUN_SECONDS:
        storing.store(run, dispatcher.run(missing(run, [_EARLY_REPLICATES] * len(counts))))
        confirm(run)


def look_for_shared_draws(run: Run, counts: Counts) -> None:
    """Name in the manifest the dgps whose blocks share a draw, where the analysis cannot tell.

    The journal keeps each series' answer, so that running again computes nothing for this.
    """
    per_block = series_to_test(run.plan, counts)
    tests = {
        number: SharedDrawTest(run.inventory.ids[number], replicates)
        for number, replicates in per_block.items()
        if run.inventory.has_results(number)
    }
    # An earlier test may have lost its replicates to the same failures that --retry is for.
    answers = {} if run.session.retry or not tests else run.journal.series.shared_draws()
    if untested := {n: test.per_block for n, test in tests.items() if test not in answers}:
        by_number = share_a_draw(run.inventory, run.workers().dispatcher, untested)
        answers |= {tests[number]: is_shared for number, is_shared in by_number.items()}
        run.journal.series.record_shared_draws(answers)
    sharing = {run.plan.producer(number).dgp for number, test in tests.items() if answers[test]}
    dgps = [dgp for dgp in run.plan.program.stages if dgp in sharing]
    if dgps != run.manifest["about"]["shared_draws"]:
        run.manifest["about"]["shared_draws"] = dgps
        storing.publish(run)


def confirm(run: Run) -> None:
    """Check the new results and the fixed values. Raise `StudyError` if any does not repeat."""
    if unconfirmed := unconfirmed_in(run.inventory):
        pool, dispatcher = run.workers()
        check = NewResultsCheck(unconfirmed, run.inventory, run.origins, dispatcher)
        begun, run.next_check = run.next_check, BegunEarly()
        refusal = check.run(
            run.first_call_seconds, begun, ran_the_originals=pool.runs_the_originals
        )
        # A file that has changed would explain any difference, so the code is not blamed for it.
        if changed := run.origins.changed_during_run():
            raise ChangedDuringRunError(listing(changed))
        if refusal is not None:
            storing.set_aside(run, refusal.series_numbers)
            storing.publish(run)
            raise refusal.error
        _mark_confirmed(run, unconfirmed)
    check_fixed_values(run.inventory)
    check_volatile_names(run.inventory)


def _mark_confirmed(run: Run, unconfirmed: Unconfirmed) -> None:
    # Only by now is it known which of the files that were read are the components' own scratch.
    origins = {id_: run.origins.without_scratch(o) for id_, o in run.journal.origins().items()}
    run.journal.mark_verified(
        (stored, origins[stored.origin]) for new in unconfirmed.values() for stored in new
    )
    storing.take_inventory(run)

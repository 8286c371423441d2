"""The order of a run."""

from __future__ import annotations

from collections.abc import Callable

from simkit._engine.running import checking, reusing
from simkit._engine.running.rounds import Round, begin_round, compute, missing
from simkit._engine.running.state import Run
from simkit._engine.store.inventory import Counts

NextCounts = Callable[[Counts], Counts | None]
"""Given the counts that have been reached, returns those of the next round, or None to stop."""


def complete(run: Run, first_counts: Counts, next_counts: NextCounts) -> None:
    """Bring the journal to each round's counts in turn, and check all that the study will use."""
    counts: Counts | None = first_counts

    def finish(round_: Round) -> Counts | None:
        compute(run, round_)
        checking.look_for_shared_draws(run, round_.counts)
        return next_counts(round_.counts)

    def finish_stored_rounds(counts: Counts | None) -> Counts | None:
        while counts is not None and not missing(run, counts):
            counts = finish(begin_round(run, counts))
        return counts

    # 1. If nothing has to be computed, this process checks what is stored, and no cluster starts.
    has_work = run.session.retry or missing(run, first_counts)
    if not has_work and reusing.verify_in_this_process(run):
        counts = finish_stored_rounds(counts)

    # 2. Otherwise the pool checks it, so that new results never join ones that it would not give.
    if counts is not None:
        checking.work_beside_the_checks(run, counts)
        reusing.verify_on_the_pool(run)
        counts = finish_stored_rounds(counts)

    # 3. The first round that lacks anything tries the components before the bulk of its work.
    if counts is not None:
        round_ = begin_round(run, counts)
        checking.try_components(run, counts)
        checking.give_up_on_hopeless_estimators(run, counts)
        checking.confirm_early_if_long(run, counts)
        counts = finish(round_)

    # 4. Any later rounds only add replicates.
    while counts is not None:
        counts = finish(begin_round(run, counts))

    # 5. All that is new has to repeat.
    checking.confirm(run)

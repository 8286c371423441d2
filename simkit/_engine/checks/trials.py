"""Tries each producer on one replicate, several times over, before the bulk of the work.

Two faults show nowhere else, since the later checks call a component just as the work did: a swept
level whose value depends on the other levels, and a function that hides its error from writing to
a read-only setup. The trials also give the shapes and times of the outputs early.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simkit._engine.checks.causes import not_reproducible, on_two_runs
from simkit._engine.checks.comparing import difference, disagreement, values_at
from simkit._engine.checks.sampling import QUICK_REPLICATE_SECONDS, only, seconds_per_replicate
from simkit._engine.checks.volatile import repeatable_part, volatile_advice
from simkit._engine.plan.cells import Levels
from simkit._engine.plan.plan import Plan, Producer
from simkit._engine.plan.work import AGAIN, Piece, Work, results_in
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.store.inventory import Inventory
from simkit._spec.errors import StudyError

_FIRST, _ALONE = "first", "alone"  # With `AGAIN`, the tags of a trial's works.
_LEVELS_TRIED_ALONE = 6
# A trial's two calls are in the same copy of the program, so these could make them differ too.
_OTHER_CAUSES = ("state that is kept between calls", "writing to a setup")


class _Trial(NamedTuple):
    """The series that one call serves, and the replicate on which to check them."""

    series_numbers: tuple[int, ...]
    replicate: int


class _Call(NamedTuple):
    """What the series of a producer have in common if one call computes them all."""

    replicate: int
    data_cell: int
    unswept_levels: Levels


def run_trials(
    plan: Plan,
    dispatcher: Dispatcher,
    replicate_by_series: Mapping[int, int],
    inventory: Inventory | None = None,
) -> Iterator[list[Piece]]:
    """Try the producers of some series, and yield the results of those that pass.

    Raise `StudyError` for one that does not repeat, or that breaks the rule of `sk.sweeps`. A slow
    call that sweeps nothing is made only once if an `inventory` shows that it has passed before.
    """
    trials = _choose(plan, replicate_by_series)
    works = {trial: _works_of(plan, trial) for trial in trials}
    for trial in trials:
        if inventory is not None and _is_not_worth_repeating(trial, inventory):
            works[trial] = [work for work in works[trial] if work.tag == _FIRST]
    trial_of_series = {number: trial for trial in trials for number in trial.series_numbers}
    arrived: dict[_Trial, list[Piece]] = {trial: [] for trial in trials}
    for pieces in dispatcher.run(work for trial in trials for work in works[trial]):
        passed = []
        for piece in pieces:
            trial = trial_of_series[piece.series]
            arrived[trial].append(piece)
            if len(arrived[trial]) == results_in(works[trial]):
                passed += _checked(plan, arrived[trial], trial.replicate)
        yield passed


def _choose(plan: Plan, replicate_by_series: Mapping[int, int]) -> list[_Trial]:
    """Choose one call of each producer to try, since trying every call would cost too much.

    It is the call that sweeps the most levels. A breach of the sweep rule shows only where a level
    is computed beside others, and more levels give it more chances to show. Any call will do for
    seeing whether the producer repeats.
    """
    calls_by_producer: dict[Producer, dict[_Call, list[int]]] = {}
    for number, replicate in replicate_by_series.items():
        wanted, producer = plan.wanted[number], plan.producer(number)
        series = wanted.series
        stages = plan.program.stages[producer.dgp]
        swept = () if series.known else stages.estimator(series.estimator).swept_together
        if not swept and producer in calls_by_producer:
            continue
        unswept = tuple((factor, code) for factor, code in series.levels if factor not in swept)
        call = _Call(replicate, wanted.data_cell, unswept)
        calls_by_producer.setdefault(producer, {}).setdefault(call, []).append(number)
    trials = []
    for series_by_call in calls_by_producer.values():
        candidates = (
            _Trial(tuple(series_numbers), call.replicate)
            for call, series_numbers in series_by_call.items()
        )
        trials.append(max(candidates, key=lambda trial: len(trial.series_numbers)))
    return trials


def _works_of(plan: Plan, trial: _Trial) -> list[Work]:
    """Return a call, its repeat, and some of its swept levels alone, all for one process."""
    series_numbers, span = trial.series_numbers, only(trial.replicate)
    together = plan.work(series_numbers, span)
    works = [together._replace(tag=_FIRST), together._replace(tag=AGAIN, follows_previous=True)]
    if len(series_numbers) > 1:
        evenly_spaced = np.linspace(0, len(series_numbers) - 1, _LEVELS_TRIED_ALONE).astype(int)
        alone = [series_numbers[index] for index in evenly_spaced]
        alone += _integers_among_floats(plan, series_numbers)[:_LEVELS_TRIED_ALONE]
        for number in dict.fromkeys(alone):
            works.append(plan.work([number], span)._replace(tag=_ALONE, follows_previous=True))
    return works


def _is_not_worth_repeating(trial: _Trial, inventory: Inventory) -> bool:
    number, *swept_with_it = trial.series_numbers
    stored_pieces = inventory.stored[number]
    has_passed = any(stored.is_confirmed and stored.completed for stored in stored_pieces)
    if swept_with_it or not has_passed:
        return False
    return seconds_per_replicate(stored_pieces) > QUICK_REPLICATE_SECONDS


def _integers_among_floats(plan: Plan, series_numbers: Sequence[int]) -> list[int]:
    """Return the series of a sweep whose level is an integer alone, but a float in the array."""

    def factors_of_type(number: int, level_type: type) -> set[str]:
        levels = plan.program.values(plan.wanted[number].series.levels)
        return {factor for factor, level in levels.items() if type(level) is level_type}

    with_floats = set().union(*(factors_of_type(number, float) for number in series_numbers))
    return [number for number in series_numbers if factors_of_type(number, int) & with_floats]


def _checked(plan: Plan, pieces: list[Piece], replicate: int) -> list[Piece]:
    """Compare the calls of one trial, and return the pieces of the first, which can be stored.

    Raise `StudyError` if the repeat differs from it, or if a level alone differs from it swept.
    """

    def tagged(tag: str) -> dict[int, Piece]:
        return {piece.series: repeatable_part(piece, plan) for piece in pieces if piece.tag == tag}

    first, again = tagged(_FIRST), tagged(AGAIN)
    # The repeats are compared first, since code that does not repeat seems to break the sweep rule.
    for number in again:
        one, other = values_at(first[number], replicate), values_at(again[number], replicate)
        if one is not None and other is not None and (how := difference(one, other)):
            advice = volatile_advice(first[number], again[number], replicate)
            raise not_reproducible(
                plan, number, replicate, on_two_runs(how, _OTHER_CAUSES) + advice
            )
    for number, alone in tagged(_ALONE).items():
        how = disagreement(first[number], alone, replicate)
        # One of the two swept calls may have met a passing error, so both have to disagree.
        if how and disagreement(again[number], alone, replicate):
            cause = "A random draw whose size or place depends on the levels is the usual cause."
            if number in _integers_among_floats(plan, list(first)):
                cause += " Also, this level is an integer alone, but a float in an array of floats."
            raise StudyError(
                f"{plan.title_with_levels(number)} breaks the rule of @sk.sweeps, that a level's "
                f"value does not depend on the other levels: swept and alone, {how} "
                f"(replicate {replicate}). {cause}"
            )
    return [piece for piece in pieces if piece.tag == _FIRST]

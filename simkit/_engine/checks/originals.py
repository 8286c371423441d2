"""Compares what workers computed with what the user's own objects give in this process.

Workers run a copy of the program, which lacks any setting that the user's file made at its top
level, and whatever pickling loses.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from simkit._engine.checks.causes import fingerprints_behind, top_level_settings
from simkit._engine.checks.mismatches import RepeatFindings
from simkit._engine.checks.repeats import Repeater
from simkit._engine.checks.sampling import (
    DISCRETE_SAMPLE,
    EARLIEST,
    WIDE_SAMPLE,
    Sample,
    Spans,
    only,
    seconds_per_replicate,
)
from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.plan.plan import Plan, Producer
from simkit._engine.plan.program import Titles
from simkit._engine.plan.work import Piece
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.pools.pools import InProcessPool
from simkit._engine.progress import Progress
from simkit._engine.store.inventory import Inventory
from simkit._spec.errors import StudyError

_SLOWEST_CALL_SECONDS = 60.0  # This process may be on a login node.
_USED_BY_BUILT_INS = {"simkit", "builtins", "numpy", "functools"}


class Comparison(NamedTuple):
    """What calling the user's own objects has shown."""

    findings: RepeatFindings
    running_changes_objects: bool
    """Whether the calls changed anything that the components can reach."""


class EarlyCalls:
    """Calls that this process makes while it waits for slow work, to be compared afterwards."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.changed_objects = False
        self._producers: set[Producer] = set()

    def still_to_call(self, plan: Plan, examples: Mapping[Producer, Piece]) -> list[Piece]:
        """Return those of some completed pieces that are worth repeating here, and are not yet."""
        pieces = {
            piece.series: piece
            for producer, piece in examples.items()
            if producer not in self._producers
            and piece.seconds + piece.setup_seconds < _SLOWEST_CALL_SECONDS
        }
        return [pieces[number] for number in _with_any(plan, pieces, _may_have_settings)]

    def call(self, plan: Plan, examples: list[Piece]) -> None:
        """Compute the first replicate of each of some pieces."""
        self._producers.update(plan.producer(piece.series) for piece in examples)
        works = [plan.work([piece.series], only(piece.start)) for piece in examples]
        with _on_the_originals(plan) as dispatcher:
            with suppress(StudyError):  # The comparison then meets it too, and passes over it.
                for pieces in dispatcher.run(works):
                    self.pieces += pieces
            self.changed_objects |= plan.versions.state.has_changed()


@contextmanager
def _on_the_originals(plan: Plan) -> Iterator[Dispatcher]:
    """Return a context for calling the user's own objects, which leaves them as they were.

    It is for replicates that have finished on a worker, which need no supervisor.
    """
    with closing(InProcessPool(plan, leave_traces=False, with_timeout=False)) as pool:
        yield Dispatcher(plan, pool, Progress("", enabled=False))


def quick_enough(
    inventory: Inventory,
    series_numbers: Iterable[int],
    first_call_seconds: Mapping[Producer, float],
) -> list[int]:
    """Return those of some series that are worth calling in this process, the quickest first."""
    plan = inventory.plan
    seconds = {
        number: seconds_per_replicate(inventory.stored[number])
        for number in _with_any(plan, series_numbers, _may_have_settings)
    }
    return [
        number
        for number in sorted(seconds, key=lambda number: seconds[number])
        if seconds[number] + first_call_seconds.get(plan.producer(number), 0)
        < _SLOWEST_CALL_SECONDS
    ]


def _may_have_settings(fingerprint: Fingerprint) -> bool:
    """Whether some code is more than simkit's built-ins, which have no settings to lose."""
    return bool(fingerprint.functions) or not fingerprint.libraries <= _USED_BY_BUILT_INS


def _with_any(
    plan: Plan, series_numbers: Iterable[int], condition: Callable[[Fingerprint], bool]
) -> Iterator[int]:
    """Yield those of some series that come from any code which meets a condition."""
    answers: dict[Titles, bool] = {}
    for number in series_numbers:
        titles = plan.wanted[number].titles
        if titles not in answers:
            answers[titles] = any(map(condition, fingerprints_behind(plan, number)))
        if answers[titles]:
            yield number


def compare_with_originals(
    inventory: Inventory,
    samples: dict[int, Sample],
    errors: Spans,
    seconds: float,
    early: EarlyCalls,
) -> Comparison:
    """Repeat some series, given quickest first, and leave the user's objects as they were."""
    if not samples:
        return Comparison(RepeatFindings(), running_changes_objects=False)
    plan = inventory.plan
    # State shows when a cell meets what another has left, and what early calls left is undone.
    usable = [] if early.changed_objects else early.pieces
    at_hand = [piece for piece in usable if _is_among(piece, samples)]
    seconds_left = seconds - sum(piece.seconds for piece in at_hand)
    with _on_the_originals(plan) as dispatcher:
        repeater = Repeater(inventory, dispatcher)
        repeater.compare_computed(at_hand)
        compared = {piece.series for piece in at_hand}
        # This machine may lack what a setup needs, which is no evidence against the workers.
        with suppress(StudyError):
            _compare_by_priority(plan, repeater, samples, errors, seconds_left, compared)
        changes_objects = early.changed_objects or plan.versions.state.has_changed()
        return Comparison(repeater.findings, changes_objects)


def _is_among(piece: Piece, samples: dict[int, Sample]) -> bool:
    sample = samples.get(piece.series)
    return sample is not None and any(piece.start in span for span in sample.all_spans)


def _compare_by_priority(
    plan: Plan,
    repeater: Repeater,
    samples: dict[int, Sample],
    errors: Spans,
    seconds: float,
    compared: set[int],
) -> None:
    """Compare each producer and each distinct error once, and then more for some `seconds`.

    A replicate of each series in `compared` has had its turn already.
    """
    deadline = time.monotonic() + seconds

    def spans(series_numbers: Iterable[int], count: int) -> Spans:
        return {number: samples[number].spans(count, EARLIEST) for number in sorted(series_numbers)}

    def compare_if_there_is_time(series_numbers: Iterable[int], count: int) -> None:
        seconds_left = deadline - time.monotonic()
        if seconds_left > 0:
            repeater.compare(spans(series_numbers, count), seconds=seconds_left)

    first = {plan.producer(number): number for number in compared}
    for number in samples:
        first.setdefault(plan.producer(number), number)
    repeater.compare(spans(set(first.values()) - compared, 1))
    repeater.compare({number: errors[number] for number in samples if number in errors})
    compare_if_there_is_time(samples.keys() - set(first.values()), 1)
    compare_if_there_is_time(repeater.findings.discrete_series, DISCRETE_SAMPLE)

    # A setting, or the order of a set, may matter on only some replicates.
    configured = {setting.library for setting in top_level_settings(plan)}
    at_risk = list(
        _with_any(plan, samples, lambda f: f.uses_sets or bool(f.libraries & configured))
    )
    compare_if_there_is_time(at_risk, DISCRETE_SAMPLE)
    compare_if_there_is_time(at_risk, WIDE_SAMPLE)

"""Computes stored replicates again, and compares them with what is stored."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable

from simkit._engine.checks.comparing import (
    Values,
    allowed_rounding,
    are_identical,
    difference,
    error_at,
    is_discrete,
    is_evidence,
    relative_gap,
    values_at,
)
from simkit._engine.checks.mismatches import Mismatch, MismatchKind, RepeatFindings
from simkit._engine.checks.sampling import (
    QUICK_REPLICATE_SECONDS,
    Spans,
    only,
    seconds_per_replicate,
)
from simkit._engine.checks.volatile import repeatable_part, volatile_advice
from simkit._engine.garbage import collector_paused
from simkit._engine.plan.work import USUAL_COPY, Piece, Work
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.rows import StoredPiece

_REPLICATES_FOR_A_SPREAD = 200


def fresh_copy_name() -> str:
    """Return a name for a copy of the program in which nothing has run yet."""
    return uuid.uuid4().hex


@collector_paused()
def repeating(inventory: Inventory, spans: Spans, copy_name: str, *, backwards: bool) -> list[Work]:
    """Return the works that compute some replicates in a copy of the program."""
    works = inventory.works((number, span) for number in spans for span in spans[number])
    step = -1 if backwards else 1
    return [
        Work(work.cell, work.series[::step], work.start, work.stop, copy_name=copy_name)
        for work in works[::step]
    ]


class Repeater:
    """Compares one inventory's results with what one pool computes, and gathers `findings`."""

    def __init__(self, inventory: Inventory, dispatcher: Dispatcher) -> None:
        self.findings = RepeatFindings()
        self._inventory = inventory
        self._dispatcher = dispatcher
        self._allowed_rounding: dict[int, Values] = {}

    def compare(
        self,
        spans: Spans,
        *,
        copy_name: str = USUAL_COPY,
        backwards: bool = False,
        seconds: float = math.inf,
        meanwhile: Callable[[], object] | None = None,
    ) -> None:
        """Compare some replicates, or as many of them as can be started within some `seconds`.

        `meanwhile` may be called while the pool computes the last of them.
        """
        known_before = set(self.findings.mismatches.values())
        works = repeating(self._inventory, spans, copy_name, backwards=backwards)
        self._compare_works(works, seconds, meanwhile)

        # An error may be a passing one. So a new one is forgotten, and counts if it comes again.
        second_tries = []
        for mismatch in self.findings.of_kind(MismatchKind.NOW_RAISES):
            if mismatch not in known_before:
                del self.findings.mismatches[mismatch.series_number, mismatch.kind]
                work = self._inventory.plan.work([mismatch.series_number], only(mismatch.replicate))
                second_tries.append(work._replace(copy_name=copy_name))
        self._compare_works(second_tries, seconds)

    def compare_each_alone(self, spans: Spans, seconds: float) -> None:
        """Compare some replicates, with each span in a fresh copy of the program of its own."""
        plan = self._inventory.plan
        works = [plan.work([number], span) for number in spans for span in spans[number]]
        self._compare_works([work._replace(copy_name=fresh_copy_name()) for work in works], seconds)

    def _compare_works(
        self, works: list[Work], seconds: float, meanwhile: Callable[[], object] | None = None
    ) -> None:
        if not works:
            return
        for pieces in self._dispatcher.run(works, seconds=seconds, meanwhile=meanwhile):
            self.compare_computed(pieces)

    def compare_computed(self, pieces: list[Piece]) -> None:
        """Compare each of some new pieces with the stored ones that it overlaps."""
        overlapping = [
            (piece, stored)
            for piece in pieces
            for stored in self._inventory.stored[piece.series]
            if stored.start < piece.stop and piece.start < stored.stop
        ]
        read = self._inventory.journal.read(stored for _, stored in overlapping)
        for (piece, stored), old_piece in zip(overlapping, read, strict=True):
            plan = self._inventory.plan
            new, old = repeatable_part(piece, plan), repeatable_part(old_piece, plan)
            self._compare_pieces(new, old, stored)

    def _compare_pieces(self, new: Piece, old: Piece, stored: StoredPiece) -> None:
        """Compare the replicates that two pieces share. `old` was read from `stored`."""
        number = new.series
        findings = self.findings
        all_stored = self._inventory.stored[number]
        span = range(max(new.start, old.start), min(new.stop, old.stop))
        if is_evidence(new, span):
            earlier = findings.reads.get(number)
            findings.reads[number] = earlier | new.reads if earlier else new.reads
        if is_discrete(new) and seconds_per_replicate(all_stored) < QUICK_REPLICATE_SECONDS:
            findings.discrete_series.add(number)
        if are_identical(new, old, span):
            return
        stored_later = [other for other in all_stored if other.id > stored.id]
        for replicate in span:
            if (number, MismatchKind.OTHER_VALUE) in findings.mismatches:
                return  # Nothing worse can be found in this series.
            if any(other.start <= replicate < other.stop for other in stored_later):
                continue  # A retry has replaced this replicate.
            if mismatch := self._mismatch(new, old, replicate):
                findings.mismatches.setdefault((number, mismatch.kind), mismatch)

    def _mismatch(self, new: Piece, old: Piece, replicate: int) -> Mismatch | None:
        """Classify how one replicate differs, so that a check can tell rounding from a fault.

        Return None if the two agree, if both failed, or if a failure says nothing about the code.
        """
        number = new.series
        new_values, old_values = values_at(new, replicate), values_at(old, replicate)
        if new_values is not None and old_values is not None:
            slight = difference(new_values, old_values)
            if slight is None:
                return None
            if large := difference(new_values, old_values, self._rounding_of(number)):
                advice = volatile_advice(new, old, replicate)
                return Mismatch(number, replicate, MismatchKind.OTHER_VALUE, large, advice=advice)
            gap = relative_gap(new_values, old_values)
            return Mismatch(number, replicate, MismatchKind.ROUNDING, slight, gap)
        if old_values is not None and (error := error_at(new, replicate)):
            return Mismatch(number, replicate, MismatchKind.NOW_RAISES, f"it raises {error}")
        if new_values is not None and (error := error_at(old, replicate)):
            return Mismatch(number, replicate, MismatchKind.NO_LONGER_RAISES, error)
        return None

    def _rounding_of(self, number: int) -> Values:
        """Return how far a series' outputs may move by rounding, judged by its oldest pieces."""
        if number not in self._allowed_rounding:
            oldest = []
            completed = 0
            for stored in self._inventory.stored[number]:
                if completed < _REPLICATES_FOR_A_SPREAD:
                    oldest.append(stored)
                completed += stored.completed
            pieces = self._inventory.journal.read(oldest)
            self._allowed_rounding[number] = allowed_rounding(pieces, max(completed, 1))
        return self._allowed_rounding[number]

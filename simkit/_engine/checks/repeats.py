"""Computes stored replicates again, compares them, and finds out why any of them differs."""

from __future__ import annotations

import math
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from simkit._engine.checks.comparing import (
    Values,
    are_identical,
    difference,
    disagreement,
    error_at,
    is_discrete,
    relative_gap,
    result_at,
    rounding_of,
)
from simkit._engine.checks.sampling import Sample, seconds_each
from simkit._engine.fingerprints.inputs import States
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Piece, Work
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Journal, StoredPiece
from simkit._spec.errors import StudyError
from simkit._spec.record import Status

DISCRETE_REPLICATES = 16
"""How many replicates to compare where one would agree by chance too often."""
_QUICK_REPLICATE = 0.1  # Seconds.
_REPLICATES_FOR_SPREAD = 200

Spans = Mapping[int, list[range]]
"""Replicates, by the number of their series."""


class Nature(Enum):
    """How a replicate differs from what is stored."""

    ROUNDING = auto()
    OTHER_VALUE = auto()
    NOW_RAISES = auto()
    NO_LONGER_RAISES = auto()


class Mismatch(NamedTuple):
    """A replicate that differs."""

    number: int
    replicate: int
    nature: Nature
    text: str
    gap: float = 0.0
    """The relative size of a difference that may be rounding."""


@dataclass
class Findings:
    """What computing some replicates again has shown."""

    mismatches: dict[tuple[int, Nature], Mismatch] = field(default_factory=dict)
    """The first of each nature in each series."""
    reads: dict[int, States] = field(default_factory=dict)
    """What the calls read, for each series that gave something to compare."""
    discrete: set[int] = field(default_factory=set)
    """The series that are quick, and need more than one replicate compared."""

    def of_nature(self, *natures: Nature) -> list[Mismatch]:
        """Return the mismatches of some natures, in that order, and then the largest first."""
        found = (each for each in self.mismatches.values() if each.nature in natures)
        return sorted(found, key=lambda each: (natures.index(each.nature), -each.gap, each.number))


def fresh_copy() -> str:
    """Return a name for a load of the program in which nothing has run yet."""
    return uuid.uuid4().hex


class Repeater:
    """Compares one inventory's results with what one pool computes."""

    def __init__(
        self, plan: Plan, journal: Journal, inventory: Inventory, dispatcher: Dispatcher
    ) -> None:
        self._plan, self._journal, self._dispatcher = plan, journal, dispatcher
        self._inventory, self._blocks = inventory, inventory.blocks
        self._rounding: dict[int, Values] = {}
        self.findings = Findings()

    def sample(
        self, number: int, among: list[StoredPiece] | None = None, *, with_errors: bool = False
    ) -> Sample:
        """Return the replicates of a series that can be computed again."""
        blocks = self._blocks[number]
        return Sample(self._journal, blocks, among or blocks, with_errors=with_errors)

    def compare(
        self, spans: Spans, *, copy: str = "", backwards: bool = False, seconds: float = math.inf
    ) -> None:
        """Add to `findings`, for as many `seconds` as it may take."""
        works = self._inventory.works((n, (s.start, s.stop)) for n in spans for s in spans[n])
        if backwards:
            works = [work._replace(series=work.series[::-1]) for work in reversed(works)]
        known = set(self.findings.mismatches.values())
        self._run([work._replace(copy=copy) for work in works], seconds)
        # An error may be a passing one, so only one that comes twice counts.
        raising = [m for m in self.findings.of_nature(Nature.NOW_RAISES) if m not in known]
        for mismatch in raising:
            del self.findings.mismatches[mismatch.number, mismatch.nature]
        again = (self._plan.work([m.number], _only(m.replicate)) for m in raising)
        self._run([work._replace(copy=copy) for work in again], seconds)

    def compare_alone(self, spans: Spans, seconds: float) -> None:
        """Add to `findings`, with each series in a fresh copy of its own, as far as time allows."""
        works = [self._plan.work([number], span) for number in spans for span in spans[number]]
        self._run([work._replace(copy=fresh_copy()) for work in works], seconds)

    def _run(self, works: list[Work], seconds: float) -> None:
        for pieces in self._dispatcher.run(works, seconds=seconds):
            pairs = [
                (piece, block)
                for piece in pieces
                for block in self._blocks[piece.series]
                if block.start < piece.stop and piece.start < block.stop
            ]
            stored = self._journal.pieces([block for _, block in pairs])
            for (piece, block), before in zip(pairs, stored, strict=True):
                self._compare_piece(piece, block, before)

    def _compare_piece(self, piece: Piece, block: StoredPiece, stored: Piece) -> None:
        number, findings = piece.series, self.findings
        span = range(max(piece.start, stored.start), min(piece.stop, stored.stop))
        if any(result_at(piece, replicate) is not None for replicate in span):
            findings.reads[number] = findings.reads.get(number, frozenset()) | piece.reads
        if is_discrete(piece) and seconds_each(self._blocks[number]) < _QUICK_REPLICATE:
            findings.discrete.add(number)
        if are_identical(piece, stored, span):
            return
        retried = [later for later in self._blocks[number] if later.id > block.id]
        for replicate in span:
            if (number, Nature.OTHER_VALUE) in findings.mismatches:
                return
            if any(later.start <= replicate < later.stop for later in retried):
                continue
            if mismatch := self._mismatch(piece, stored, replicate):
                findings.mismatches.setdefault((number, mismatch.nature), mismatch)

    def _mismatch(self, piece: Piece, stored: Piece, replicate: int) -> Mismatch | None:
        number = piece.series
        now, before = result_at(piece, replicate), result_at(stored, replicate)
        if isinstance(now, dict) and isinstance(before, dict):
            if not (text := difference(now, before)):
                return None
            if beyond := difference(now, before, self._rounding_of(number)):
                return Mismatch(number, replicate, Nature.OTHER_VALUE, beyond)
            return Mismatch(number, replicate, Nature.ROUNDING, text, relative_gap(now, before))
        if now is Status.ERROR and isinstance(before, dict):
            text = f"it raises {error_at(piece, replicate)}"
            return Mismatch(number, replicate, Nature.NOW_RAISES, text)
        if isinstance(now, dict) and before is Status.ERROR:
            return Mismatch(number, replicate, Nature.NO_LONGER_RAISES, error_at(stored, replicate))
        return None

    def _rounding_of(self, number: int) -> Values:
        if number not in self._rounding:
            blocks, enough, completed = self._blocks[number], [], 0
            for block in blocks:
                if completed < _REPLICATES_FOR_SPREAD:
                    enough.append(block)
                    completed += block.completed
            total = sum(block.completed for block in blocks)
            self._rounding[number] = rounding_of(self._journal.pieces(enough), max(total, 1))
        return self._rounding[number]

    def of_each_component(self, mismatches: Iterable[Mismatch], count: int) -> list[Mismatch]:
        """Return the first few mismatches of each component that has any."""
        found: dict[object, list[Mismatch]] = {}
        for mismatch in mismatches:
            found.setdefault(self._plan.producer(mismatch.number), []).append(mismatch)
        return [mismatch for own in found.values() for mismatch in own[:count]]

    def unrepeatable(self, mismatch: Mismatch) -> StudyError | None:
        """Return a refusal if a replicate does not even repeat within one process.

        It is computed in three fresh copies of the program: twice as the first call, and once
        after some others. Rounding cannot explain a difference between those.
        """
        number, replicate, plan = mismatch.number, mismatch.replicate, self._plan
        work = plan.work([number], _only(replicate))
        late = fresh_copy()
        works = [
            work._replace(tag="once", copy=fresh_copy()),
            work._replace(tag="twice", copy=fresh_copy(), follows=True),
            *(
                each._replace(tag="earlier", copy=late, follows=True)
                for each in self._earlier_calls(number, replicate)
            ),
            work._replace(tag="late", copy=late, follows=True),
        ]
        by_tag = {piece.tag: piece for pieces in self._dispatcher.run(works) for piece in pieces}
        subject = f"Replicate {replicate} of {plan.title_with_levels(number)} is not reproducible"
        if found := disagreement(by_tag["once"], by_tag["twice"], replicate):
            return StudyError(
                f"{subject}: on two runs, {found}. Draw only from the 'rng' parameter. The usual "
                "causes are np.random.default_rng() without a seed, numba's or torch's own "
                "generator, and the clock."
            )
        if found := disagreement(by_tag["once"], by_tag["late"], replicate):
            return StudyError(f"{subject}: as the first call and after others, {found}. {STATE}")
        return None

    def _earlier_calls(self, number: int, replicate: int) -> list[Work]:
        """Return a call of the same component in its first cell, and one in this cell."""
        component, works = self._plan.producer(number), []
        stored = (n for n, blocks in enumerate(self._blocks) if blocks)
        first = next(n for n in stored if self._plan.producer(n) == component)
        for series in dict.fromkeys((first, number)):
            early = (r for span in self.sample(series).spans(2, 0) for r in span)
            others = [r for r in early if (series, r) != (number, replicate)]
            works += [self._plan.work([series], _only(other)) for other in others[:1]]
        return works


STATE = (
    "It or its dgp keeps something from one call to the next, such as an attribute that is set on "
    "first use, a cache, a warm start or a module's variable. Make that anew in each call, or in "
    "sk.DGP(..., setup=...)."
)


def _only(replicate: int) -> range:
    return range(replicate, replicate + 1)

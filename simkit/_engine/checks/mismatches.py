"""What computing stored replicates again has shown."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from simkit._engine.fingerprints.inputs import States
from simkit._engine.plan.plan import Plan, Producer


class MismatchKind(Enum):
    """How a replicate differs from what is stored."""

    ROUNDING = auto()
    OTHER_VALUE = auto()
    NOW_RAISES = auto()
    NO_LONGER_RAISES = auto()


CONTRADICTIONS = (MismatchKind.OTHER_VALUE, MismatchKind.NOW_RAISES)
"""The kinds which show that a stored value is not what the code gives."""


class Mismatch(NamedTuple):
    """A replicate that differs from what is stored."""

    series_number: int
    replicate: int
    kind: MismatchKind
    description: str
    gap: float = 0.0
    """The relative size of a difference that may be rounding."""
    advice: str = ""
    """What to add to a refusal if only some outputs differ."""


@dataclass
class RepeatFindings:
    """All that some comparisons have shown, by the numbers of the series."""

    mismatches: dict[tuple[int, MismatchKind], Mismatch] = field(default_factory=dict)
    """The first of each kind in each series."""
    reads: dict[int, States] = field(default_factory=dict)
    """What the calls read. A series is here if and only if it gave something to compare."""
    discrete_series: set[int] = field(default_factory=set)
    """The series that need more than one replicate compared, and are quick enough for that."""

    def forget(self, series_numbers: Container[int]) -> None:
        """Drop the mismatches of some series."""
        self.mismatches = {
            key: mismatch
            for key, mismatch in self.mismatches.items()
            if mismatch.series_number not in series_numbers
        }

    def of_kind(self, *kinds: MismatchKind) -> list[Mismatch]:
        """Return the mismatches of some kinds, in that order, and then the largest first."""
        chosen = (mismatch for mismatch in self.mismatches.values() if mismatch.kind in kinds)
        return sorted(chosen, key=lambda m: (kinds.index(m.kind), -m.gap, m.series_number))


def first_of_each_producer(
    plan: Plan, mismatches: Iterable[Mismatch], count: int
) -> list[Mismatch]:
    """Return the first `count` mismatches of each producer that has any."""
    by_producer: dict[Producer, list[Mismatch]] = {}
    for mismatch in mismatches:
        by_producer.setdefault(plan.producer(mismatch.series_number), []).append(mismatch)
    return [mismatch for of_one in by_producer.values() for mismatch in of_one[:count]]

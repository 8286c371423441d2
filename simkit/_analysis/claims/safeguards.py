"""Decisions that an interval supports, but that what the replicates cannot show could overturn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simkit._analysis.expressions.intervals import Intervals
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.expressions.variants import Unproven
from simkit._analysis.uncertainty.halves import Array
from simkit._spec.decorators import BLOCK

Outcomes = Callable[[Array | float], tuple[Array, Array]]
"""From how many times as wide the intervals are made, to where they refute and where they hold."""

_ENOUGH, _ENOUGH_IF_SKEWED = 100, 200
_MOST_WIDENING = 8
_ENOUGH_TO_SEE_EVENTS = 1000


class Withheld(NamedTuple):
    """The contrasts whose decision is withheld for one reason."""

    where: Array
    reason: str
    enough: float
    """The count of replicates at which that reason is expected to be gone."""


def withheld(
    reading: Reading, intervals: Intervals, outcomes: Outcomes, uncertain: Array
) -> list[Withheld]:
    """Return the decisions to withhold, among the `uncertain` contrasts."""
    found = [
        *_for_unseen_events(reading, intervals, outcomes),
        _for_few_parts(intervals, outcomes),
        _for_few_blocks(reading, outcomes),
    ]
    return [each._replace(where=each.where & uncertain) for each in found]


def _for_unseen_events(
    reading: Reading, intervals: Intervals, outcomes: Outcomes
) -> list[Withheld]:
    """A value with units that has always been zero gives no scale to the event yet to come."""
    refuted, holds = outcomes(1.0)
    unscaled = reading.steady() & reading.depends_on("units")
    reason = "a value has been zero in every replicate, and a rare event could be of any size"
    early = intervals.count < _ENOUGH_TO_SEE_EVENTS
    return [
        Withheld(unscaled & refuted, reason, _ENOUGH_TO_SEE_EVENTS),
        Withheld(unscaled & holds & early, reason, _ENOUGH_TO_SEE_EVENTS),
    ]


def _for_few_parts(intervals: Intervals, outcomes: Outcomes) -> Withheld:
    """A small sample of a skewed law often looks neither skewed nor wide.

    So a decision has to survive a wider interval. Only a plain mean that shows no skew may hold
    without that.
    """
    exempt, skewed = intervals.bounded | intervals.ordered, intervals.skewed

    widening = np.where(exempt, 1, np.clip((_ENOUGH / intervals.parts) ** 2, 1, _MOST_WIDENING))
    if_skewed = np.where(skewed & ~exempt, _ENOUGH_IF_SKEWED / intervals.parts, 1)
    refuted, holds = outcomes(1.0)
    still_refuted, _ = outcomes(np.clip(if_skewed, widening, _MOST_WIDENING))
    _, still_holds = outcomes(widening)
    where = np.where(refuted, ~still_refuted, holds & skewed & ~still_holds)
    if (where & (intervals.parts < intervals.count)).any():
        return Withheld(where, "so few blocks cannot show how long the tails are", 0)
    return Withheld(
        where, "so few replicates cannot show how long the tails are", _ENOUGH_IF_SKEWED
    )


def _for_few_blocks(reading: Reading, outcomes: Outcomes) -> Withheld:
    """A decision has to survive a wider interval, in case the blocks are dependent."""
    to_refute, to_hold = np.ones((2, reading.value.size))
    for probe in reading.variants.probes:
        if isinstance(probe, Unproven):
            uses = reading.depends_on(probe)
            to_refute = np.maximum(to_refute, np.where(uses, probe.to_refute, 1))
            to_hold = np.maximum(to_hold, np.where(uses, probe.to_hold, 1))
    refuted, holds = outcomes(1.0)
    where = np.where(refuted, ~outcomes(to_refute)[0], holds & ~outcomes(to_hold)[1])
    reason = (
        f"a batched function made too few blocks of {BLOCK} to show that the replicates within "
        "them are independent"
    )
    return Withheld(where, reason, 4 * BLOCK)

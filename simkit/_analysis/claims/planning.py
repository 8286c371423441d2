"""How many replicates would decide a claim whose intervals are too wide."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from simkit._analysis.claims.decision import tolerated_excess
from simkit._analysis.claims.measuring import Measured
from simkit._analysis.uncertainty.arrays import Array

_MISSED = 0.05
"""The chance of falling short on either side, over all the cells. So the power is 90%."""
_LEAST_GROWTH = 1.5


class Plan(NamedTuple):
    """The contrast that holds a claim up, and the replicates that would decide it."""

    contrast: int
    replicates: float


def plan(measured: Measured, undecided: Array) -> Plan:
    """Return what it would take to decide a claim, given which contrasts are `undecided`."""
    claim, alpha = measured.claim, measured.alpha
    excess, gap = measured.excess_of_value, _gap(measured)
    looks_false = excess > tolerated_excess(claim.relation, claim.margin)

    z = -ndtri(alpha / 2) - ndtri(_MISSED / undecided.sum())
    for_error = (z * measured.mcse / gap) ** 2
    for_unseen_events = measured.step * np.log(2 / alpha) / gap
    # Skew, a plug-in bias or few blocks make an interval longer than its MCSE would.
    length = np.where(
        looks_false, excess - measured.excess.at_best, measured.excess.at_worst - excess
    )
    growth = np.fmax(np.maximum(for_error, for_unseen_events), length / gap)
    needed = measured.intervals.replicate_count * np.maximum(growth, _LEAST_GROWTH)

    # One contrast is enough to refute a claim, but it takes all of them for it to hold.
    if claim.expect == "refuted" and (undecided & looks_false).any():
        index = int(np.where(undecided & looks_false, needed, np.inf).argmin())
    else:
        index = int(np.where(undecided, needed, -np.inf).argmax())
    return Plan(index, _rounded_up_to_two_digits(needed[index]))


def _gap(measured: Measured) -> Array:
    """Return how short each interval has to become before it decides."""
    claim, excess = measured.claim, measured.excess_of_value
    if claim.expect == "refuted" or claim.margin == 0:
        gap = np.abs(excess - tolerated_excess(claim.relation, claim.margin))
    elif claim.relation == "approximately":
        gap = np.abs(claim.margin - np.maximum(excess - 2 * measured.mcse, 0))
    else:  # Suppose that the claim is true, and that any excess is noise.
        gap = claim.margin - np.minimum(excess, 0)
    # A gap much smaller than the margin, or than its own error, is too uncertain to plan on.
    scale = claim.margin if claim.margin > 0 else np.maximum(measured.mcse, measured.step)
    return np.asarray(np.maximum(gap, scale / 4))


def _rounded_up_to_two_digits(number: float) -> float:
    unit = 10.0 ** np.floor(np.log10(number) - 1)
    return float(np.ceil(number / unit) * unit)

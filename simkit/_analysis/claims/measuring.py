"""The value and interval of each contrast of a claim, and whether it is an identity."""

from dataclasses import dataclass

import numpy as np

from simkit._analysis.claims.decision import Decision, Excess, decide, excess
from simkit._analysis.expressions.intervals import Intervals, intervals_of
from simkit._analysis.expressions.probes import InCells, OfKind
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.declaring.claim import Claim


@dataclass(frozen=True)
class Measured:
    """The distinct contrasts of one claim, each with an interval of level ``1 - alpha``.

    Attributes
    ----------
    below, above
        How far the interval extends from the value. Both are 0 where `is_exact`.
    step
        How far one replicate yet to come could move the value.
    never_varied
        Whether it is the same in every half-sample, and whatever the simulated values are. It may
        still depend on an event too rare to have occurred.
    uses_replicates
        Whether it depends on the replicates at all.
    is_identity
        Whether the two sides agree to rounding, and would for any replicates. This is stronger
        than `never_varied`: the value is zero, and is no proportion, quantile or difference between
        paired levels, which may yet move.
    is_exact
        Whether it has no Monte Carlo error.
    """

    claim: Claim
    alpha: float
    reading: Reading
    intervals: Intervals
    value: Array
    mcse: Array
    below: Array
    above: Array
    step: Array
    never_varied: Array
    uses_replicates: Array
    is_identity: Array
    is_exact: Array

    @property
    def lower(self) -> Array:
        """The lower limit of each interval."""
        return np.asarray(self.value - self.below)

    @property
    def upper(self) -> Array:
        """The upper limit of each interval."""
        return np.asarray(self.value + self.above)

    @property
    def excess(self) -> Excess:
        """How far each interval is on the wrong side of zero."""
        return excess(self.claim.relation, self.lower, self.upper)

    @property
    def excess_of_value(self) -> Array:
        """How far each value itself is on the wrong side of zero."""
        return excess(self.claim.relation, self.value, self.value).at_best

    @property
    def runs_per_replicate(self) -> Array:
        """How many replicates have to be run for each one that has the terms of a contrast."""
        variants = self.reading.variants
        completed = variants.cells.completed_count
        with_lacking = np.zeros(variants.cells.size, bool)
        for name in variants.summary.metrics_with_lacking:
            with_lacking |= variants.summary.lacking(name).reshape(len(completed), -1).any(axis=1)
        ratio = completed[with_lacking].max(initial=0) / self.intervals.replicate_count
        return np.where(self.reading.depends_on(InCells.LACKING), np.maximum(ratio, 1), 1)

    def decide(self, widening: Array | float = 1.0) -> Decision:
        """Return what the intervals say, if they are made so many times as wide."""
        lower, upper = self.value - widening * self.below, self.value + widening * self.above
        return decide(self.claim.relation, self.claim.margin, lower, upper)


def measure(claim: Claim, reading: Reading, alpha: float) -> Measured:
    """Give an interval to each contrast in a reading, and find those that need none.

    An identity, or a contrast that uses no replicates, has no Monte Carlo error. These must be told
    from a contrast that merely has not varied yet, whose interval allows for unseen events.
    """
    by_variant, magnitude = reading.by_variant, np.abs(reading.value)
    vanishes = magnitude <= reading.rounding
    # Sides that differ only by a divisor of R - 1 for R estimate the very same number.
    only_by_divisor = ~vanishes & (np.abs(by_variant.uncorrected) <= reading.rounding)
    only_by_divisor &= reading.spread().mcse < magnitude
    value = np.where(vanishes | only_by_divisor, 0.0, reading.value)
    never_varied = reading.never_varied() | only_by_divisor
    uses_replicates = reading.depends_on(InCells.ANY) | ~never_varied

    # But for its divisor such a contrast has never varied, so it too takes its scale from nudges.
    nudge = reading.largest_move(by_variant.nudges)
    step = np.maximum(reading.step(), np.where(only_by_divisor, nudge, 0))
    intervals = intervals_of(reading, alpha, step)
    uses_simulated = (intervals.simulated_reach > 0).any(axis=0)
    never_varied &= ~uses_simulated

    # Proportions and paired levels that agree so far may yet differ, and a median of counts may yet
    # jump, so none of them is taken for an identity.
    may_differ = reading.depends_on(OfKind.PROPORTION) | intervals.as_if_unpaired
    jump = reading.extent(by_variant.limits).max(axis=0)
    may_jump = (intervals.from_order_statistics | (jump > 0)) & np.isfinite(jump) & (nudge == 0)
    is_identity = never_varied & (value == 0) & ~may_jump & ~may_differ
    # A strict inequality has no margin, and one replicate yet to come could make it true.
    is_exact = (is_identity & (claim.margin > 0)) | (
        ~uses_replicates & ~uses_simulated & (step == 0)
    )
    return Measured(
        claim=claim,
        alpha=alpha,
        reading=reading,
        intervals=intervals,
        value=value,
        mcse=np.where(is_exact, 0.0, intervals.mcse),
        below=np.where(is_exact, 0.0, intervals.below),
        above=np.where(is_exact, 0.0, intervals.above),
        step=step,
        never_varied=never_varied,
        uses_replicates=uses_replicates,
        is_identity=is_identity,
        is_exact=is_exact,
    )

"""What the variants of some quantities say about them. `variants` explains the method."""

from typing import TypeVar

import numpy as np

from simkit._analysis.expressions.layout import UNPAIRED
from simkit._analysis.expressions.marking import ENDLESS, STEP_EVENTS
from simkit._analysis.expressions.probes import InCells, Probe, WithReplicates
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.uncertainty.arrays import Array, sum_of_squares
from simkit._analysis.uncertainty.spread import Spread

_Kind = TypeVar("_Kind")
_NEGLIGIBLE = 1e-9
"""Half-samples that move a quantity by this share of what one replicate would are only rounded."""


class Reading:
    """Some quantities on every variant of the summary.

    Parameters
    ----------
    stacked
        The quantities by variant.
    rounding
        Differences up to this are put down to floating point.
    """

    def __init__(self, stacked: Array, variants: Variants, rounding: Array | float = 0.0) -> None:
        self.variants = variants
        self.rounding = rounding
        self.by_variant = variants.layout.split(stacked)
        self.value = self.by_variant.value

    @np.errstate(invalid="ignore")
    def spread(self) -> Spread:
        """Return their errors."""
        spread = Spread.of(self.value, self.by_variant.halves)
        # Half-samples are corrected for the whole count, where their own would move them further.
        correction = np.nan_to_num(self.value - self.by_variant.uncorrected, posinf=0, neginf=0)
        shift = spread.shift + correction
        return spread._replace(shift=np.where(np.abs(shift) > self.rounding, shift, 0))

    def never_varied(self) -> Array:
        """Return whether they are the same in every half-sample."""
        return np.asarray(self.largest_move(self.by_variant.halves) == 0)

    @np.errstate(invalid="ignore")
    def largest_move(self, in_variants: Array) -> Array:
        """Return the furthest that they are from their value in some of their variants."""
        moves = np.abs(in_variants - self.value)
        return np.asarray(np.where(moves > self.rounding, moves, 0).max(axis=0))

    @np.errstate(invalid="ignore")
    def moves_with_simulated_values(self) -> Array:
        """Return how far they move with each shift of those. It is NaN if they become undefined."""
        moves = self.by_variant.shifted - self.value
        return np.where((np.abs(moves) <= self.rounding) | ~np.isfinite(self.value), 0, moves)

    def step(self) -> Array:
        """Return the most that one unseen event in each metric would move them."""
        for_events = self.largest_move(self.by_variant.steps) / STEP_EVENTS
        # A difference that has never varied has no error to give it a scale, so the nudges do.
        nudge = self.largest_move(self.by_variant.nudges)
        has_no_scale = self.largest_move(self.by_variant.halves) <= _NEGLIGIBLE * nudge
        return np.maximum(for_events, np.where(has_no_scale, nudge, 0))

    @np.errstate(invalid="ignore")
    def unpaired_mcse(self) -> Array:
        """Return the error that they would have without common random numbers, or 0 if none are."""
        moves = self.by_variant.unpaired - self.value
        moves = np.where(np.isfinite(moves) & (np.abs(moves) > self.rounding), moves, 0)
        return np.asarray(np.sqrt(sum_of_squares(moves) / UNPAIRED))

    @np.errstate(invalid="ignore")
    def extent(self, in_variants: Array) -> Array:
        """Return how far below and above their value they go in limit or tail variants."""
        moves = in_variants - self.value
        # A limit at which an expression is undefined, as a logarithm may be, is no limit.
        by_side = [np.where(np.isnan(moves), np.inf, side * moves) for side in (-1, 1)]
        extent = np.max(by_side, axis=1, initial=0)
        moved = (extent > self.rounding) & np.isfinite(self.value)
        endless = extent > np.sqrt(ENDLESS)  # An expression may have scaled it down.
        return np.where(moved, np.where(endless, np.inf, extent), 0)

    def depends_on(self, probe: Probe) -> Array:
        """Return whether they use any element of a probe."""
        if probe not in self.by_variant.probed:  # The summary has no such element.
            return np.zeros(self.value.shape, bool)
        probed = self.by_variant.probed[probe]
        same = np.isclose(probed, self.value, rtol=1e-11, atol=self.rounding, equal_nan=True)
        return np.asarray(~same.all(axis=0))

    def probes_of(self, kind: type[_Kind]) -> list[_Kind]:
        """Return the summary's probes of one class, such as `WithReplicates`."""
        return [probe for probe in self.by_variant.probed if isinstance(probe, kind)]

    def absent(self) -> Array:
        """Return whether they are NaN whatever the results: left out, or masked by the user."""
        wild = self.by_variant.probed[InCells.ANY]
        return np.asarray(np.isnan(self.value) & np.isnan(wild).all(axis=0))

    def signatures(self) -> Array:
        """Return a few numbers for each, along the first axis, in which only copies agree."""
        by_variant = self.by_variant
        # A half-sample is compared in single precision, since the sums of copies may have been
        # rounded differently.
        half = by_variant.halves[:1].astype(np.float32)
        return np.concatenate([by_variant.value[None], by_variant.probed[InCells.ANY], half])

    def replicate_count(self) -> Array:
        """Return about the fewest completed replicates in the cells that they use."""
        count = np.full(self.value.shape, self.variants.largest_count)
        for probe in self.probes_of(WithReplicates):
            count = np.where(self.depends_on(probe), np.minimum(count, probe.count), count)
        return count
